package quant_test

import (
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/quant"
	"github.com/kiln/kiln/layouts"
)

func TestCompressingToInt4MakesNoWideCopyOfTheWeights(t *testing.T) {
	w := graph.New().Parameter("w", layouts.NewShape(layouts.BFloat16, 8192, 576))
	m := quant.Int4Columns(graph.Transpose(w, 1, 0))
	e, err := backend.Compile(w.Graph(), []*graph.Node{m.Codes, m.Scale.Values}, backend.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if arena := e.Stats().ArenaBytes; arena > w.Shape.Bytes() {
		t.Errorf("the arena is %d bytes, and the weights %d", arena, w.Shape.Bytes())
	}
}
