package backend_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/layouts"
)

var sameSize = nn.Convolution{Input: []int{0, 3, 1, 2}, Kernel: []int{3, 2, 0, 1}, Output: []int{0, 3, 1, 2},
	Windows: []nn.Window{{Before: 1, After: 1}, {Before: 1, After: 1}}}

func normals(seed uint64, count int) []float32 {
	r, values := rand.New(rand.NewPCG(seed, 0)), make([]float32, count)
	for i := range values {
		values[i] = float32(r.NormFloat64())
	}
	return values
}

func TestWinogradAccuracy(t *testing.T) {
	const channels = 64
	same := nn.Window{Size: 3, Before: 1, After: 1}
	for _, c := range []struct {
		name     string
		sides    []int
		window   nn.Window
		gradient bool
	}{
		{"3×3", []int{28, 28}, same, false},
		{"3×3, kernel's gradient", []int{28, 28}, same, true},
		{"3×3, dilated", []int{24, 24}, nn.Window{Size: 3, Dilation: 2, Before: 2, After: 2}, false},
		{"4×4, strided", []int{30, 30}, nn.Window{Size: 4, Stride: 2, Before: 1, After: 1}, false},
		{"7×7", []int{18, 18}, nn.Window{Size: 7, Before: 3, After: 3}, false},
		{"6×6, strided, kernel's gradient", []int{60, 60}, nn.Window{Size: 6, Stride: 2}, true},
		{"3×3×3", []int{4, 12, 12}, same, false},
		{"9", []int{400}, nn.Window{Size: 9, Before: 8}, false},
	} {
		g, dims, rank := graph.New(), slices.Concat([]int{1}, c.sides, []int{channels}), len(c.sides)+2
		all, taps := []int{0, 1, 2, 3, 4}[:rank], append(slices.Repeat([]int{c.window.Size}, rank-2), channels, channels)
		last := slices.Concat([]int{0, rank - 1}, all[1:rank-1])
		form := nn.Convolution{Input: last, Kernel: slices.Concat([]int{rank - 1, rank - 2}, all[:rank-2]), Output: last, Windows: slices.Repeat([]nn.Window{c.window}, rank-2)}
		x, other := g.Parameter("x", layouts.NewShape(layouts.Float32, dims...)), graph.Const(g, normals(1, layouts.Product(taps)), taps...)
		f := func(x, kernel *graph.Node) *graph.Node { return nn.Convolve(x, kernel, form) }
		if result := f(x, other).Shape; c.gradient {
			other = graph.Const(g, normals(1, result.Size()), result.Dims...)
			f = func(x, dy *graph.Node) *graph.Node { return nn.ConvolveKernelGradient(x, taps, dy, form) }
		}
		input, errors := must(backend.Wrap(normals(2, x.Shape.Size()), dims...)), map[string]float64{}
		direct := f(graph.Convert(x, layouts.Float64), graph.Convert(other, layouts.Float64))
		sums := must(must(backend.Compile(g, nodes{direct}, backend.Options{Winograd: "off"})).Run(input))[0]
		exact := graph.Const(g, must(backend.Data[float64](sums)), direct.Shape.Dims...)
		difference := graph.Sub(graph.Convert(f(x, other), layouts.Float64), exact)
		worst := graph.Reduce(graph.OpMax, graph.Apply(graph.OpAbs, difference), all...)
		relative := graph.Div(worst, graph.Apply(graph.OpSqrt, nn.Mean(graph.Mul(exact, exact), all...)))
		for _, option := range []string{"on", "off"} {
			outputs := must(must(backend.Compile(g, []*graph.Node{relative}, backend.Options{Winograd: option})).Run(input))
			errors[option] = must(backend.Data[float64](outputs[0]))[0]
		}
		t.Logf("%s: the worst errors over the root mean square are %.2g, and %.2g directly", c.name, errors["on"], errors["off"])
		if !(errors["on"] < 3e-5 && errors["off"] < 1e-5) || errors["on"] == errors["off"] {
			t.Errorf("%s: want small errors that differ, got %v", c.name, errors)
		}
	}
}

func TestWinogradStartsAgainBeforeACallSeesItsResult(t *testing.T) {
	const side, channels = 16, 32
	g, dims := graph.New(), []int{1, side, side, channels}
	x := g.Parameter("x", layouts.NewShape(layouts.Float32, dims...))
	kernel := graph.Const(g, slices.Repeat([]float32{0.5}, 9*channels*channels), 3, 3, channels, channels)
	calls := 0
	passed := g.Invoke(graph.Routine{Name: "count", Results: []layouts.Shape{x.Shape}, Tasks: 1, Run: func(results, args [][]byte, _ int) error {
		calls++
		copy(results[0], args[0])
		return nil
	}}, nn.Convolve(x, kernel, sameSize))[0]
	executable := must(backend.Compile(g, []*graph.Node{graph.Add(nn.Convolve(passed, kernel, sameSize), x)}, backend.Options{}))
	for run, want := range []int{0, 25 * channels, 0} { // two windows of 3×3 reach 5×5 pixels
		data := normals(3, x.Shape.Size())
		if want > 0 {
			data[(8*side+8)*channels] = float32(math.Inf(1))
		}
		spoilt := 0
		calls = 0
		outputs := must(executable.RunDonating([]*backend.Buffer{must(backend.Wrap(data, dims...))}, []bool{true}))
		for _, y := range must(backend.Data[float32](outputs[0])) {
			if math.IsInf(float64(y), 1) {
				spoilt++
			} else if math.IsNaN(float64(y)) || y < -math.MaxFloat32 {
				t.Fatalf("run %d gave %v", run, y)
			}
		}
		if calls != 1 || spoilt != want {
			t.Errorf("run %d: got %d calls and %d infinities, want 1 and %d", run, calls, spoilt, want)
		}
	}
}
