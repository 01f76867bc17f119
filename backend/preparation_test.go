package backend

import (
	"slices"
	"testing"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

func TestWeightsOfOneShapeArePreparedByOneProgram(t *testing.T) {
	const size = smallLiteral
	opts, err := Options{}.Resolve()
	if err != nil {
		t.Fatal(err)
	}
	c, err := newCompiler(graph.New(), opts, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, layer := range []struct{ weight, factor float32 }{{1, 2}, {3, 2}, {5, 2}, {5, 4}} {
		w := graph.Const(graph.New(), slices.Repeat([]float32{layer.weight}, size), size)
		got, err := c.evaluate(graph.Function{Graph: w.Graph(), Outputs: []*graph.Node{graph.Mul(w, graph.ScalarLike(w, float64(layer.factor)))}})
		if err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(layouts.Elements[float32](got[0].Bytes()), slices.Repeat([]float32{layer.weight * layer.factor}, size)) {
			t.Errorf("%v has the wrong result", layer)
		}
	}
	if count := len(c.derived.programs); count != 2 {
		t.Errorf("there are %d programs for two factors", count)
	}
}
