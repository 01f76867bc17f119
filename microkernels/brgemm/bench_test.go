package brgemm_test

import (
	"fmt"
	"testing"

	"github.com/kiln/kiln/layouts"
	"github.com/kiln/kiln/microkernels/brgemm"
)

func benchmark[A, B brgemm.Factor, C brgemm.Result](b *testing.B) {
	for _, size := range [][4]int{{1, 16, 4, 1}, {16, 16, 16, 1}, {32, 32, 32, 8}, {64, 64, 64, 16}} {
		m, n, depth, batch := size[0], size[1], size[2], size[3]
		k, err := brgemm.New[A, B, C](brgemm.Config{M: m, N: n, K: depth, Batch: batch})
		if err != nil {
			b.Fatal(err)
		}
		packed, _ := k.NewPacked(batch)
		c, a, weights, terms := make([]C, m*n), make([]A, batch*m*depth), make([]B, depth*n), make([]brgemm.Term, batch)
		for i := range terms {
			terms[i] = brgemm.Term{A: i * m * depth, B: i}
		}
		for _, call := range []struct {
			name string
			run  func() error
		}{{"pack", func() error { return k.Pack(packed, 0, weights) }}, {"run", func() error { return k.Run(c, a, packed, terms) }}} {
			b.Run(fmt.Sprintf("%s/%v_%v/%dx%dx%dx%d", call.name, layouts.DTypeOf[A](), layouts.DTypeOf[B](), m, n, depth, batch), func(b *testing.B) {
				for b.Loop() {
					if err := call.run(); err != nil {
						b.Fatal(err)
					}
				}
				if call.name == "run" {
					b.ReportMetric(float64(2*m*n*depth*batch)*float64(b.N)/float64(b.Elapsed().Nanoseconds()), "Gop/s")
				}
			})
		}
	}
}

func BenchmarkKernel(b *testing.B) {
	benchmark[float32, float32, float32](b)
	benchmark[layouts.BF16, layouts.BF16, float32](b)
	benchmark[layouts.F16, layouts.F16, float32](b)
	benchmark[uint8, int8, int32](b)
	benchmark[int8, int8, int32](b)
}
