package rewrite

import (
	"math"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// maxEpilogue bounds the steps that are followed back to a dot.
const maxEpilogue = 5

// requantise shortens the way from an integer dot's sums to floats or to the next codes,
// which for a shallow dot costs as much as the dot. The offsets of the sums become one, as
// do their scales, and a quantisation loses the steps that its conversion takes anyway.
func requantise(_ *graph.Graph, n *graph.Node, args []*graph.Node) *graph.Node {
	switch t := n.Shape.DType; {
	case n.Kind != graph.KindElementwise:
	case n.Op == graph.OpConvert && args[0].Shape.DType == layouts.Float32 && t.Is(layouts.Integer) && t.Size() <= 2:
		return graph.Convert(reshape(beforeSaturating(args[0], t), n.Shape.Dims...), t)
	case n.Op == graph.OpMul && t == layouts.Float32:
		return scaledOnce(args[0], args[1])
	case n.Op == graph.OpAdd && t == layouts.Int32:
		if x := bare(args[0]); x.Op == graph.OpSub && bare(x.Args[0]).Kind == graph.KindDot {
			if offset := combined(graph.OpSub, args[1], x.Args[1]); offset != nil {
				return graph.Add(reshape(x.Args[0], n.Shape.Dims...), offset)
			}
		}
	}
	return nil
}

// beforeSaturating returns something simpler than x, which converts to the same integers of type t.
func beforeSaturating(x *graph.Node, t layouts.DType) *graph.Node {
	least, most := 0.0, math.Ldexp(1, 8*t.Size())-1
	if t.Is(layouts.Signed) {
		least, most = -(most+1)/2, (most-1)/2
	}
	switch x = bare(x); {
	case isOp(x, graph.OpMax) && isSplat(x.Args[1], least), isOp(x, graph.OpMin) && isSplat(x.Args[1], most),
		isOp(x, graph.OpAdd) && isZero(x.Args[1]), x.Op == graph.OpRound && isWhole(x.Args[0]):
		return beforeSaturating(x.Args[0], t)
	case isOp(x, graph.OpAdd):
		return graph.Add(reshape(byReciprocal(x.Args[0]), x.Shape.Dims...), x.Args[1])
	}
	return byReciprocal(x)
}

// isWhole reports whether x's floats are known to have no fractions.
func isWhole(x *graph.Node) bool {
	x = Source(x)
	return x.Op == graph.OpRound || isZero(x) || isOp(x, graph.OpAdd) && Source(x.Args[0]).Op == graph.OpRound && isWhole(x.Args[1]) ||
		x.Op == graph.OpConvert && x.Args[0].Shape.DType.Is(layouts.Integer)
}

// byReciprocal returns x, with a product in place of the quotient if it is round(y ÷ step)
// and y has been rounded on its way, so that it has no exact ties to keep.
func byReciprocal(x *graph.Node) *graph.Node {
	rounded := bare(x)
	if rounded.Op != graph.OpRound || bare(rounded.Args[0]).Op != graph.OpDiv {
		return x
	}
	quotient := bare(rounded.Args[0])
	y, step := bare(quotient.Args[0]), quotient.Args[1]
	scale := combined(graph.OpDiv, graph.Broadcast(graph.ScalarLike(y, 1), y.Shape.Dims...), step)
	if scale == nil || !isInexact(y) {
		return x
	}
	if isOp(y, graph.OpMul) {
		if both := combined(graph.OpDiv, y.Args[1], step); both != nil {
			y, scale = y.Args[0], both
		}
	} else if y.Op == graph.OpDiv {
		if both := combined(graph.OpDiv, scale, y.Args[1]); both != nil {
			y, scale = y.Args[0], both
		}
	}
	return graph.Apply(graph.OpRound, graph.Mul(y, scale))
}

// isInexact reports whether x is a few steps, such as a scale, a bias and a ReLU, from an
// integer dot's sums or from a softmax's exponentials.
func isInexact(x *graph.Node) bool {
	for range maxEpilogue {
		if x.Kind != graph.KindElementwise || x.Op == graph.OpConvert {
			break
		}
		if x = bare(x.Args[0]); isSums(x) || x.Op == graph.OpExp {
			return true
		}
	}
	return false
}

// scaledOnce returns x × scale with one product if x is scaled sums, or else nil.
func scaledOnce(x, scale *graph.Node) *graph.Node {
	if inner := bare(x); isOp(inner, graph.OpMul) && isSums(inner.Args[0]) {
		if both := combined(graph.OpMul, inner.Args[1], scale); both != nil {
			return reshape(graph.Mul(inner.Args[0], both), x.Shape.Dims...)
		}
	}
	return nil
}

// isSums reports whether x is the result of an integer dot, less some offsets, as floats.
func isSums(x *graph.Node) bool {
	if x = bare(x); x.Op != graph.OpConvert || x.Args[0].Shape.DType != layouts.Int32 {
		return false
	}
	for range maxEpilogue {
		if x = Source(x.Args[0]); !isOp(x, graph.OpAdd) && x.Op != graph.OpSub {
			break
		}
	}
	return x.Kind == graph.KindDot
}

// combined applies op to two factors or offsets that have as many elements, in the dimensions
// of the first. It returns nil unless that is less work than applying it to each element.
func combined(op graph.Op, a, b *graph.Node) *graph.Node {
	b = reshape(b, a.Shape.Dims...)
	n := graph.Apply(op, a, b)
	if few := (simplifier{}).beforeBroadcast(n, []*graph.Node{a, b}); Source(few).Shape.Size() < n.Shape.Size() || isFixed(n) {
		return few
	}
	return nil
}

// isOp tells an elementwise op from a reduction that combines with it.
func isOp(x *graph.Node, op graph.Op) bool { return x.Kind == graph.KindElementwise && x.Op == op }

// bare returns x without reshapes and copies.
func bare(x *graph.Node) *graph.Node {
	for x.IsReshape() || isOp(x, graph.OpCopy) {
		x = x.Args[0]
	}
	return x
}
