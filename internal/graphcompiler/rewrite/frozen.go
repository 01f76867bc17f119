package rewrite

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// An origin is the least settled thing that a node depends on.
type origin uint8

const (
	fromConstants origin = iota
	fromDerived          // the compiler's own forms of weights
	fromFrozen           // the user's parameters
)

// frozenWeights says what may be derived from frozen parameters: new layouts and
// formats of products' right operands, and the sums of their codes. Any other result is
// computed on every run, as a frozen parameter may be a new buffer each time.
type frozenWeights struct {
	origins []origin // by node
	feeds   []bool   // whether a node goes into a right operand, element by element
}

func newFrozenWeights(p graph.Function, folder Folder) frozenWeights {
	live := p.Live()
	f := frozenWeights{make([]origin, len(p.Graph.Nodes())), make([]bool, len(p.Graph.Nodes()))}
	for i, n := range p.Graph.Parameters() {
		if f.origins[n.ID()] = fromFrozen; folder.IsDerived(i) {
			f.origins[n.ID()] = fromDerived
		}
	}
	for _, n := range live {
		for _, arg := range n.Args {
			f.origins[n.ID()] = max(f.origins[n.ID()], f.origins[arg.ID()])
		}
	}
	for _, n := range slices.Backward(live) {
		passesOn := f.feeds[n.ID()] && (n.Kind == graph.KindView || n.Kind == graph.KindConcat || n.Kind == graph.KindElementwise || SmallTable(n))
		for i, arg := range n.Args {
			f.feeds[arg.ID()] = f.feeds[arg.ID()] || passesOn || n.Kind == graph.KindDot && i%2 == 1
		}
	}
	return f
}

// allows reports whether n may be computed once, given that its operands may.
func (f frozenWeights) allows(n *graph.Node) bool {
	switch from := f.origins[n.ID()]; {
	case from == fromConstants:
		return true
	case from == fromDerived || n.Kind == graph.KindDot:
		return n.Kind != graph.KindDot
	case n.Kind == graph.KindParameter:
		return n.Frozen && f.feeds[n.ID()]
	}
	return n.Kind == graph.KindView || n.Kind == graph.KindConcat || n.Op == graph.OpCopy || n.Op == graph.OpConvert || n.Op == graph.OpBitcast ||
		n.Shape.DType.Is(layouts.Integer) && Source(n.Args[0]).Shape.DType.Is(layouts.Integer)
}

// keeps reports whether n, which may be computed once, is worth its memory.
func (f frozenWeights) keeps(n *graph.Node) bool {
	return f.origins[n.ID()] == fromDerived || f.feeds[n.ID()] || n.Shape.DType.Is(layouts.Integer)
}
