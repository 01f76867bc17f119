package rewrite

import (
	"math"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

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
		if x := Unshaped(args[0]); x.Op == graph.OpSub && Unshaped(x.Args[0]).Kind == graph.KindDot {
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
	switch x = Unshaped(x); {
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

// byReciprocal returns x, with a product in place of the quotient if it is round(sums ÷ step).
func byReciprocal(x *graph.Node) *graph.Node {
	rounded := Unshaped(x)
	if rounded.Op != graph.OpRound {
		return x
	}
	quotient := Unshaped(rounded.Args[0])
	if quotient.Op != graph.OpDiv {
		return x
	}
	y := Unshaped(quotient.Args[0])
	if !isOp(y, graph.OpMul) || !isSums(y.Args[0]) {
		return x
	}
	scale := combined(graph.OpDiv, y.Args[1], quotient.Args[1])
	if scale == nil {
		return x
	}
	return graph.Apply(graph.OpRound, graph.Mul(y.Args[0], scale))
}

// scaledOnce returns x × scale with one product if x is scaled sums, or else nil.
func scaledOnce(x, scale *graph.Node) *graph.Node {
	if inner := Unshaped(x); isOp(inner, graph.OpMul) && isSums(inner.Args[0]) {
		if both := combined(graph.OpMul, inner.Args[1], scale); both != nil {
			return reshape(graph.Mul(inner.Args[0], both), x.Shape.Dims...)
		}
	}
	return nil
}

// isSums reports whether x is the result of an integer dot, less some offsets, as floats.
func isSums(x *graph.Node) bool {
	const maxOffsets = 4
	if x = Unshaped(x); x.Op != graph.OpConvert || x.Args[0].Shape.DType != layouts.Int32 {
		return false
	}
	for range maxOffsets + 1 {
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
	if few := (simplifier{}).beforeBroadcast(n, []*graph.Node{a, b}); Source(few).Shape.Size() < n.Shape.Size() || isConstant(n) {
		return few
	}
	return nil
}

// isOp tells an elementwise op from a reduction that combines with it.
func isOp(x *graph.Node, op graph.Op) bool { return x.Kind == graph.KindElementwise && x.Op == op }
