package conformance

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// dequantised returns (codes − zero) × scale, with one of each for a block of tall × wide codes.
func (b *builder) dequantised(codes value, tall, wide int, zero bool) value {
	rows, columns := codes.dims()[0], codes.dims()[1]
	spread := func(t layouts.DType, data source) value {
		return b.inputOf(t, data, rows/tall, 1, columns/wide, 1).convert(layouts.Float32).broadcast(rows/tall, tall, columns/wide, wide).reshape(rows, columns)
	}
	numbers := codes.convert(layouts.Float32)
	if zero {
		numbers = numbers.sub(spread(codes.dtype(), noise))
	}
	return numbers.mul(spread(layouts.Float32, uniform(0.5, 2)))
}

// scaledBytes are products of two quantised operands, written in floats.
func (s *suite) scaledBytes() {
	s.add("words/scaled/updated-cache", f32, func(b *builder) {
		cache := b.input(whole(9), 5, 8).scatter(graph.OpCopy, b.rowsOf(5, 1), b.input(whole(99), 1, 8), graph.Rows(5, 8))
		b.output(cache.convert(layouts.Int8).convert(layouts.Float32).matmul(b.input(whole(3), 8, 3)))
	})
	for i, size := range [][3]int{{1, 70, 96}, {4, 19, 32}, {23, 67, 288}} {
		m, n, k := size[0], size[1], size[2]
		for j, c := range []struct {
			name        string
			left, right [2]int // blocks
		}{
			{"tensor", [2]int{m, k}, [2]int{n, k}},
			{"channel", [2]int{1, k}, [2]int{1, k}},
			{"weight-group", [2]int{1, k}, [2]int{1, 32}},
			{"group", [2]int{1, 32}, [2]int{1, 16}},
		} {
			for _, zeros := range []bool{false, true} {
				s.add(path("words/scaled", c.name, size, zeros), octets, func(b *builder) {
					x := b.dequantised(b.noise(m, k), c.left[0], c.left[1], zeros)
					b.output(x.matmul(b.dequantised(b.inputOf(octets[(i+j)%2], noise, n, k), c.right[0], c.right[1], zeros).t()))
				})
			}
		}
	}
}
