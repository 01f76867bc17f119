package graphcompiler_test

import (
	"slices"
	"testing"

	"github.com/kiln/kiln/graphcompiler/graph"
)

// These tests are about how the threads share a product out.

func TestAProductIsCutAlongItsLargerOperand(t *testing.T) {
	for _, c := range []struct {
		m, k, n int
		byRows  bool
	}{{276, 1371, 129, true}, {900, 700, 1000, true}, {32, 2000, 2000, false}} {
		g := graph.New()
		group := planOf(t, graph.MatMul(input(g, c.m, c.k), input(g, c.k, c.n))).Groups()[0]
		if byRows := group.Schedule.Tiles[0].Matmul.RowsFirst; byRows != c.byRows || byRows && group.Grid()[0]%2 != 0 {
			t.Errorf("%v: got\n%v", c, group)
		}
	}
}

func TestEachThreadSumsItsOwnRowsForASmallGradient(t *testing.T) {
	for _, c := range []struct{ batch, width, depth int }{{1024, 64, 512}, {607, 40, 303}, {1024, 512, 1024}} {
		g := graph.New()
		p := planOf(t, graph.MatMul(graph.Transpose(input(g, c.batch, c.width), 1, 0), input(g, c.batch, c.width)))
		if l := p.Groups()[0].Loops[0]; !slices.Equal(l.Space[l.Kept:], []int{c.depth}) {
			t.Errorf("%v: got\n%v", c, p)
		}
	}
}

func TestAWideLayerAndItsGradientAreNotOneTask(t *testing.T) {
	g := graph.New()
	wide := graph.MatMul(input(g, 239, 31), input(g, 31, 2381))
	narrow := graph.MatMul(wide, input(g, 2381, 10))
	p := planOf(t, graph.MatMul(graph.Transpose(narrow, 1, 0), input(g, 239, 100)))
	if p.Groups()[0].Tasks() < 2 {
		t.Errorf("got\n%v", p)
	}
}
