package kiln_test

import (
	"log"
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	kiln "github.com/kiln/kiln/adapters/gorgonia"
)

func TestEveryRunSeesTheCurrentInputs(t *testing.T) {
	b := newBuilder(G.Float32)
	x := b.given([]float64{1, 2, 3, 4, 5, 6}, 2, 3)
	offsets := make([]float32, 6)
	y := must(G.Add(x, G.NewConstant(tensor.New(tensor.WithShape(2, 3), tensor.WithBacking(offsets)))))
	machine := kiln.NewMachine(b.g)
	run(t, machine)
	first := y.Value()

	x.Value().Data().([]float32)[0], offsets[5] = 10, 100
	run(t, machine)
	expect(t, "changed in place", y.Value(), 10, 2, 3, 4, 5, 106)
	expect(t, "the first run's result", first, 1, 2, 3, 4, 5, 6)
	offsets[5] = 0

	table := func(dims ...int) *tensor.Dense {
		return tensor.New(tensor.WithShape(dims...), tensor.WithBacking(tensor.Range(G.Float32, 0, tensor.Shape(dims).TotalSize())))
	}
	view := func(v tensor.View, err error) G.Value {
		ok(t, err)
		return v
	}
	transposed := table(3, 2)
	ok(t, transposed.T())
	for _, c := range []struct {
		name  string
		value G.Value
		want  []float64
	}{
		{"rows", view(table(4, 3).Slice(G.S(1, 3))), []float64{3, 4, 5, 6, 7, 8}},
		{"columns", view(table(2, 5).Slice(nil, G.S(1, 4))), []float64{1, 2, 3, 6, 7, 8}},
		{"steps", view(table(2, 6).Slice(nil, G.S(0, 6, 2))), []float64{0, 2, 4, 6, 8, 10}},
		{"lazy transpose", transposed, []float64{0, 2, 4, 1, 3, 5}},
		{"column-major", tensor.New(tensor.WithShape(2, 3), tensor.AsFortran([]float32{0, 1, 2, 3, 4, 5})), []float64{0, 1, 2, 3, 4, 5}},
		{"its own result", nil, []float64{0, 1, 2, 3, 4, 5}},
	} {
		if c.value == nil {
			ok(t, machine.Set(x, y))
		} else {
			ok(t, machine.Let(x, c.value))
		}
		run(t, machine)
		expect(t, c.name, y.Value(), c.want...)
	}
}

func TestColumnServesAsVector(t *testing.T) {
	b := newBuilder(G.Float64)
	x := b.signed(2)
	y := must(G.Neg(x))
	column, err := b.value([]float64{1, 2, 3, 4}, 2, 2).(*tensor.Dense).Slice(nil, G.S(1))
	ok(t, err)
	machine := kiln.NewMachine(b.g)
	for _, v := range []G.Value{b.value([]float64{2, 4}, 2, 1), column} {
		ok(t, machine.Let(x, v))
		run(t, machine)
		expectSame(t, "negated", y.Value(), b.value([]float64{-2, -4}, 2))
	}
}

func TestReadCopiesIntoItsTarget(t *testing.T) {
	b := newBuilder(G.Float32)
	x := b.given([]float64{1, 2}, 2)
	square := must(G.Square(x))
	table := b.value([]float64{0, 0, 0, 0}, 2, 2)
	var input, squared, sum, column G.Value
	column, err := table.(*tensor.Dense).Slice(nil, G.S(1))
	ok(t, err)
	G.Read(x, &input)
	G.Read(square, &squared)
	G.Read(square, &column)
	G.Read(must(G.Sum(square)), &sum)

	machine := kiln.NewMachine(b.g)
	run(t, machine)
	first, node := squared, square.Value()
	ok(t, machine.Let(x, b.value([]float64{3, 4}, 2)))
	run(t, machine)
	expect(t, "input", input, 3, 4)
	expect(t, "the first target", first, 9, 16)
	expect(t, "the node's first value", node, 1, 4)
	expect(t, "table", table, 0, 9, 0, 16)
	expect(t, "sum", sum, 25)
}

func TestBadInputsChangeNothing(t *testing.T) {
	b := newBuilder(G.Float32)
	w := b.given([]float64{1, 2}, 2)
	scale := G.NewScalar(b.g, G.Float32, G.WithName("scale"))
	x := b.given([]float64{3, 4}, 2)
	cost := must(G.Mul(must(G.Mul(w, x)), scale))
	differentiate(t, cost, w)
	G.Set(w, must(G.Neg(w)))
	machine := kiln.NewMachine(b.g, G.BindDualValues(w))

	wantError(t, machine.RunAll(), `"scale"`, "no value")
	ok(t, machine.Let(scale, 2.0))
	wantError(t, machine.RunAll(), `"scale"`, "float32", "float64")
	ok(t, machine.Let(scale, float32(2)))
	run(t, machine)
	expect(t, "cost", cost.Value(), 22)

	machine.Reset()
	ok(t, machine.Let(x, float32(1)))
	wantError(t, machine.RunAll(), `"x1"`, "(2)", "()")
	ok(t, machine.Let(x, tensor.New(tensor.WithBacking([]float32{3, 4}, []bool{true, false}))))
	wantError(t, machine.RunAll(), `"x1"`, "masked")
	expect(t, "weight", w.Value(), -1, -2)
	expect(t, "gradient", gradient(t, w), 6, 8)
	if cost.Value() != nil {
		t.Errorf("the cost of an earlier run is still there: %v", cost.Value())
	}

	wantError(t, machine.Let(newBuilder(G.Float32).signed(2), 1), "not in the machine's graph")
	wantError(t, machine.Let(nil, 1), "nil")
	wantError(t, machine.Let(x, b.value([]float64{1, 2, 3}, 3)), `"x1"`, "(3)")
	wantError(t, machine.Let(x, "text"), `"x1"`, "string")
	wantError(t, machine.Set(x, scale), `"x1"`, "(2)")
	wantError(t, machine.Set(x, cost), "no value")
}

func TestGraphsThatCannotRun(t *testing.T) {
	for want, build := range map[string]func(b *builder){
		"type string":          func(b *builder) { must(G.Transpose(G.NewMatrix(b.g, tensor.String, G.WithShape(2, 3)))) },
		"f32[2] cannot be set": func(b *builder) { G.Set(b.signed(2), b.signed(3)) },
		"only an input":        func(b *builder) { G.Set(must(G.Neg(b.signed(2))), b.signed(2)) },
		"nil pointer":          func(b *builder) { G.Read(b.signed(2), nil) },
		"empty":                func(*builder) {},
	} {
		b := newBuilder(G.Float32)
		build(b)
		wantError(t, kiln.NewMachine(b.g).RunAll(), want)
	}
	wantError(t, kiln.NewMachine(nil).RunAll(), "nil")
}

func TestOptionsThatAreRefused(t *testing.T) {
	b := newBuilder(G.Float32)
	must(G.Neg(b.signed(2)))
	for want, opt := range map[string]G.VMOpt{
		"threads=1…":     kiln.WithOptions("thread=2"),
		"portable":       kiln.WithOptions("isa=mmx"),
		"WithWatchlist":  G.WithWatchlist(1),
		"WithEngine":     G.WithEngine(tensor.Float32Engine{}),
		"ExecuteFwdOnly": G.ExecuteFwdOnly(),
		"option 1 of 2":  nil,
	} {
		wantError(t, kiln.NewMachine(b.g, opt, kiln.WithOptions("threads=1")).RunAll(), want)
	}
}

func TestLoggerPrintsWatchedNodes(t *testing.T) {
	b := newBuilder(G.Float32)
	square := must(G.Square(b.given([]float64{2, 3}, 2)))
	must(G.Neg(square))
	for _, watched := range [][]any{{square}, {G.NodeID(square.ID())}, nil} {
		var text strings.Builder
		run(t, kiln.NewMachine(b.g, G.WithLogger(log.New(&text, "", 0)), G.WithWatchlist(watched...), G.WithValueFmt("%.1f"), G.WithPointerWatch()))
		if !strings.Contains(text.String(), "[4.0  9.0]") || strings.Contains(text.String(), "-9.0") != (watched == nil) {
			t.Errorf("watching %v logs %q", watched, text.String())
		}
	}
}

func TestWatchesSeeFusedNodes(t *testing.T) {
	onEveryTarget(t, func(t *testing.T, dtype tensor.Dtype, isa G.VMOpt) {
		b := newBuilder(dtype)
		x := b.given([]float64{1, 2}, 2)
		must(G.Lt(must(G.Log(x)), x, true))
		nan, inf := kiln.NewMachine(b.g, G.WithNaNWatch(), isa), kiln.NewMachine(b.g, G.WithInfWatch(), isa)
		ok(t, G.Let(x, b.value([]float64{1, -1}, 2)))
		wantError(t, nan.RunAll(), "NaN", "ln")
		run(t, inf)
		ok(t, G.Let(x, b.value([]float64{1, 0}, 2)))
		inf.Reset()
		wantError(t, inf.RunAll(), "Inf", "ln")
		run(t, nan)
	})
}

func TestPrecompiledFunction(t *testing.T) {
	b := newBuilder(G.Float32)
	x := b.given([]float64{1, 2}, 2)
	square := must(G.Square(x))
	must(G.Add(square, G.NewVector(b.g, G.Float32, G.WithName("unbound"), G.WithShape(2))))
	program, locations, err := G.CompileFunction(b.g, G.Nodes{x}, G.Nodes{square})
	ok(t, err)
	run(t, kiln.NewMachine(b.g, G.WithPrecompiled(program, locations)))
	expect(t, "square", square.Value(), 1, 4)
}

func TestGraphWithNothingToCompute(t *testing.T) {
	b := newBuilder(G.Float32)
	x := b.given([]float64{1, 2}, 2)
	run(t, kiln.NewMachine(b.g))
	expect(t, "x", x.Value(), 1, 2)
}

func TestProgListsTheNodes(t *testing.T) {
	b := newBuilder(G.Float32)
	must(G.Tanh(b.signed(2, 3)))
	prog := kiln.NewMachine(b.g).Prog()
	want := "%0\tinput \"x0\"\t(2, 3)\n%1\tnode \"tanh(%0)\" (elemUnaryOp)\t(2, 3)\n"
	if prog.String() != want || prog.Graph() != b.g || kiln.NewMachine(nil).Prog().String() != "" {
		t.Errorf("got\n%vwant\n%v", prog, want)
	}
}
