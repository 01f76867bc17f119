package kiln_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	kiln "github.com/kiln/kiln/adapters/gorgonia"
)

var graphCount = flag.Int("graphs", 20, "how many random graphs to check")

// A move adds an op or a few to x, or returns nil if x does not suit it. All keep
// values moderate, and stay clear of the tape machine's accidents.
type move func(b *builder, x *G.Node) *G.Node

func pick[T any](b *builder, choices ...T) T { return choices[b.random.IntN(len(choices))] }

func (b *builder) between(least, most int) int { return least + b.random.IntN(most-least+1) }

func onRank(rank int, m move) move {
	return func(b *builder, x *G.Node) *G.Node {
		if x.Dims() != rank {
			return nil
		}
		return m(b, x)
	}
}

var moves = []move{
	func(b *builder, x *G.Node) *G.Node {
		return must(pick(b, G.Tanh, G.Sigmoid, G.Sin, G.Cos, G.Softplus, G.Neg, G.Rectify)(x))
	},
	func(b *builder, x *G.Node) *G.Node {
		return must(pick(b, G.Log, G.Log1p, G.Sqrt, G.Inverse, G.Square, G.Exp)(must(G.Add(must(G.Sigmoid(x)), b.constant(0.5)))))
	},
	func(b *builder, x *G.Node) *G.Node {
		return must(pick(b, G.Add, G.Sub, G.HadamardProd, G.HadamardDiv, G.MaxBetween)(x, b.uniform(0.5, 1.5, x.Shape()...)))
	},
	func(b *builder, x *G.Node) *G.Node { return must(pick(b, G.Sub, G.HadamardProd)(must(G.Tanh(x)), x)) },
	func(b *builder, x *G.Node) *G.Node { return must(G.Transpose(x, b.random.Perm(x.Dims())...)) },
	func(b *builder, x *G.Node) *G.Node {
		axis, dims := b.random.IntN(x.Dims()), x.Shape().Clone()
		dims[axis] = 2
		return must(G.Concat(axis, x, b.signed(dims...)))
	},
	func(b *builder, x *G.Node) *G.Node {
		axis := b.random.IntN(x.Dims())
		if x.Shape()[axis] < 3 {
			return nil
		}
		return must(G.Slice(x, append(make([]tensor.Slice, axis), G.S(1, b.between(3, x.Shape()[axis])))...))
	},
	func(b *builder, x *G.Node) *G.Node {
		axis, dims := pick(b, 0, 1, x.Dims()-1), x.Shape().Clone()
		dims[axis] = 1
		return must(pick(b, G.BroadcastAdd, G.BroadcastHadamardProd)(x, b.signed(dims...), nil, []byte{byte(axis)}))
	},
	func(b *builder, x *G.Node) *G.Node {
		y, _ := b.batchNorm(must(G.Add(x, b.signed(x.Shape()...))))
		return y
	},
	onRank(2, func(b *builder, x *G.Node) *G.Node {
		return must(G.Mul(x, b.uniform(-0.5, 0.5, x.Shape()[1], b.between(2, 20))))
	}),
	onRank(2, func(b *builder, x *G.Node) *G.Node { return must(pick(b, G.SoftMax, G.LogSoftMax, G.Sparsemax)(x)) }),
	onRank(2, func(b *builder, x *G.Node) *G.Node {
		return must(G.ByIndices(x, b.integers(x.Shape()[0]-1, 0, b.random.IntN(x.Shape()[0])), 0))
	}),
	onRank(4, func(_ *builder, x *G.Node) *G.Node {
		return must(G.Reshape(must(G.Neg(x)), []int{x.Shape()[0] * x.Shape()[1], x.Shape()[2] * x.Shape()[3]}))
	}),
	onRank(4, func(b *builder, x *G.Node) *G.Node {
		return must(pick(b, G.Sum, G.Mean)(must(G.Mean(must(G.Tanh(x)), 0)), b.random.IntN(3)))
	}),
	onRank(4, func(_ *builder, x *G.Node) *G.Node { return must(G.Upsample2D(x, 2)) }),
	onRank(4, func(b *builder, x *G.Node) *G.Node {
		distinct := must(G.Add(x, b.signed(x.Shape()...))) // a tie has no finite difference
		return must(G.MaxPool2D(distinct, []int{2, 3}, []int{1, 2}, []int{b.between(1, 2), b.between(1, 3)}))
	}),
	onRank(4, func(b *builder, x *G.Node) *G.Node {
		size := []int{b.between(1, 2), b.between(2, 3)}
		filters := b.uniform(-0.5, 0.5, b.between(2, 5), x.Shape()[1], size[0], size[1])
		return must(G.Conv2d(x, filters, size, []int{1, 2}, []int{b.between(1, 2), b.between(1, 2)}, []int{1, b.between(1, 2)}))
	}),
}

func randomFormula(seed int) formula {
	return func(b *builder) *G.Node {
		b.random = rand.New(rand.NewPCG(uint64(seed), 0))
		dims := make([]int, pick(b, 2, 4, 4))
		for a := range dims {
			dims[a] = b.between(2, 16/len(dims))
		}
		x := b.signed(dims...)
		for made := 0; made < 6 && x.Shape().TotalSize() < 1000; {
			if y := pick(b, moves...)(b, x); y != nil {
				x, made = y, made+1
			}
		}
		return x
	}
}

func TestRandomGraphs(t *testing.T) {
	for seed := range *graphCount {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			build := randomFormula(seed)
			// Only with TraceExec does the tape machine leave every operand alone.
			want := newTrial(t, G.Float64, build)
			run(t, G.NewTapeMachine(want.g, G.BindDualValues(want.weights...), G.TraceExec()))
			for dtype, tolerance := range map[tensor.Dtype]float64{G.Float64: 1e-11, G.Float32: 2e-4} {
				got := newTrial(t, dtype, build)
				run(t, kiln.NewMachine(got.g))
				expectClose(t, "value", got.output, want.output, tolerance)
				for i, w := range got.weights {
					expectClose(t, "gradient of "+w.Name(), gradient(t, w), gradient(t, want.weights[i]), tolerance)
				}
			}
			newTrial(t, G.Float64, build).checkDifferences(t)
		})
	}
}

// expectClose allows an error in proportion to the largest element, as sums in a chain of ops cancel.
func expectClose(t *testing.T, what string, got, want G.Value, tolerance float64) {
	t.Helper()
	x, y := elements(t, got), elements(t, want)
	limit := tolerance * max(slices.Max(y), -slices.Min(y), 1)
	if !slices.EqualFunc(x, y, func(x, y float64) bool { return max(x-y, y-x) <= limit }) {
		t.Errorf("%v %s:\n got %v\nwant %v", got.Dtype(), what, x, y)
	}
}
