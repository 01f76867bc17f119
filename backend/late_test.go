package backend

import (
	"math"
	"sync"
	"testing"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/internal/microkernels/targets"
	"github.com/kiln/kiln/internal/x86sim"
	"github.com/kiln/kiln/layouts"
)

// These are about compilations that a run starts, which callers may all want at once.

// together has goroutines run executables, and wants the same numbers from all.
func together(t *testing.T, executable func(caller int) *Executable, inputs ...*Buffer) {
	results := make([]*Buffer, 8)
	var callers sync.WaitGroup
	for i := range results {
		callers.Go(func() {
			if outputs, err := executable(i).Run(inputs...); err != nil {
				t.Error(err)
			} else {
				results[i] = outputs[0]
			}
		})
	}
	callers.Wait()
	for i := 1; i < len(results) && !t.Failed(); i++ {
		if !sameNumbers(results[0], results[i]) {
			t.Errorf("caller %d has other numbers", i)
		}
	}
}

func TestCallersFindPrunedWeightsTogether(t *testing.T) {
	on := smallCaches{x86sim.AVX512}
	targets.Register(on)
	x, w := prunedMatrix(layouts.Float32, 0, 1, 200), prunedMatrix(layouts.Float32, 0.9, 100, 200)
	var twins [2]*Executable
	for i := range twins {
		twins[i], _ = prunedProduct(t, x, w, layouts.Float32, "frozen", Options{ISA: on.Description().Name})
	}
	together(t, func(caller int) *Executable { return twins[caller%2] }, x, w)
	if twins[0].pruned([]*Buffer{x, w}).stats.Sparse == 0 {
		t.Error("the weights have stayed dense")
	}
}

func TestCallersCompileOneGraphAndLeaveWinogradTogether(t *testing.T) {
	const side, channels = 16, 32
	g, image := graph.New(), prunedMatrix(layouts.Float32, 0, 1, side, side, channels)
	layouts.Elements[float32](image.data)[100] = float32(math.Inf(1))
	kernel, _ := graph.NewLiteral(layouts.NewShape(layouts.Float32, 3, 3, channels, channels), prunedMatrix(layouts.Float32, 0, 9*channels*channels).data)
	y := nn.Convolve(g.Parameter("x", image.shape), g.Constant(Spill(kernel)), nn.Convolution{
		Input: []int{0, 3, 1, 2}, Kernel: []int{3, 2, 0, 1}, Output: []int{0, 3, 1, 2}, Windows: []nn.Window{{Before: 1, After: 1}, {Before: 1, After: 1}}})
	compile := func() *Executable {
		e, err := Compile(g, []*graph.Node{y}, Options{})
		if err != nil {
			panic(err)
		}
		return e
	}
	shared := sync.OnceValue(compile)
	together(t, func(caller int) *Executable {
		if caller%2 == 0 {
			return shared()
		}
		return compile()
	}, image)
}
