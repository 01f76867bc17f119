package backend_test

import (
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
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
