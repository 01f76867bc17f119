package nn

import (
	"math"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// Rsqrt returns 1 ÷ √x.
func Rsqrt(x *graph.Node) *graph.Node {
	return graph.Div(graph.ScalarLike(x, 1), graph.Apply(graph.OpSqrt, x))
}

// IsNaN reports which elements are not a number.
func IsNaN(x *graph.Node) *graph.Node { return graph.Apply(graph.OpNotEqual, x, x) }

// IsFinite reports which floats are neither infinite nor NaN, or which complex numbers have two such parts.
func IsFinite(x *graph.Node) *graph.Node {
	if holds(x, layouts.Complex) {
		return graph.Apply(graph.OpAnd, IsFinite(Real(x)), IsFinite(Imag(x)))
	}
	if bad := checkClass("isfinite", x, layouts.Float); bad != nil {
		return bad
	}
	return graph.Apply(graph.OpLessEqual, graph.Apply(graph.OpAbs, x), graph.ScalarLike(x, x.Shape.DType.Format().Largest()))
}

// IsInf reports which elements of a float tensor are infinite.
func IsInf(x *graph.Node) *graph.Node {
	return graph.Apply(graph.OpEqual, graph.Apply(graph.OpAbs, x), graph.ScalarLike(x, math.Inf(1)))
}

// SignBit reports which elements are negative, counting −0.
func SignBit(x *graph.Node) *graph.Node {
	bits := bitsAs(layouts.Signed, x)
	return graph.Apply(graph.OpLess, bits, graph.ScalarLike(bits, 0))
}

// Log2 returns the logarithm to base 2.
func Log2(x *graph.Node) *graph.Node { return times(graph.Apply(graph.OpLog, x), math.Log2E) }

// Clamp returns min(max(x, least), most).
func Clamp(x, least, most *graph.Node) *graph.Node {
	return graph.Apply(graph.OpMin, graph.Apply(graph.OpMax, x, least), most)
}

// Pow returns x to the power y, for integers too. Those wrap, and a fraction truncates to 0.
func Pow(x, y *graph.Node) *graph.Node {
	if graph.Failed(x, y) != nil || !x.Shape.DType.Is(layouts.Integer) || y.Shape.DType != x.Shape.DType {
		return graph.Apply(graph.OpPow, x, y)
	}
	one := graph.ScalarLike(x, 1)
	power := one
	for bit := 8*x.Shape.DType.Size() - 1; bit >= 0; bit-- {
		isSet := graph.Convert(graph.Apply(graph.OpAnd, shiftRight(y, bit), one), layouts.Bool)
		power = graph.Mul(square(power), graph.Select(isSet, x, one))
	}
	isUnit := graph.Apply(graph.OpEqual, graph.Apply(graph.OpAbs, x), one)
	return graph.Select(below(y, 0), orZero(isUnit, power), power)
}

func plus(x *graph.Node, c float64) *graph.Node { return graph.Add(x, graph.ScalarLike(x, c)) }

func times(x *graph.Node, c float64) *graph.Node { return graph.Mul(x, graph.ScalarLike(x, c)) }

func square(x *graph.Node) *graph.Node { return graph.Mul(x, x) }

func oneMinus(x *graph.Node) *graph.Node { return graph.Sub(graph.ScalarLike(x, 1), x) }

func below(x *graph.Node, c float64) *graph.Node {
	return graph.Apply(graph.OpLess, x, graph.ScalarLike(x, c))
}

func above(x *graph.Node, c float64) *graph.Node {
	return graph.Apply(graph.OpLess, graph.ScalarLike(x, c), x)
}

func orZero(condition, x *graph.Node) *graph.Node {
	return graph.Select(condition, x, graph.ScalarLike(x, 0))
}

// checkClass returns a failed node unless x is sound and its type is of the class.
func checkClass(op string, x *graph.Node, class layouts.Class) *graph.Node {
	if bad := graph.Failed(x); bad != nil {
		return bad
	}
	if !x.Shape.DType.Is(class) {
		return graph.Errorf(op, []*graph.Node{x}, "not defined for %v", x.Shape.DType)
	}
	return nil
}
