package rewrite

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/ints"
)

// This file is about reductions over each pair of rows of two matrices, as distances are. If the rows
// are short, vectors are best laid along one matrix's columns, so that is transposed once beforehand.

// isOverShortRows reports whether n reduces only the last axis of many rows, with enough side by side for a vector.
func isOverShortRows(n *graph.Node) bool {
	const longest, fewest, least = 128, 12, 1 << 14
	if n.Kind != graph.KindReduce || n.Args[0].Shape.Size() < least {
		return false
	}
	dims := n.Args[0].Shape.Dims
	last := len(dims) - 1
	return last >= 2 && slices.Equal(n.Axes, []int{last}) && dims[last] <= longest && dims[last-1] >= fewest
}

func turnPairs(g *graph.Graph, n *graph.Node, args []*graph.Node) *graph.Node {
	const mostOps = 8
	if !isOverShortRows(n) {
		return nil
	}
	t := turner{ops: mostOps, done: map[*graph.Node]*graph.Node{}}
	if x := t.turn(args[0]); x != nil && t.turned {
		return g.Clone(n, x)
	}
	return nil
}

// turner computes a few cheap ops on broadcast operands afresh, which leaves them alone for their other readers.
type turner struct {
	ops    int // that it may yet repeat
	done   map[*graph.Node]*graph.Node
	turned bool
}

// turn returns x from operands that lie along its last axis but one, or nil.
func (t *turner) turn(x *graph.Node) *graph.Node {
	const fewestReads = 8
	last := x.Shape.Rank() - 1
	switch {
	case t.done[x] != nil:
	case x.Kind == graph.KindElementwise && plan.Cheap(x.Op) && t.ops > 0:
		t.ops--
		args := make([]*graph.Node, len(x.Args))
		for i, arg := range x.Args {
			if args[i] = t.turn(arg); args[i] == nil {
				return nil
			}
		}
		t.done[x] = x.Graph().Clone(x, args...)
	case x.Kind != graph.KindView || distinct(x)*fewestReads > x.Shape.Size() || Overlaps(x):
	case x.View.Strides[last-1] == 0 || x.View.Strides[last-1] == 1:
		t.done[x] = x
	default:
		swapped := append(ints.Below(last-1), last, last-1)
		t.done[x], t.turned = graph.Transpose(copyOnce(graph.Transpose(x, swapped...)), swapped...), true
	}
	return t.done[x]
}
