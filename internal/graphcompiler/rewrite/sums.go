package rewrite

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// This file is about the long sums that differentiation makes. Weights that many
// steps share get a sum of shallow dots, which is one deep dot. A tensor that is
// sliced gets a sum of parts among zeros, which is one concatenation.

// fewestDots is how many dots it takes for joining them, or for preparing their weights once, to pay.
const fewestDots = 3

func isAdd(n *graph.Node) bool { return n.Kind == graph.KindElementwise && n.Op == graph.OpAdd }

// joinSums merges the like terms of each tree of additions.
func joinSums(p graph.Function) (graph.Function, error) {
	s := sums{uses: countUses(p), terms: map[*graph.Node][]addend{}}
	inner := map[*graph.Node]bool{}
	for _, n := range p.Live() {
		for _, arg := range n.Args {
			inner[arg] = isAdd(n) && isAdd(arg) && s.uses[arg.ID()] == 1
		}
	}
	return rule(func(_ *graph.Graph, n *graph.Node, args []*graph.Node) *graph.Node {
		if !isAdd(n) {
			return nil
		}
		var terms []addend
		for i, arg := range n.Args {
			more := []addend{{arg, args[i]}}
			if inner[arg] {
				more = s.terms[arg]
			}
			if len(more) > len(terms) { // so that a chain takes linear time
				terms, more = more, terms
			}
			terms = append(terms, more...)
		}
		if s.terms[n] = terms; inner[n] {
			return nil
		}
		return s.join(terms)
	}).pass(p)
}

type sums struct {
	uses  []int
	terms map[*graph.Node][]addend // of each addition
}

// An addend is a term of a sum, in the old graph and in the new one.
type addend struct{ old, node *graph.Node }

// join returns the sum of some terms, or nil if no two can be merged.
func (s sums) join(terms []addend) *graph.Node {
	var dots, totals, pads, others []addend
	for _, t := range terms {
		source := Source(t.old)
		_, isPadded := amongZeros(source)
		switch {
		case !s.usedOnce(t.old):
			others = append(others, t)
		case source.Kind == graph.KindDot && joinable(source) && (dots == nil || sameViews(t.old, dots[0].old)):
			dots = append(dots, t)
		case s.sumsRows(source) && (totals == nil || sameViews(t.old, totals[0].old)):
			totals = append(totals, t)
		case isPadded && (pads == nil || sameViews(t.old, pads[0].old)):
			pads = append(pads, t)
		default:
			others = append(others, t)
		}
	}
	dots, totals, pads = merged(dots, s.deepDot(dots)), merged(totals, longTotal(totals)), merged(pads, sideBySide(pads))
	if len(dots)+len(totals)+len(pads)+len(others) == len(terms) {
		return nil
	}
	terms = slices.Concat(dots, totals, pads, others)
	sum := terms[0].node
	for _, t := range terms[1:] {
		sum = graph.Add(sum, t.node)
	}
	return sum
}

// merged returns one term that views a node as the terms view their sources, unless that is nil.
func merged(terms []addend, source *graph.Node) []addend {
	if source == nil {
		return terms
	}
	return []addend{{node: viewedAs(terms[0].node, source)}}
}

func sameViews(x, y *graph.Node) bool {
	return x.Kind == y.Kind && slices.Equal(x.Shape.Dims, y.Shape.Dims) &&
		(x.Kind != graph.KindView || x.View.Same(y.View, x.Shape.Dims) && sameViews(x.Args[0], y.Args[0]))
}

func (s sums) usedOnce(n *graph.Node) bool {
	return s.uses[n.ID()] == 1 && (n.Kind != graph.KindView || s.usedOnce(n.Args[0]))
}

// joinable reports whether a dot's right operand is plain floats that change, so that a copy loses nothing.
func joinable(dot *graph.Node) bool {
	d := Decode(dot.Args[1])
	return dot.Shape.DType.Is(layouts.Float) && len(d.Steps) == 0 && d.main().changes() && !slices.ContainsFunc(dot.Args, hasWindows)
}

// deepDot returns a sum of dots as one, if copying their operands costs less than passing on their results.
func (s sums) deepDot(terms []addend) *graph.Node {
	if len(terms) < fewestDots {
		return nil
	}
	const smallSum = 1 << 13 // elements, which take as long as the phase that adds them
	var left, right []*graph.Node
	saved := 0
	for _, t := range terms {
		old, dot := Source(t.old), Source(t.node)
		saved += old.Shape.Size() + min(old.Shape.Size(), smallSum)
		for _, arg := range old.Args { // other sums are likely to share the copy
			saved -= arg.Shape.Size() / s.uses[arg.ID()]
		}
		left, right = append(left, dot.Args[0]), append(right, dot.Args[1])
	}
	if saved < 0 {
		return nil
	}
	x := graph.Concat(leftDepth, left...)
	if !liesAlong(left[0], leftDepth) {
		for i := range left {
			left[i] = transposed(left[i])
		}
		x = transposed(graph.Concat(leftRows, left...))
	}
	return batchDot(x, graph.Concat(rightDepth, right...))
}

// sumsRows reports whether n adds up the rows of a matrix that others read too, as a bias's gradient does.
func (s sums) sumsRows(n *graph.Node) bool {
	return n.Kind == graph.KindReduce && n.Op == graph.OpAdd && n.Shape.Rank() == 1 && slices.Equal(n.Axes, []int{0}) && !s.usedOnce(n.Args[0])
}

// longTotal returns a sum of such totals as one, of the concatenation that a deep dot would read.
func longTotal(terms []addend) *graph.Node {
	if len(terms) < fewestDots {
		return nil
	}
	parts := make([]*graph.Node, len(terms))
	for i, t := range terms {
		x := Source(t.node).Args[0]
		parts[i] = reshape(x, 1, x.Shape.Dims[0], x.Shape.Dims[1])
	}
	return reshape(graph.Reduce(graph.OpAdd, graph.Concat(rightDepth, parts...), rightDepth), lastDim(parts[0]))
}

// sideBySide returns a sum of parts among zeros as one concatenation, if no two meet.
func sideBySide(terms []addend) *graph.Node {
	if len(terms) < 2 {
		return nil
	}
	pads := make([]padded, len(terms))
	for i, t := range terms {
		var ok bool
		if pads[i], ok = amongZeros(Source(t.node)); !ok {
			return nil
		}
	}
	slices.SortFunc(pads, func(a, b padded) int { return a.start - b.start })
	whole, axis := Source(terms[0].node), pads[0].axis
	zero := whole.Graph().Scalar(whole.Shape.DType, 0)
	var parts []*graph.Node
	at := 0
	fill := func(end int) {
		if dims := slices.Clone(whole.Shape.Dims); end > at {
			dims[axis] = end - at
			parts = append(parts, graph.Broadcast(zero, dims...))
		}
	}
	for _, p := range pads {
		if p.axis != axis || p.start < at {
			return nil
		}
		fill(p.start)
		parts, at = append(parts, graph.Add(p.part, zero)), p.end // the other terms' zeros made +0 of −0
	}
	fill(whole.Shape.Dims[axis])
	return graph.Concat(axis, parts...)
}
