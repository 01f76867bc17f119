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

// IsFinite reports which elements of a float tensor are neither infinite nor NaN.
func IsFinite(x *graph.Node) *graph.Node {
	if bad := checkClass("isfinite", x, layouts.Float); bad != nil {
		return bad
	}
	return graph.Apply(graph.OpLess, graph.Apply(graph.OpAbs, x), graph.ScalarLike(x, math.Inf(1)))
}

// Clamp returns min(max(x, least), most).
func Clamp(x, least, most *graph.Node) *graph.Node {
	return graph.Apply(graph.OpMin, graph.Apply(graph.OpMax, x, least), most)
}

// Rem returns the remainder of an integer division, which has the sign of x.
func Rem(x, y *graph.Node) *graph.Node {
	if bad := checkClass("rem", x, layouts.Integer); bad != nil {
		return bad
	}
	return graph.Sub(x, graph.Mul(graph.Div(x, y), y))
}

func plus(x *graph.Node, c float64) *graph.Node { return graph.Add(x, graph.ScalarLike(x, c)) }

func times(x *graph.Node, c float64) *graph.Node { return graph.Mul(x, graph.ScalarLike(x, c)) }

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
