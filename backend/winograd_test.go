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
	const side, channels = 28, 64
	g, dims := graph.New(), []int{1, side, side, channels}
	x := g.Parameter("x", layouts.NewShape(layouts.Float32, dims...))
	kernel := graph.Const(g, normals(1, 9*channels*channels), 3, 3, channels, channels)
	input := must(backend.Wrap(normals(2, x.Shape.Size()), dims...))
	for name, f := range map[string]func(x, kernel *graph.Node) *graph.Node{
		"convolution": func(x, kernel *graph.Node) *graph.Node { return nn.Convolve(x, kernel, sameSize) },
		"gradient": func(x, kernel *graph.Node) *graph.Node {
			return nn.ConvolveKernelGradient(x, kernel.Shape.Dims, graph.Reverse(x, 1), sameSize)
		},
	} {
		exact := f(graph.Convert(x, layouts.Float64), graph.Convert(kernel, layouts.Float64))
		difference := graph.Sub(graph.Convert(f(x, kernel), layouts.Float64), exact)
		worst := graph.Reduce(graph.OpMax, graph.Apply(graph.OpAbs, difference), 0, 1, 2, 3)
		relative := graph.Div(worst, graph.Apply(graph.OpSqrt, nn.Mean(graph.Mul(exact, exact), 0, 1, 2, 3)))
		errors := map[string]float64{}
		for _, option := range []string{"on", "off"} {
			outputs := must(must(backend.Compile(g, []*graph.Node{relative}, backend.Options{Winograd: option})).Run(input))
			errors[option] = must(backend.Data[float64](outputs[0]))[0]
		}
		t.Logf("%s: the worst errors over the root mean square are %.2g, and %.2g directly", name, errors["on"], errors["off"])
		if !(errors["on"] < 3e-5 && errors["off"] < 1e-5) || errors["on"] == errors["off"] {
			t.Errorf("%s: want small errors that differ, got %v", name, errors)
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
