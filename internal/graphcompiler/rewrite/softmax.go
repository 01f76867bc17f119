package rewrite

import (
	"math"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

func isExp(n *graph.Node) bool { return n.Op == graph.OpExp }

// divideLast has a dot take the numerators of a softmax, and divides its results
// instead, if they are fewer.
func divideLast(p graph.Function) (graph.Function, error) {
	uses := countUses(p)
	return rule(func(g *graph.Graph, n *graph.Node, args []*graph.Node) *graph.Node {
		if n.Kind != graph.KindDot || n.Shape.DType.Size() < 4 || uses[n.Args[0].ID()] > 1 || uses[Unshaped(n.Args[0]).ID()] > 1 {
			return nil
		}
		shares, d := sameRows(args[0]), args[0].Shape.Dims
		if shares.Op != graph.OpDiv || d[leftDepth] <= n.Shape.Dims[rightColumns] {
			return nil
		}
		numerators, total := shares.Args[0], perRow(shares.Args[1])
		if !isExp(numerators) || !belowPeak(numerators.Args[0]) || !folds(total, graph.OpAdd, numerators) {
			return nil
		}
		return graph.Div(g.Clone(n, reshape(numerators, d...), args[1]), reshape(total, d[0], d[leftRows], 1))
	}).pass(p)
}

func lastDim(n *graph.Node) int {
	if n.Shape.Rank() == 0 {
		return 1
	}
	return n.Shape.Dims[n.Shape.Rank()-1]
}

// sameRows takes away reshapes that leave the last axis as it is.
func sameRows(n *graph.Node) *graph.Node {
	for n.IsReshape() && lastDim(n.Args[0]) == lastDim(n) {
		n = n.Args[0]
	}
	return n
}

// perRow returns the node whose elements n repeats along its rows, one for each, or nil.
func perRow(n *graph.Node) *graph.Node {
	if n.Kind != graph.KindView || n.Shape.Rank() == 0 {
		return nil
	}
	rows := layouts.RowMajor(n.Shape.Dims[:n.Shape.Rank()-1])
	rows.Strides = append(rows.Strides, 0)
	if !n.View.Same(rows, n.Shape.Dims) || n.Args[0].Shape.Size()*lastDim(n) != n.Shape.Size() {
		return nil
	}
	return Unshaped(n.Args[0])
}

// foldsRows reports whether n reduces the last axis of its operand, and no other.
func foldsRows(n *graph.Node) bool {
	return n != nil && n.Kind == graph.KindReduce && slices.Equal(n.Axes, []int{n.Args[0].Shape.Rank() - 1})
}

// folds reports whether n reduces the rows of x by op.
func folds(n *graph.Node, op graph.Op, x *graph.Node) bool {
	return foldsRows(n) && n.Op == op && sameRows(n.Args[0]) == sameRows(x)
}

// belowPeak reports whether n subtracts from each row its greatest element. Something
// else may stand in where that is −∞.
func belowPeak(n *graph.Node) bool {
	if n.Op != graph.OpSub {
		return false
	}
	peak := perRow(n.Args[1])
	if peak != nil && peak.Op == graph.OpSelect {
		if c := Unshaped(peak.Args[0]); c.Op == graph.OpNotEqual && Unshaped(c.Args[0]) == Unshaped(peak.Args[1]) && isSplat(c.Args[1], math.Inf(-1)) {
			peak = Unshaped(peak.Args[1])
		}
	}
	return folds(peak, graph.OpMax, n.Args[0])
}
