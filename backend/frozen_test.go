package backend_test

import (
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
)

func TestFrozenWeightsArePackedOnceForEachBuffer(t *testing.T) {
	const depth, columns = 200, 300
	product := func(rows int) *backend.Executable {
		g := graph.New()
		x, w := g.Parameter("x", f32(rows, depth)), g.Parameter("w", f32(columns, depth))
		return must(backend.Compile(g, nodes{graph.MatMul(x, graph.Transpose(w, 1, 0))}, must(backend.ParseOptions("frozen"))))
	}
	one, many := product(1), product(50)
	w := filled(2, columns, depth)
	wantAll(t, must(one.Run(filled(1, 1, depth), w))[0], 2*depth)

	clear(w.Bytes()) // breaking the promise shows that the copy is in use, by another executable too
	wantAll(t, must(many.Run(filled(3, 50, depth), w))[0], 6*depth)
	wantAll(t, must(one.Run(filled(1, 1, depth), filled(5, columns, depth)))[0], 5*depth)

	g := graph.New()
	update := compile(plus(g.Parameter("w", f32(columns, depth)), 7))
	if err := update.RunInto([]*backend.Buffer{w}, []*backend.Buffer{filled(0, columns, depth)}); err != nil {
		t.Fatal(err)
	}
	wantAll(t, must(one.Run(filled(1, 1, depth), w))[0], 7*depth)
	w = must(update.RunDonating([]*backend.Buffer{w}, []bool{true}))[0]
	wantAll(t, must(one.Run(filled(1, 1, depth), w))[0], 14*depth)
}

func TestKernelsThatLieInAnotherOrderArePackedOnce(t *testing.T) {
	const channels, filters, side = 24, 40, 2
	g, window, last := graph.New(), nn.Window{Stride: side}, []int{0, 3, 1, 2}
	y := nn.Convolve(g.Parameter("x", f32(1, 8, 8, channels)), g.Parameter("w", f32(filters, channels, side, side)),
		nn.Convolution{Input: last, Kernel: []int{0, 1, 2, 3}, Output: last, Windows: []nn.Window{window, window}})
	patches := must(backend.Compile(g, nodes{y}, must(backend.ParseOptions("frozen"))))
	x, w := filled(1, 1, 8, 8, channels), filled(2, filters, channels, side, side)
	for range 2 {
		wantAll(t, must(patches.Run(x, w))[0], 2*channels*side*side)
		clear(w.Bytes()) // which a copy on every run would see
	}
}
