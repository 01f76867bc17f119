package nn

import (
	"math"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// ShiftRightLogical shifts zeros in, whether x is signed or not.
func ShiftRightLogical(x, count *graph.Node) *graph.Node {
	return shiftRightAs(layouts.Unsigned, x, count)
}

// ShiftRightArithmetic shifts copies of the top bit in, whether x is signed or not.
func ShiftRightArithmetic(x, count *graph.Node) *graph.Node {
	return shiftRightAs(layouts.Signed, x, count)
}

func shiftRightAs(class layouts.Class, x, count *graph.Node) *graph.Node {
	if bad := graph.Failed(graph.Apply(graph.OpShiftRight, x, count)); bad != nil {
		return bad
	}
	return graph.Bitcast(graph.Apply(graph.OpShiftRight, bitsAs(class, x), bitsAs(class, count)), x.Shape.DType)
}

// BitCount returns how many bits of each integer are set.
func BitCount(x *graph.Node) *graph.Node {
	if bad := checkClass("bitcount", x, layouts.Integer); bad != nil {
		return bad
	}
	// Each step adds neighbouring fields into one of twice the width.
	sums := bitsAs(layouts.Unsigned, x)
	for width := 1; width < 8*x.Shape.DType.Size(); width *= 2 {
		lowFields := graph.Convert(graph.Const(x.Graph(), []uint64{math.MaxUint64 / (1<<width + 1)}), sums.Shape.DType)
		sums = graph.Add(graph.Apply(graph.OpAnd, sums, lowFields), graph.Apply(graph.OpAnd, shiftRight(sums, width), lowFields))
	}
	return graph.Bitcast(sums, x.Shape.DType)
}

// LeadingZeros returns how many bits of each integer are clear above its highest set one.
func LeadingZeros(x *graph.Node) *graph.Node {
	if bad := checkClass("leadingzeros", x, layouts.Integer); bad != nil {
		return bad
	}
	for width := 1; width < 8*x.Shape.DType.Size(); width *= 2 {
		x = graph.Apply(graph.OpOr, x, shiftRight(x, width))
	}
	return BitCount(graph.Apply(graph.OpNot, x))
}

// TotalOrder maps floats to integers that compare as −NaN < −∞ < … < −0 < +0 < … < +∞ < +NaN.
// Other types are returned as they are.
func TotalOrder(x *graph.Node) *graph.Node {
	if x.Err() != nil || !x.Shape.DType.Is(layouts.Float) {
		return x
	}
	bits := bitsAs(layouts.Signed, x)
	signs := shiftRight(bits, 8*x.Shape.DType.Size()-1)
	return xor(bits, ShiftRightLogical(signs, graph.ScalarLike(signs, 1)))
}

// bitsAs returns the bits of a numeric node as signed or unsigned integers.
func bitsAs(class layouts.Class, x *graph.Node) *graph.Node {
	if bad := graph.Failed(x); bad != nil {
		return bad
	}
	return graph.Bitcast(x, layouts.Sized(class, x.Shape.DType.Size()))
}

func shiftLeft(x *graph.Node, count int) *graph.Node {
	return graph.Apply(graph.OpShiftLeft, x, graph.ScalarLike(x, float64(count)))
}

func shiftRight(x *graph.Node, count int) *graph.Node {
	return graph.Apply(graph.OpShiftRight, x, graph.ScalarLike(x, float64(count)))
}

func xor(x, y *graph.Node) *graph.Node { return graph.Apply(graph.OpXor, x, y) }
