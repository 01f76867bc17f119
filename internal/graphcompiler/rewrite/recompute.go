package rewrite

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
)

// recomputeScores computes scores of so many bytes again, with their softmax, for those who
// read them after a dot has. That is the backward pass, for which they would have to be kept.
func recomputeScores(p graph.Function, bytes int) (graph.Function, error) {
	r := &recomputer{bytes: bytes, scores: map[*graph.Node]*graph.Node{}, newest: map[*graph.Node]int{},
		spent: map[*graph.Node]bool{}, folded: map[*graph.Node]bool{}, again: map[*graph.Node]*graph.Node{}}
	return rebuild(p, r.rewrite)
}

// recomputer holds nodes of the new graph.
type recomputer struct {
	bytes  int
	scores map[*graph.Node]*graph.Node // that a node comes from, by cheap steps and with nothing newer
	newest map[*graph.Node]int         // the ID of the last dot that a node depends on
	spent  map[*graph.Node]bool        // scores that have reached a dot
	folded map[*graph.Node]bool        // and those that have reached a softmax, unlike their gradient
	again  map[*graph.Node]*graph.Node

	earlierDot, lastDot *graph.Node // that make no scores
}

func (r *recomputer) rewrite(g *graph.Graph, n *graph.Node, args []*graph.Node) *graph.Node {
	var scores *graph.Node
	newest := 0
	for _, arg := range args {
		scores, newest = cmp.Or(scores, r.scores[arg]), max(newest, r.newest[arg])
	}
	if scores != nil && r.isCheapStep(n, args, scores) {
		next := g.Clone(n, args...)
		r.scores[next], r.newest[next] = scores, newest
		r.folded[scores] = r.folded[scores] || foldsRows(n)
		return next
	}
	r.spendInGradient(n, args)
	for i, arg := range args {
		if from := r.scores[arg]; from != nil && arg.Shape.Size() >= from.Shape.Size() { // a number for each row is cheap to keep
			args[i] = r.afresh(arg)
		}
	}
	next := g.Clone(n, args...)
	if r.newest[next] = newest; n.Kind == graph.KindDot {
		r.noteDot(next, scores, isScores(n) && n.Shape.Bytes() >= r.bytes)
	}
	return next
}

// isCheapStep reports whether n works on some scores, and on nothing else that is as new.
func (r *recomputer) isCheapStep(n *graph.Node, args []*graph.Node, scores *graph.Node) bool {
	foreign := func(x *graph.Node) bool {
		return r.scores[x] != scores && (r.scores[x] != nil || r.newest[x] >= scores.ID())
	}
	return (n.Kind == graph.KindElementwise || n.Kind == graph.KindView || foldsRows(n)) && !slices.ContainsFunc(args, foreign)
}

// spendInGradient marks the scores that n reads as spent, if n is a part of their backward
// pass. They have no dot of their own if the host has only built them for their gradient.
func (r *recomputer) spendInGradient(n *graph.Node, args []*graph.Node) {
	sumsQueries := n.Kind == graph.KindDot && (r.scores[args[1]] != nil || !liesAlong(args[0], leftDepth))
	for _, arg := range args {
		if from := r.scores[arg]; r.folded[from] && r.lastDot != nil && r.lastDot.ID() > from.ID() {
			r.spent[from] = r.spent[from] || sumsQueries || slices.ContainsFunc(args, func(x *graph.Node) bool { return r.newest[x] > r.lastDot.ID() })
		}
	}
}

// noteDot records a dot, which may read some scores, or else make large ones.
func (r *recomputer) noteDot(dot, read *graph.Node, makesScores bool) {
	r.newest[dot] = dot.ID()
	if read != nil {
		r.spent[read] = true
	} else if makesScores {
		r.scores[dot] = dot
		return
	}
	r.earlierDot, r.lastDot = r.lastDot, dot
}

// afresh returns n, or its second computation if it comes from scores that are spent, or two dots old.
func (r *recomputer) afresh(n *graph.Node) *graph.Node {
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
