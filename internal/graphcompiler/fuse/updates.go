package fuse

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/graphcompiler/rewrite"
)

// takesPart reports whether n is a gather from its first operand, or a small slice of it.
func takesPart(n *graph.Node) bool {
	const small = 4
	return n.Kind == graph.KindGather && !rewrite.SmallTable(n) && n.Shape.Size() <= n.Args[0].Shape.Size() ||
		n.Kind == graph.KindView && n.Shape.Size()*small <= n.Args[0].Shape.Size()
}

// readBeforeUpdates stores each part that is taken of a tensor that is also updated, and moves it before the
// update if it can. Folded into a later reader, it would keep the update from being made in place.
func (f *fuser) readBeforeUpdates(live []*graph.Node) (ordered []*graph.Node) {
	changes, parts := map[*graph.Node]bool{}, map[*graph.Node][]*graph.Node{}
	for _, n := range live {
		changes[updated(n)] = true
	}
	// after is the last update or call that a node depends on, or is.
	after := make([]int, len(f.values))
	for _, n := range live {
		for _, arg := range n.Args {
			after[n.ID()] = max(after[n.ID()], after[arg.ID()])
		}
		if n.Kind == graph.KindScatter || n.Callee != nil {
			after[n.ID()] = n.ID()
		}
		if takesPart(n) && changes[rewrite.Unshaped(n.Args[0])] {
			f.store(n, plan.Arena)
			parts[rewrite.Unshaped(n.Args[0])] = append(parts[rewrite.Unshaped(n.Args[0])], n)
		}
	}
	done := make([]bool, len(f.values))
	var emit func(n *graph.Node)
	emit = func(n *graph.Node) {
		if !done[n.ID()] {
			for _, arg := range n.Args {
				emit(arg)
			}
			done[n.ID()], ordered = true, append(ordered, n)
		}
	}
	for _, n := range live {
		if n.Kind == graph.KindScatter {
			for _, part := range slices.DeleteFunc(slices.Clone(parts[updated(n)]), func(part *graph.Node) bool { return after[part.ID()] >= n.ID() }) {
				emit(part)
			}
		}
		emit(n)
	}
	return ordered
}
