package kiln_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	kiln "github.com/kiln/kiln/adapters/gorgonia"
)

func (b *builder) integers(flat ...int) *G.Node {
	return G.NodeFromAny(b.g, tensor.New(tensor.WithBacking(flat)), G.WithName(fmt.Sprint(flat)))
}

// batchNorm has a scale of 1 and a bias of 0 for each channel.
func (b *builder) batchNorm(x *G.Node) (*G.Node, *G.BatchNormOp) {
	y, _, _, op, err := G.BatchNorm(x, b.perChannel(x, 1), b.perChannel(x, 0), 0.75, 1e-3)
	return must(y, err), op
}

func (b *builder) groupNorm(x *G.Node, groups int) *G.Node {
	return must(G.GroupNorm(x, b.perChannel(x, 1), b.perChannel(x, 0), groups, x.Shape()[1], 1e-3))
}

func (b *builder) perChannel(x *G.Node, value float64) *G.Node {
	dims := slices.Repeat([]int{1}, x.Dims())
	dims[1] = x.Shape()[1]
	return G.NodeFromAny(b.g, b.value(slices.Repeat([]float64{value}, dims[1]), dims...), G.WithName(fmt.Sprint(x.ID(), "/", value)))
}

// features are images that kiln holds with their channels last.
func (b *builder) features() *G.Node {
	ones := []int{1, 1}
	y := must(G.Conv2d(b.signed(2, 2, 5, 6), b.uniform(-0.3, 0.3, 3, 2, 3, 3), []int{3, 3}, ones, ones, ones))
	return must(G.Tanh(must(G.Add(y, b.uniform(-0.3, 0.3, y.Shape()...)))))
}

// layers have the tape machine's values and gradients.
func layers() map[string]formula {
	cases := map[string]formula{
		"conv1d": func(b *builder) *G.Node {
			return must(G.Conv1d(b.signed(2, 3, 1, 9), b.signed(4, 3, 1, 3), 3, 1, 2, 1))
		},
		"one filter": func(b *builder) *G.Node {
			return must(G.Conv1d(b.signed(2, 3, 1, 9), b.signed(1, 3, 1, 3), 3, 0, 1, 1))
		},
		"upsample":           func(b *builder) *G.Node { return must(G.Upsample2D(b.signed(2, 2, 2, 3), 3)) },
		"rows by indices":    func(b *builder) *G.Node { return must(G.ByIndices(b.signed(4, 3), b.integers(3, 0, 3, 1, 3), 0)) },
		"index past the end": func(b *builder) *G.Node { return must(G.ByIndices(b.signed(4, 3), b.integers(2, 9), 0)) },
		"columns by index":   func(b *builder) *G.Node { return must(G.ByIndices(b.signed(3, 4), b.integers(2, 2, 0), 1)) },
		"sparsemax":          func(b *builder) *G.Node { return must(G.Sparsemax(b.uniform(0, 1, 3, 19))) },
		"group norm":         func(b *builder) *G.Node { return b.groupNorm(b.signed(2, 6, 3, 2), 3) },
		"group norm rows":    func(b *builder) *G.Node { return b.groupNorm(b.signed(2, 6), 2) },
	}
	for _, dims := range [][]int{{5, 3}, {2, 3, 4, 5}} {
		cases[fmt.Sprint("batch norm", dims)] = func(b *builder) *G.Node { y, _ := b.batchNorm(b.signed(dims...)); return y }
	}
	for _, w := range []struct{ size, pad, stride, dilation []int }{
		{[]int{3, 3}, []int{1, 1}, []int{1, 1}, []int{1, 1}},
		{[]int{2, 3}, []int{0, 2}, []int{2, 3}, []int{3, 1}},
		{[]int{1, 5}, []int{2, 0}, []int{4, 2}, []int{1, 1}},
		{[]int{8, 3}, []int{0, 0}, []int{2, 1}, []int{1, 1}},
		{[]int{6, 2}, []int{0, 1}, []int{1, 50}, []int{1, 2}},
	} {
		cases[fmt.Sprint("conv", w)] = func(b *builder) *G.Node {
			return must(G.Conv2d(b.signed(2, 3, 7, 8), b.signed(4, 3, w.size[0], w.size[1]), w.size, w.pad, w.stride, w.dilation))
		}
		cases[fmt.Sprint("im2col", w)] = func(b *builder) *G.Node {
			return must(G.Im2Col(b.signed(2, 2, 7, 8), w.size, w.pad, w.stride, w.dilation))
		}
	}
	for _, w := range poolings {
		cases[fmt.Sprint("max pool", w)] = func(b *builder) *G.Node { return must(G.MaxPool2D(b.signed(2, 2, 5, 6), w.size, w.pad, w.stride)) }
		cases[fmt.Sprint("max pool of features", w)] = func(b *builder) *G.Node { return must(G.MaxPool2D(b.features(), w.size, w.pad, w.stride)) }
	}
	cases["max pool with ties"] = func(b *builder) *G.Node {
		return must(G.MaxPool2D(b.given([]float64{0, 1, 1, 1, 1, 0}, 1, 1, 2, 3), []int{2, 2}, []int{0, 0}, []int{1, 1}))
	}
	return cases
}

var poolings = []struct{ size, pad, stride []int }{
	{[]int{2, 2}, []int{0, 0}, []int{2, 2}},
	{[]int{3, 2}, []int{1, 1}, []int{2, 1}},
	{[]int{3, 3}, []int{0, 2, 1, 0}, []int{1, 2}},
}

// The tape machine has the values of these layers, but wrong gradients.
func layersWithWrongGradients() map[string]formula {
	cases := map[string]formula{
		"sparsemax of a vector": func(b *builder) *G.Node { return must(G.Sparsemax(b.uniform(0, 1, 7))) },
		"sparsemax of a cube":   func(b *builder) *G.Node { return must(G.Sparsemax(b.uniform(0, 1, 2, 3, 4))) },
	}
	for _, w := range poolings {
		cases[fmt.Sprint("average pool", w)] = func(b *builder) *G.Node {
			return must(G.AveragePool2D(b.signed(2, 2, 5, 6), w.size, w.pad, w.stride))
		}
		cases[fmt.Sprint("average pool of features", w)] = func(b *builder) *G.Node { return must(G.AveragePool2D(b.features(), w.size, w.pad, w.stride)) }
	}
	return cases
}

func TestLayersMatchTheTapeMachine(t *testing.T) {
	forward := layersWithWrongGradients()
	maps.Copy(forward, map[string]formula{
		"global average":  func(b *builder) *G.Node { return must(G.GlobalAveragePool2D(b.signed(2, 3, 4, 5))) },
		"diagonal":        func(b *builder) *G.Node { return must(G.DiagFlat(b.signed(2, 3))) },
		"to int":          func(b *builder) *G.Node { return must(G.ConvType(b.uniform(-9, 9, 7), b.dtype, G.Int)) },
		"from int":        func(b *builder) *G.Node { return must(G.ConvType(b.integers(-3, 0, 7), G.Int, b.dtype)) },
		"size of ints":    func(b *builder) *G.Node { return must(G.SizeOf(0, b.integers(-3, 0, 7))) },
		"ints by indices": func(b *builder) *G.Node { return must(G.ByIndices(b.integers(4, 5, 6), b.integers(2, 0), 0)) },
		"whole tensordot": func(b *builder) *G.Node { return must(G.Tensordot([]int{0}, []int{0}, b.signed(3), b.signed(3))) },
	})
	for _, dtype := range []tensor.Dtype{G.Float32, G.Float64} {
		for name, build := range forward {
			t.Run(fmt.Sprint(dtype, "/", name), func(t *testing.T) {
				got, want := build(newBuilder(dtype)), build(newBuilder(dtype))
				run(t, G.NewTapeMachine(want.Graph()))
				run(t, kiln.NewMachine(got.Graph()))
				expectSame(t, "value", got.Value(), want.Value())
			})
		}
		for name, build := range layers() {
			t.Run(fmt.Sprint(dtype, "/", name), func(t *testing.T) {
				got, want := newTrial(t, dtype, build), newTrial(t, dtype, build)
				run(t, G.NewTapeMachine(want.g, G.BindDualValues(want.weights...), G.TraceExec()))
				machine := kiln.NewMachine(got.g, G.BindDualValues(got.weights...))
				run(t, machine)
				got.expectSame(t, want)
				if nodes := machine.Uncompiled(); len(nodes) > 0 {
					t.Errorf("%v are not compiled", nodes)
				}
			})
		}
	}
}

func TestGradientsThatTheTapeMachineGetsWrong(t *testing.T) {
	cases := layersWithWrongGradients()
	maps.Copy(cases, map[string]formula{
		"sparsemax of columns":     func(b *builder) *G.Node { return must(G.Sparsemax(b.uniform(0, 1, 4, 3), 0)) },
		"a middle axis by indices": func(b *builder) *G.Node { return must(G.ByIndices(b.signed(2, 4, 3), b.integers(3, 0, 3), 1)) },
		"batch norm's evaluation": func(b *builder) *G.Node {
			y, op := b.batchNorm(b.signed(2, 2, 2, 2))
			ok(t, op.SetStats(b.value([]float64{1, 2}, 2).(tensor.Tensor), b.value([]float64{3, 4}, 2).(tensor.Tensor)))
			return y
		},
	})
	for name, build := range cases {
		t.Run(name, func(t *testing.T) { newTrial(t, G.Float64, build).checkDifferences(t, G.EvalMode()) })
	}
}

// trial is a formula, and the gradients of a weighted sum of its elements.
type trial struct {
	*builder
	weights G.Nodes
	cost    *G.Node
	output  G.Value
}

func newTrial(t *testing.T, dtype tensor.Dtype, build formula) *trial {
	r := &trial{builder: newBuilder(dtype)}
	y := build(r.builder)
	r.weights = r.inputs
	G.Read(y, &r.output)
	r.cost = must(G.Sum(must(G.HadamardProd(r.signed(y.Shape()...), y))))
	differentiate(t, r.cost, r.weights...)
	return r
}

func (r *trial) expectSame(t *testing.T, want *trial) {
	t.Helper()
	expectSame(t, "value", r.output, want.output)
	for i, w := range r.weights {
		expectSame(t, "gradient of "+w.Name(), gradient(t, w), gradient(t, want.weights[i]))
	}
}

// checkDifferences compares kiln's float64 gradients with central differences of its cost.
func (r *trial) checkDifferences(t *testing.T, opts ...G.VMOpt) {
	t.Helper()
	const step = 1e-6
	machine := kiln.NewMachine(r.g, opts...)
	for _, w := range r.weights {
		run(t, machine)
		flat := w.Value().(*tensor.Dense).Float64s()
		for i, got := range elements(t, gradient(t, w)) {
			costAt := func(x float64) float64 {
				flat[i] = x
				run(t, machine)
				return elements(t, r.cost.Value())[0]
			}
			x := flat[i]
			want := (costAt(x+step) - costAt(x-step)) / (2 * step)
			if flat[i] = x; !(math.Abs(got-want) <= 1e-6*max(math.Abs(want), 1)) {
				t.Fatalf("element %d of %s has gradient %v, and finite difference %v", i, w.Name(), got, want)
			}
		}
	}
}

func TestBatchNormStatistics(t *testing.T) {
	type model struct {
		*builder
		y  *G.Node
		op *G.BatchNormOp
	}
	build := func() (m model) {
		m.builder = newBuilder(G.Float32)
		m.y, m.op = m.batchNorm(m.signed(3, 2, 2, 2))
		return m
	}
	got, want := build(), build()
	compare := func(when string, machine, tape G.VM) {
		t.Helper()
		run(t, machine)
		run(t, tape)
		expectSame(t, when, got.y.Value(), want.y.Value())
		mean, variance := got.op.Stats()
		wantMean, wantVariance := want.op.Stats()
		expectSame(t, when+": mean", mean, wantMean)
		expectSame(t, when+": variance", variance, wantVariance)
	}
	machine, tape := kiln.NewMachine(got.g), G.NewTapeMachine(want.g)
	compare("first step", machine, tape)
	compare("second step", machine, tape)
	for _, m := range []model{got, want} {
		ok(t, m.op.SetTraining(false))
	}
	compare("after SetTraining", machine, tape)
	for _, m := range []model{got, want} {
		ok(t, m.op.SetStats(m.value([]float64{1, 2}, 2).(tensor.Tensor), m.value([]float64{3, 4}, 2).(tensor.Tensor)))
	}
	compare("after SetStats", machine, tape)
	compare("a new machine for training", kiln.NewMachine(got.g), G.NewTapeMachine(want.g))
	compare("EvalMode", kiln.NewMachine(got.g, G.EvalMode()), G.NewTapeMachine(want.g, G.EvalMode()))
}

func TestIntegersMatchTheTapeMachine(t *testing.T) {
	for _, dtype := range []tensor.Dtype{
		tensor.Int, tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64, tensor.Uint, tensor.Uint8, tensor.Uint16, tensor.Uint32, tensor.Uint64,
	} {
		build := func() G.Nodes {
			g := G.NewGraph()
			input := func(name string, first int) *G.Node {
				return G.NodeFromAny(g, tensor.New(tensor.WithShape(3, 3), tensor.WithBacking(tensor.Range(dtype, first, first+9))), G.WithName(name))
			}
			x, y := input("x", 20), must(G.Transpose(input("y", 1)))
			return G.Nodes{
				must(G.Add(x, y)), must(G.Sub(y, x)), must(G.HadamardProd(x, x)), must(G.HadamardDiv(x, y)), must(G.Lt(y, x, true)), must(G.Eq(x, y, false)),
				must(G.Sum(x, 0)), must(G.Max(y, 1)), must(G.Concat(1, x, y)), must(G.Slice(x, nil, G.S(1))),
			}
		}
		got, want := build(), build()
		run(t, G.NewTapeMachine(want[0].Graph(), G.TraceExec()))
		run(t, kiln.NewMachine(got[0].Graph()))
		for i := range got {
			if g, w := fmt.Sprintf("%#v", got[i].Value().Data()), fmt.Sprintf("%#v", want[i].Value().Data()); g != w {
				t.Errorf("%s:\n got %s\nwant %s", got[i].Name(), g, w)
			}
		}
	}
}

func TestBadValuesAreErrors(t *testing.T) {
	for want, build := range map[string]formula{
		"(byIndicesOp): an index is negative": func(b *builder) *G.Node { return must(G.ByIndices(b.signed(3, 2), b.integers(1, -1), 0)) },
		"an integer is divided by 0":          func(b *builder) *G.Node { return must(G.HadamardDiv(b.integers(1, 2), b.integers(1, 0))) },
		"(atOp)":                              func(b *builder) *G.Node { return must(G.At(b.signed(3, 4), 3, 0)) },
		"(sparsemaxOp)":                       func(b *builder) *G.Node { return must(G.Sparsemax(b.signed(3, 4), 2)) },
		"do not divide into 4 groups":         func(b *builder) *G.Node { return b.groupNorm(b.signed(2, 6), 4) },
		"probability 2":                       func(b *builder) *G.Node { return G.BinomialRandomNode(b.g, b.dtype, 3, 2, 5) },
		"cannot draw":                         func(b *builder) *G.Node { return G.GaussianRandomNode(b.g, G.Int, 0, 1, 5) },
	} {
		wantError(t, kiln.NewMachine(build(newBuilder(G.Float32)).Graph()).RunAll(), want)
	}
}
