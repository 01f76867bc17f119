package rewrite

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/idioms"
	"github.com/kiln/kiln/internal/ints"
)

// This file keeps attention's scores out of memory, whoever wrote its formula or its gradient.

// isScores reports whether n is a batch of products whose results are no smaller than their operands.
// A single product has to be square, and far larger.
func isScores(n *graph.Node) bool {
	if n.Kind != graph.KindDot {
		return false
	}
	const long, farLarger = 768, 4
	dims, operands := n.Shape.Dims, n.Args[0].Shape.Size()+n.Args[1].Shape.Size()
	return dims[0] > 1 && n.Shape.Size() >= operands || dims[leftRows] == dims[rightColumns] && dims[leftRows] >= long && n.Shape.Size() >= farLarger*operands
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

// recomputeScores computes scores of so many bytes again, with their softmax, for those who
// read them after a dot has. That is the backward pass, for which they would have to be kept.
func recomputeScores(p graph.Function, bytes int) (graph.Function, error) {
	r := recomputer{scores: map[*graph.Node]*graph.Node{}, spent: map[*graph.Node]bool{}, folded: map[*graph.Node]bool{}, again: map[*graph.Node]*graph.Node{}}
	newest := map[*graph.Node]int{} // the last dot that a node depends on
	return rebuild(p, func(g *graph.Graph, n *graph.Node, args []*graph.Node) (next *graph.Node) {
		var scores *graph.Node
		last := 0
		for _, arg := range args {
			scores, last = cmp.Or(scores, r.scores[arg]), max(last, newest[arg])
		}
		foreign := func(x *graph.Node) bool {
			return r.scores[x] != scores && (r.scores[x] != nil || newest[x] >= scores.ID())
		}
		if scores != nil && (n.Kind == graph.KindElementwise || n.Kind == graph.KindView || foldsRows(n)) && !slices.ContainsFunc(args, foreign) {
			next = g.Clone(n, args...)
			r.scores[next], newest[next] = scores, last
			r.folded[scores] = r.folded[scores] || foldsRows(n)
			return next
		}
		// The scores have no dot of their own if the host has only built them for their gradient.
		sumsQueries := n.Kind == graph.KindDot && (r.scores[args[1]] != nil || !liesAlong(args[0], leftDepth))
		for _, arg := range args {
			if from := r.scores[arg]; r.folded[from] && r.lastDot != nil && r.lastDot.ID() > from.ID() {
				r.spent[from] = r.spent[from] || sumsQueries || slices.ContainsFunc(args, func(x *graph.Node) bool { return newest[x] > r.lastDot.ID() })
			}
		}
		for i, arg := range args {
			if from := r.scores[arg]; from != nil && arg.Shape.Size() >= from.Shape.Size() { // a number for each row is cheap to keep
				args[i] = r.afresh(arg)
			}
		}
		next = g.Clone(n, args...)
		if newest[next] = last; n.Kind == graph.KindDot {
			if newest[next] = next.ID(); scores != nil {
				r.spent[scores] = true
			} else if isScores(n) && n.Shape.Bytes() >= bytes {
				r.scores[next] = next
				return next
			}
			r.earlierDot, r.lastDot = r.lastDot, next
		}
		return next
	})
}

// recomputer holds nodes of the new graph.
type recomputer struct {
	scores map[*graph.Node]*graph.Node // that a node comes from, by cheap steps and with nothing newer
	spent  map[*graph.Node]bool        // scores that have reached a dot
	folded map[*graph.Node]bool        // and those that have reached a softmax, unlike their gradient
	again  map[*graph.Node]*graph.Node

	earlierDot, lastDot *graph.Node // that make no scores
}

// afresh returns n, or its second computation if it comes from scores that are spent, or two dots old.
func (r recomputer) afresh(n *graph.Node) *graph.Node {
	if scores := r.scores[n]; !r.spent[scores] && (!r.folded[scores] || r.earlierDot == nil || r.earlierDot.ID() < scores.ID()) {
		return n
	}
	if r.again[n] == nil {
		args := slices.Clone(n.Args)
		for i, arg := range args {
			args[i] = r.afresh(arg)
		}
		if r.scores[n] == n { // the barrier keeps the two apart, and this one late
			narrow := beforeWidening(args[0]) // so that it is still multiplied as words
			args[0] = graph.Convert(viewedAs(narrow, graph.Barrier(Source(narrow), r.lastDot)), args[0].Shape.DType)
		}
		r.again[n] = n.Graph().Clone(n, args...)
	}
	return r.again[n]
}
