package rewrite

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/idioms"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/ints"
)

// This file keeps attention's scores out of memory, whoever wrote its formula or its gradient.

// isScores reports whether n is a dot with the sizes of scores.
func isScores(n *graph.Node) bool {
	dims := n.Shape.Dims
	return n.Kind == graph.KindDot &&
		plan.Matrices{Batched: dims[0] > 1, Rows: dims[leftRows], Columns: dims[rightColumns], Depth: n.Args[0].Shape.Dims[leftDepth]}.AreScores()
}

// keepScoresInOrder moves a transposition of scores past the arithmetic on them, until
// the next dot's cancels it. Each head's values then lie together, as a band needs.
func keepScoresInOrder(p graph.Function) (graph.Function, error) {
	inOrder, groups := map[*graph.Node]int{}, queryGroups(p) // the first has the size of a node's groups of queries
	return rebuild(p, func(g *graph.Graph, n *graph.Node, args []*graph.Node) (next *graph.Node) {
		i := slices.IndexFunc(args, func(x *graph.Node) bool { return inOrder[Source(x)] > 0 && orderOf(x) != nil })
		switch {
		case isScores(n):
			size := max(groups[n], 1)
			next = g.Clone(n, append([]*graph.Node{regrouped(args[0], leftRows, size)}, args[1:]...)...)
			inOrder[next] = size
			return regrouped(next, leftRows, n.Shape.Dims[leftRows]/size)
		case n.Kind == graph.KindDot:
			return dotOfGroups(n, args, max(inOrder[Source(args[0])], inOrder[Source(args[1])]))
		case n.Kind == graph.KindView:
			return view(args[0], n.Shape.Dims, n.View)
		case i < 0 || n.Kind != graph.KindElementwise && !foldsRows(n):
			return nil
		}
		order, size := orderOf(args[i]), inOrder[Source(args[i])]
		for j, x := range args {
			args[j] = permuted(x, order)
		}
		if n.Kind == graph.KindReduce {
			axis := slices.Index(order, n.Axes[0])
			next, order = graph.Reduce(n.Op, args[0], axis), slices.Delete(order, axis, axis+1)
		} else {
			next = idioms.Resized(n, args[0].Shape.Dims, args...)
		}
		inOrder[next] = size
		return sorted(next, order)
	})
}

// orderOf returns x's axes in the order of its source's memory, or nil if it is no mere rearrangement of that.
func orderOf(x *graph.Node) []int {
	order := ints.Below(x.Shape.Rank())
	if Unshaped(x).Kind != graph.KindView {
		return order
	}
	long := slices.DeleteFunc(slices.Clone(order), func(a int) bool { return x.Shape.Dims[a] == 1 })
	for i, a := range slices.SortedFunc(slices.Values(long), func(a, b int) int { return x.View.Strides[b] - x.View.Strides[a] }) {
		order[long[i]] = a
	}
	if Unshaped(permuted(x, order)).Kind == graph.KindView {
		return nil
	}
	return order
}
