package rewrite

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// This file makes work on a small part of a tensor cost only as much as that part.

// A part is a sliver if the whole is at least this many times as large.
const sliver = 8

// gatherFirst gathers from under the views and conversions of x, which then need not be stored.
func (s simplifier) gatherFirst(x, numbers *graph.Node, w graph.Windows) *graph.Node {
	switch {
	case x.Kind == graph.KindView:
		if composed, _, ok := w.Map.Through(w.Dims, x.Shape.Dims, x.View); ok {
			return s.gatherFirst(x.Args[0], numbers, graph.Windows{Dims: w.Dims, Map: composed})
		}
	case x.Kind == graph.KindElementwise && x.Op == graph.OpConvert:
		return graph.Convert(s.share(s.gatherFirst(x.Args[0], numbers, w)), x.Shape.DType)
	}
	return graph.Gather(x, numbers, w)
}

// padded is a sliver among zeros, as the gradient of a slice is.
type padded struct {
	part             *graph.Node
	axis, start, end int
}

func asPadded(n *graph.Node) (padded, bool) {
	p, ok := amongZeros(n)
	return p, ok && p.part.Shape.Size()*sliver <= n.Shape.Size()
}

// amongZeros is asPadded for a part of any size.
func amongZeros(n *graph.Node) (p padded, ok bool) {
	if n.Kind != graph.KindConcat {
		return p, false
	}
	axis, at := n.Axes[0], 0
	for _, part := range n.Args {
		end := at + part.Shape.Dims[axis]
		if !isSplat(part, 0) {
			if p.part != nil {
				return p, false
			}
			p = padded{part, axis, at, end}
		}
		at = end
	}
	return p, p.part != nil
}

func isSliver(n *graph.Node) bool {
	_, ok := asPadded(n)
	return ok || isScattered(n)
}

// isScattered reports whether n is a sliver that is added to zeros, as the gradient of a gather is.
func isScattered(n *graph.Node) bool {
	return n.Kind == graph.KindScatter && n.Op == graph.OpAdd && isSplat(n.Args[0], 0) && n.Args[2].Shape.Size()*sliver <= n.Shape.Size()
}

// addSlivers turns a sum of slivers among zeros into updates in place. Adding the
// zeros would change only a −0, so they may be left out of a sum that has none.
func addSlivers(p graph.Function) (graph.Function, error) {
	noMinusZero := map[*graph.Node]bool{}
	return rule(func(g *graph.Graph, n *graph.Node, args []*graph.Node) *graph.Node {
		if !isAdd(n) {
			noMinusZero[n] = isScattered(n)
			return nil
		}
		noMinusZero[n] = noMinusZero[n.Args[0]] || noMinusZero[n.Args[1]] || apart(args[0], args[1])
		for i, total := range args {
			if !noMinusZero[n.Args[i]] {
				continue
			}
			if term := args[1-i]; isScattered(term) {
				return g.Clone(term, total, term.Args[1], term.Args[2])
			}
			if term, ok := asPadded(args[1-i]); ok {
				window := graph.Windows{Dims: append([]int{1}, term.part.Shape.Dims...), Map: layouts.RowMajor(append([]int{1}, n.Shape.Dims...))}
				window.Map.Offset = term.start * layouts.Product(n.Shape.Dims[term.axis+1:])
				return graph.Scatter(graph.OpAdd, total, graph.Reshape(g.Scalar(layouts.Int32, 0), 1), reshape(term.part, window.Dims...), window)
			}
		}
		return nil
	}).pass(p)
}

// apart reports whether two nodes are padded slivers that do not meet.
func apart(x, y *graph.Node) bool {
	a, first := asPadded(x)
	b, second := asPadded(y)
	return first && second && a.axis == b.axis && (a.end <= b.start || b.end <= a.start)
}
