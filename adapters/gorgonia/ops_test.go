package kiln_test

import (
	"fmt"
	"maps"
	"math"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	kiln "github.com/kiln/kiln/adapters/gorgonia"
)

type formula func(b *builder) *G.Node

// differentiable formulas are compared with the tape machine in value and gradients.
func differentiable() map[string]formula {
	cases := map[string]formula{
		"pow":            func(b *builder) *G.Node { return must(G.Pow(b.positive(3, 5), b.signed(3, 5))) },
		"pow constant":   func(b *builder) *G.Node { return must(G.Pow(b.signed(3, 5), b.constant(2))) },
		"rectify":        func(b *builder) *G.Node { return must(G.Rectify(b.given([]float64{-1, 0, 2}, 3))) },
		"leaky relu":     func(b *builder) *G.Node { return must(G.LeakyRelu(b.signed(3, 5), 0.1)) },
		"abs of 0":       func(b *builder) *G.Node { return must(G.Abs(b.given([]float64{-1, 0, 2}, 3))) },
		"abs of 0 alone": func(b *builder) *G.Node { return must(G.Abs(b.given([]float64{0}))) },
		"min between":    func(b *builder) *G.Node { return must(G.MinBetween(b.signed(3, 5), b.signed(3, 5))) },
		"max between":    func(b *builder) *G.Node { return must(G.MaxBetween(b.signed(3, 5), b.signed(3, 5))) },
		"matmul":         func(b *builder) *G.Node { return must(G.Mul(b.signed(7, 5), b.signed(5, 19))) },
		"matrix vector":  func(b *builder) *G.Node { return must(G.Mul(b.signed(3, 5), b.signed(5))) },
		"vector matrix":  func(b *builder) *G.Node { return must(G.Mul(b.signed(4), b.signed(4, 4))) },
		"dot":            func(b *builder) *G.Node { return must(G.Mul(b.signed(5), b.signed(5))) },
		"batched":        func(b *builder) *G.Node { return must(G.BatchedMatMul(b.signed(2, 3, 5), b.signed(2, 5, 4))) },
		"batched transposed": func(b *builder) *G.Node {
			return must(G.BatchedMatMul(b.signed(2, 5, 3), b.signed(2, 4, 5), true, true))
		},
		"sum":           func(b *builder) *G.Node { return must(G.Sum(b.signed(3, 5))) },
		"sum two axes":  func(b *builder) *G.Node { return must(G.Sum(b.signed(2, 3, 4), 0, 2)) },
		"mean":          func(b *builder) *G.Node { return must(G.Mean(b.signed(3, 5))) },
		"mean of rows":  func(b *builder) *G.Node { return must(G.Mean(b.signed(3, 5), 1)) },
		"max with ties": func(b *builder) *G.Node { return must(G.Max(b.given([]float64{1, 3, 3, 5, 2, 0}, 2, 3), 1)) },
		"bias":          func(b *builder) *G.Node { return must(G.BroadcastAdd(b.signed(3, 5), b.signed(1, 5), nil, []byte{0})) },
		"column scale": func(b *builder) *G.Node {
			return must(G.BroadcastHadamardProd(b.signed(3), b.signed(3, 5), []byte{1}, nil))
		},
		"reshape":        func(b *builder) *G.Node { return must(G.Reshape(must(G.Neg(b.signed(3, 4))), tensor.Shape{2, 6})) },
		"transpose":      func(b *builder) *G.Node { return must(G.Transpose(b.signed(2, 3, 4), 2, 0, 1)) },
		"concat":         func(b *builder) *G.Node { return must(G.Concat(1, b.signed(3, 2), b.signed(3, 1), b.signed(3, 4))) },
		"slice rows":     func(b *builder) *G.Node { return must(G.Slice(b.signed(5, 4), G.S(1, 4))) },
		"slice column":   func(b *builder) *G.Node { return must(G.Slice(b.signed(5, 4), nil, G.S(2))) },
		"slice element":  func(b *builder) *G.Node { return must(G.Slice(b.signed(5), G.S(3))) },
		"slice steps":    func(b *builder) *G.Node { return must(G.Slice(b.signed(3, 7), nil, G.S(1, 7, 2))) },
		"softmax":        func(b *builder) *G.Node { return must(G.SoftMax(b.signed(3, 5))) },
		"softmax first":  func(b *builder) *G.Node { return must(G.SoftMax(b.signed(3, 5), 0)) },
		"log softmax":    func(b *builder) *G.Node { return must(G.LogSoftMax(b.signed(3, 5))) },
		"log of softmax": func(b *builder) *G.Node { return must(G.Log(must(G.SoftMax(b.signed(5))))) },
		"cross-entropy": func(b *builder) *G.Node {
			return must(G.BinaryXent(b.uniform(0.1, 0.9, 3, 5), b.uniform(0, 1, 3, 5)))
		},
	}
	type unary = func(*G.Node) (*G.Node, error)
	for name, op := range map[string]unary{
		"abs": G.Abs, "sin": G.Sin, "cos": G.Cos, "exp": G.Exp, "expm1": G.Expm1, "neg": G.Neg,
		"square": G.Square, "cube": G.Cube, "tanh": G.Tanh, "sigmoid": G.Sigmoid, "softplus": G.Softplus,
	} {
		cases[name] = func(b *builder) *G.Node { return must(op(b.signed(3, 7))) }
	}
	for name, op := range map[string]unary{
		"log": G.Log, "log2": G.Log2, "log1p": G.Log1p, "sqrt": G.Sqrt, "inverse": G.Inverse, "inverse sqrt": G.InverseSqrt,
	} {
		cases[name] = func(b *builder) *G.Node { return must(op(b.positive(3, 7))) }
	}
	for name, op := range map[string]func(x, y *G.Node) (*G.Node, error){
		"add": G.Add, "sub": G.Sub, "mul": G.HadamardProd, "div": G.HadamardDiv,
	} {
		for _, dims := range [][2][]int{{{3, 5}, {3, 5}}, {{3, 5}, {}}, {{}, {3, 5}}, {{}, {}}} {
			cases[fmt.Sprint(name, dims)] = func(b *builder) *G.Node { return must(op(b.signed(dims[0]...), b.positive(dims[1]...))) }
		}
	}
	return cases
}

func forwardOnly() map[string]formula {
	cases := map[string]formula{
		"sign":           func(b *builder) *G.Node { return must(G.Sign(b.given([]float64{-2, 0, 3}, 3))) },
		"sign of scalar": func(b *builder) *G.Node { return must(G.Sign(b.given([]float64{-2}))) },
		"ceil":           func(b *builder) *G.Node { return must(G.Ceil(b.signed(3, 5))) },
		"floor":          func(b *builder) *G.Node { return must(G.Floor(b.signed(3, 5))) },
		"huge softplus":  func(b *builder) *G.Node { return must(G.Softplus(b.given([]float64{-1000, 1000}, 2))) },
		"outer":          func(b *builder) *G.Node { return must(G.OuterProd(b.signed(3), b.signed(5))) },
		"tensordot": func(b *builder) *G.Node {
			return must(G.Tensordot([]int{0}, []int{1}, b.signed(3, 4), b.signed(2, 3, 5)))
		},
		"identity":          func(b *builder) *G.Node { return must(G.ApplyOp(G.Iop{}, b.signed(3))) },
		"size":              func(b *builder) *G.Node { return must(G.SizeOf(1, b.signed(3, 5))) },
		"vector and column": func(b *builder) *G.Node { return must(G.Sub(b.signed(4, 1), b.signed(4))) },
		"repeat several": func(b *builder) *G.Node {
			return must(G.BroadcastAdd(b.signed(1, 3, 1), b.signed(2, 1, 4), []byte{0, 2}, []byte{1}))
		},
		"softmax column": func(b *builder) *G.Node { return must(G.SoftMax(b.signed(4, 1))) },
		"partial step":   func(b *builder) *G.Node { return must(G.Slice(b.signed(7, 2), G.S(0, 7, 2))) },
	}
	for name, op := range map[string]func(x, y *G.Node, same bool) (*G.Node, error){
		"lt": G.Lt, "gt": G.Gt, "lte": G.Lte, "gte": G.Gte, "eq": G.Eq, "ne": G.Ne,
	} {
		for _, same := range []bool{false, true} {
			cases[fmt.Sprint(name, " ", same)] = func(b *builder) *G.Node {
				return must(op(b.given([]float64{1, 2, 3, math.NaN()}, 4), b.given([]float64{2, 2, 2, 2}, 4), same))
			}
		}
	}
	return cases
}

func TestValuesMatchTheTapeMachine(t *testing.T) {
	cases := forwardOnly()
	maps.Copy(cases, differentiable())
	onEveryTarget(t, func(t *testing.T, dtype tensor.Dtype, isa G.VMOpt) {
		for name, build := range cases {
			t.Run(name, func(t *testing.T) {
				got, want := build(newBuilder(dtype)), build(newBuilder(dtype))
				run(t, G.NewTapeMachine(want.Graph()))
				run(t, kiln.NewMachine(got.Graph(), isa))
				expectSame(t, "value", got.Value(), want.Value())
			})
		}
	})
}

func TestGradientsMatchTheTapeMachine(t *testing.T) {
	onEveryTarget(t, func(t *testing.T, dtype tensor.Dtype, isa G.VMOpt) {
		for name, build := range differentiable() {
			t.Run(name, func(t *testing.T) {
				weigh := func() G.Nodes {
					b := newBuilder(dtype)
					y := build(b)
					weights := b.inputs
					differentiate(t, must(G.Sum(must(G.HadamardProd(b.signed(y.Shape()...), y)))), weights...)
					return weights
				}
				got, want := weigh(), weigh()
				run(t, G.NewTapeMachine(want[0].Graph(), G.BindDualValues(want...)))
				run(t, kiln.NewMachine(got[0].Graph(), G.BindDualValues(got...), isa))
				for i := range got {
					expectSame(t, got[i].Name(), gradient(t, got[i]), gradient(t, want[i]))
				}
			})
		}
	})
}

func TestSliceMayChangeBetweenRuns(t *testing.T) {
	b := newBuilder(G.Float32)
	x := b.given([]float64{1, 2, 3, 4, 5, 6}, 3, 2)
	row := must(G.Slice(x, G.S(0)))
	cost := must(G.Sum(must(G.Square(row))))
	differentiate(t, cost, x)
	machine := kiln.NewMachine(b.g)
	run(t, machine)
	expect(t, "first cost", cost.Value(), 5)

	ok(t, G.UnsafeLet(row, G.S(0, 2)))
	machine.Reset()
	wantError(t, machine.RunAll(), "sliceOp", "do not fill")
	ok(t, G.UnsafeLet(row, G.S(7)))
	wantError(t, machine.RunAll(), "sliceOp", "7")

	ok(t, G.UnsafeLet(row, G.S(2)))
	run(t, machine)
	expect(t, "second cost", cost.Value(), 61)
	expect(t, "gradient", gradient(t, x), 0, 0, 0, 0, 10, 12)
}

func TestMovingSliceCompilesOnlyOnceMore(t *testing.T) {
	onEveryTarget(t, func(t *testing.T, dtype tensor.Dtype, isa G.VMOpt) {
		for axis, at := range []func(start int) tensor.Slice{
			func(start int) tensor.Slice { return G.S(start) },
			func(start int) tensor.Slice { return G.S(start, start+4, 2) },
		} {
			build := func(start int) (b *builder, part *G.Node) {
				b = newBuilder(dtype)
				part = must(G.Slice(b.signed(4, 7, 3), append(make([]tensor.Slice, axis), at(start))...))
				G.Read(part, new(G.Value))
				differentiate(t, must(G.Sum(must(G.Sin(part)))), b.inputs...)
				return b, part
			}
			got, part := build(0)
			machine := kiln.NewMachine(got.g, isa)
			var moving any
			for i, start := range []int{0, 3, 1, 0, 2} {
				ok(t, G.UnsafeLet(part, at(start)))
				run(t, machine)
				want, fixed := build(start)
				run(t, kiln.NewMachine(want.g, isa))
				expectSame(t, "the slice", part.Value(), fixed.Value())
				expectSame(t, "the gradient", gradient(t, got.inputs[0]), gradient(t, want.inputs[0]))
				if i > 1 && machine.Executables()[0] != moving {
					t.Errorf("axis %d: a start of %d was compiled", axis, start)
				}
				moving = machine.Executables()[0]
			}
		}
	})
}

func TestPartialStepOfAnInnerAxis(t *testing.T) {
	build := func() (*builder, G.Nodes) {
		b := newBuilder(G.Float64)
		part := func() *G.Node { return must(G.Slice(b.signed(2, 7, 3), nil, G.S(0, 7, 2), G.S(1, 3))) }
		return b, G.Nodes{part(), must(G.Tanh(part())), must(G.Sub(part(), part())), must(G.Sum(must(G.Slice(b.signed(2, 5), nil, G.S(0, 5, 2)))))}
	}
	got, roots := build()
	want, wanted := build()
	run(t, kiln.NewMachine(got.g))
	run(t, G.NewTapeMachine(want.g))
	for i, n := range roots {
		expectSame(t, n.Name(), n.Value(), wanted[i].Value())
	}
	must(G.Add(roots[0], got.signed(roots[0].Shape()...)))
	wantError(t, kiln.NewMachine(got.g).RunAll(), "elemBinOp", "do not fill")
}

func TestScalarConstantMayChangeBetweenRuns(t *testing.T) {
	b, rate := newBuilder(G.Float64), G.NewF64(2)
	y := must(G.Mul(b.given([]float64{1, 2}, 2), G.NewConstant(rate)))
	machine := kiln.NewMachine(b.g)
	run(t, machine)
	*rate = 5
	run(t, machine)
	expect(t, "y", y.Value(), 5, 10)
}
