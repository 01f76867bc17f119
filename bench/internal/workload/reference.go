package workload

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/kiln/kiln/layouts"
)

// Reference returns the output after one call for each of Heads. It computes in
// float64 from plain formulas, with no code of any engine.
func (p *Program) Reference() ([]float64, error) {
	leaves := map[ID][]float64{}
	for _, v := range p.Values {
		if v.HasData() && v.derive == nil {
			leaves[v.ID] = v.Type.decode(v.Data)
		}
	}
	heads := p.Heads()
	if !p.Trains() {
		heads = heads[len(heads)-1:]
	}
	var output []float64
	for _, head := range heads {
		copy(leaves[0], p.Values[0].Type.decode(head))
		results, err := Translate(p, p.referenceRules(leaves), p.Results()...)
		if err != nil {
			return nil, err
		}
		output = results[0]
		for i, u := range p.Updates {
			leaves[u.Leaf] = results[1+i]
		}
	}
	return output, nil
}

// Check compares an engine's output with the reference. The error is the largest
// difference, over the largest magnitude in the reference.
func (p *Program) Check(output []byte, reference []float64) (relativeError float64, right bool) {
	got := p.Precision.decode(output)
	if len(got) != len(reference) {
		return math.Inf(1), false
	}
	difference, magnitude := 0.0, math.SmallestNonzeroFloat32
	for i, want := range reference {
		difference, magnitude = max(difference, math.Abs(got[i]-want)), max(magnitude, math.Abs(want))
	}
	relativeError = difference / magnitude
	return relativeError, relativeError <= p.tolerance
}

type referenceRule = func(v *Value, args [][]float64) []float64

func (p *Program) referenceRules(leaves map[ID][]float64) Rules[[]float64] {
	leaf := func(v *Value, _ [][]float64) []float64 { return leaves[v.ID] }
	return Rules[[]float64]{
		Input:   leaf,
		Weight:  leaf,
		State:   leaf,
		Scalar:  func(v *Value, _ [][]float64) []float64 { return []float64{v.Number} },
		Add:     p.binary(func(x, y float64) float64 { return x + y }),
		Sub:     p.binary(func(x, y float64) float64 { return x - y }),
		Mul:     p.binary(func(x, y float64) float64 { return x * y }),
		Div:     p.binary(func(x, y float64) float64 { return x / y }),
		Sqrt:    unary(math.Sqrt),
		Tanh:    unary(math.Tanh),
		Sigmoid: unary(func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }),
		ReLU:    unary(func(x float64) float64 { return max(x, 0) }),
		GELU:    unary(func(x float64) float64 { return x * math.Erfc(-x/math.Sqrt2) / 2 }),
		ReLUGrad: p.binary(func(gradient, y float64) float64 {
			if y > 0 {
				return gradient
			}
			return 0
		}),
		Softmax:          p.byRow(softmaxInto),
		Attention:        filling(p.attendInto),
		IntegerAttention: filling(p.attendInto),
		RowMean:          p.byRow(func(out, row []float64) { out[0] = floats.Sum(row) / float64(len(row)) }),
		Positive:         unary(func(x float64) float64 { return max(math.Ceil(min(x, 1)), 0) }),
		ArgMax: filling(func(v *Value, out []float64, args [][]float64) {
			for i := range out {
				out[i] = float64(floats.MaxIdx(part(args[0], i, p.width(v.Args[0]))))
			}
		}),
		Sum: filling(func(v *Value, out []float64, args [][]float64) {
			count, inner := p.dims(v.Args[0])[v.Axes[0]], layouts.Product(v.Dims[v.Axes[0]:])
			for i := range len(args[0]) / inner {
				floats.Add(part(out, i/count, inner), part(args[0], i, inner))
			}
		}),
		Slice: filling(func(v *Value, out []float64, args [][]float64) {
			for i := range v.Dims[0] {
				copy(part(out, i, v.Dims[1]), part(args[0], v.Axes[0]+i, p.width(v.Args[0]))[v.Axes[1]:])
			}
		}),
		Pad: filling(func(v *Value, out []float64, args [][]float64) {
			for i := range v.Dims[0] - 2 {
				copy(part(out, 1+i, v.Dims[1])[1:], part(args[0], i, v.Dims[1]-2))
			}
		}),
		Concat: func(v *Value, args [][]float64) (out []float64) {
			for i := range v.Dims[0] {
				for _, x := range args {
					out = append(out, part(x, i, len(x)/v.Dims[0])...)
				}
			}
			return out
		},
		MeanSquare: func(_ *Value, args [][]float64) []float64 {
			return []float64{floats.Dot(args[0], args[0]) / float64(len(args[0]))}
		},
		Quantise: func(v *Value, args [][]float64) []float64 {
			least, most := v.Type.Range()
			return unary(func(x float64) float64 { return min(max(math.RoundToEven(x/v.Step)+float64(v.Zero), least), most) })(v, args)
		},
		Dequantise: func(v *Value, args [][]float64) []float64 {
			codes := p.Values[v.Args[0]]
			return unary(func(x float64) float64 { return (x - float64(codes.Zero)) * codes.Step })(v, args)
		},
		Decompress:     filling(p.decompressInto),
		Reshape:        func(_ *Value, args [][]float64) []float64 { return args[0] },
		Transpose:      filling(p.transposeInto),
		MatMul:         filling(p.matMulInto),
		Conv:           filling(p.convolveInto),
		ConvImageGrad:  filling(p.imageGradientInto),
		ConvFilterGrad: filling(p.filterGradientInto),
		MaxPool:        filling(p.maxPoolInto),
		MaxPoolGrad:    filling(p.poolGradientInto),
		MeanPool:       filling(meanPoolInto),
		Gather: filling(func(v *Value, out []float64, args [][]float64) {
			for i, id := range args[1] {
				copy(part(out, i, v.Dims[1]), part(args[0], int(id), v.Dims[1]))
			}
		}),
		ScatterSum: filling(func(v *Value, out []float64, args [][]float64) {
			for i, id := range args[1] {
				floats.Add(part(out, int(id), v.Dims[1]), part(args[0], i, v.Dims[1]))
			}
		}),
	}
}

// part returns the i-th run of size elements.
func part(x []float64, i, size int) []float64 { return x[i*size : (i+1)*size] }

// filling makes a rule of a function that fills a result of zeros.
func filling(fill func(v *Value, out []float64, args [][]float64)) referenceRule {
	return func(v *Value, args [][]float64) []float64 {
		out := make([]float64, v.Size())
		fill(v, out, args)
		return out
	}
}

func unary(f func(float64) float64) referenceRule {
	return filling(func(_ *Value, out []float64, args [][]float64) {
		for i, x := range args[0] {
			out[i] = f(x)
		}
	})
}

func (p *Program) binary(f func(x, y float64) float64) referenceRule {
	return filling(func(v *Value, out []float64, args [][]float64) {
		x, y := p.broadcast(args[0], v.Args[0], v.Dims), p.broadcast(args[1], v.Args[1], v.Dims)
		for i := range out {
			out[i] = f(x[i], y[i])
		}
	})
}

// broadcast repeats the elements of a value to fill some dimensions.
func (p *Program) broadcast(x []float64, id ID, dims []int) []float64 {
	own, run := append(slices.Repeat([]int{1}, len(dims)-len(p.dims(id))), p.dims(id)...), 1
	for axis, n := range slices.Backward(dims) {
		if own[axis] != n {
			repeated := make([]float64, 0, len(x)*n)
			for chunk := range slices.Chunk(x, run) {
				for range n {
					repeated = append(repeated, chunk...)
				}
			}
			x = repeated
		}
		run *= n
	}
	return x
}

func (p *Program) byRow(f func(out, row []float64)) referenceRule {
	return filling(func(v *Value, out []float64, args [][]float64) {
		for i := range len(out) / p.width(v.ID) {
			f(part(out, i, p.width(v.ID)), part(args[0], i, p.width(v.Args[0])))
		}
	})
}

func (p *Program) transposeInto(v *Value, out []float64, args [][]float64) {
	strides := layouts.RowMajor(p.dims(v.Args[0])).Strides
	for i := range out {
		from, rest := 0, i
		for axis, n := range slices.Backward(v.Dims) {
			from, rest = from+rest%n*strides[v.Axes[axis]], rest/n
		}
		out[i] = args[0][from]
	}
}

func (p *Program) matMulInto(v *Value, out []float64, args [][]float64) {
	m, k, n := v.Dims[len(v.Dims)-2], p.width(v.Args[0]), p.width(v.ID)
	for i := range len(out) / (m * n) {
		addProduct(part(out, i, m*n), part(args[0], i, m*k), part(args[1], i, k*n), m, k, n)
	}
}

// addProduct adds x[m,k] × y[k,n] to out.
func addProduct(out, x, y []float64, m, k, n int) {
	blas64.Implementation().Dgemm(blas.NoTrans, blas.NoTrans, m, n, k, 1, x, k, y, n, 1, out, n)
}
