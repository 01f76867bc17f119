package rewrite

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/idioms"
	"github.com/kiln/kiln/layouts"
)

// padCodes has a convolution pad its image before that is widened or dequantised,
// with the code that stands for zero. The dot is then seen to be one of narrow numbers.
func padCodes(g *graph.Graph, n *graph.Node, args []*graph.Node) *graph.Node {
	if n.Kind != graph.KindDot {
		return nil
	}
	for i, arg := range args {
		if image, pad := unpadded(Source(arg)); image != Source(arg) {
			if padded := padNarrow(image, nil, pad); padded != nil {
				args[i] = viewedAs(arg, padded)
			}
		}
	}
	return g.Clone(n, args...)
}

// A padder puts copies of a scalar round a tensor.
type padder func(x, fill *graph.Node) *graph.Node

// unpadded returns what lies inside any margins of zeros, and how to put them back.
func unpadded(n *graph.Node) (*graph.Node, padder) {
	isMargin := func(part *graph.Node) bool { return isSplat(part, 0) }
	inside := slices.DeleteFunc(slices.Clone(n.Args), isMargin)
	if n.Kind != graph.KindConcat || len(inside) != 1 {
		return n, func(x, _ *graph.Node) *graph.Node { return x }
	}
	core, pad := unpadded(inside[0])
	return core, func(x, fill *graph.Node) *graph.Node {
		return graph.Concat(n.Axes[0], idioms.Map(n.Args, func(part *graph.Node) *graph.Node {
			if isMargin(part) {
				return graph.Broadcast(fill, part.Shape.Dims...)
			}
			return pad(x, fill)
		})...)
	}
}

// padNarrow returns x padded with a scalar, or with zeros if that is nil, by way of the
// narrow numbers that x is made from. It returns nil if there are none.
func padNarrow(x, fill *graph.Node, pad padder) *graph.Node {
	source := Source(x)
	if source.Kind != graph.KindElementwise {
		return nil
	}
	first, last := viewedAs(x, source.Args[0]), viewedAs(x, source.Args[len(source.Args)-1])
	if source.Op == graph.OpMul && Source(first).Shape.Size() == 1 {
		first, last = last, first
	}
	scalar := Source(last)
	var padded *graph.Node
	switch t := first.Shape.DType; {
	case Widens(source) && t.Size() < 4 && fill == nil:
		padded = pad(first, graph.ScalarLike(first, 0))
	case Widens(source) && t.Size() < 4 && t.Is(layouts.Integer) && rangeOf(fill).within(rangeOfType(t)):
		padded = pad(first, graph.Convert(fill, t))
	case source.Op == graph.OpConvert && t == layouts.Int32 && fill == nil:
		padded = padNarrow(first, nil, pad)
	case fill != nil || scalar.Shape.Size() != 1:
	case source.Op == graph.OpMul:
		padded = padNarrow(first, nil, pad)
	case source.Op == graph.OpSub:
		padded = padNarrow(first, reshape(scalar), pad)
	}
	switch {
	case padded == nil:
		return nil
	case source.Op == graph.OpConvert:
		return graph.Convert(padded, x.Shape.DType)
	}
	return graph.Apply(source.Op, padded, reshape(scalar))
}
