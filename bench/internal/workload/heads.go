package workload

import (
	"math"
	"runtime"

	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
)

// attendInto is the reference's attention. It takes a head at a time, as all the scores can take gigabytes.
func (p *Program) attendInto(v *Value, out []float64, args [][]float64) {
	length, size, step := v.Dims[2], v.Dims[3], 1.0
	if v.Op == IntegerAttention {
		step = p.Values[v.Args[0]].Step
	}
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for head := range v.Dims[0] * v.Dims[1] {
		group.Go(func() error {
			of := func(x []float64) []float64 { return part(x, head, length*size) }
			scores := make([]float64, length*length)
			blas64.Implementation().Dgemm(blas.NoTrans, blas.Trans, length, length, size,
				step*step/math.Sqrt(float64(size)), of(args[0]), size, of(args[1]), size, 0, scores, length)
			for i := range length {
				row := part(scores, i, length)
				softmaxInto(row, row)
				if v.Op == IntegerAttention {
					for j, x := range row {
						row[j] = min(math.RoundToEven(x/probabilityStep), math.MaxUint8) * probabilityStep * step
					}
				}
			}
			addProduct(of(out), scores, of(args[2]), length, length, size)
			return nil
		})
	}
	_ = group.Wait()
}

func softmaxInto(out, row []float64) {
	most := floats.Max(row)
	for i, x := range row {
		out[i] = math.Exp(x - most)
	}
	floats.Scale(1/floats.Sum(out), out)
}
