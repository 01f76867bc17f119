package nn

import (
	"math"

	"github.com/kiln/kiln/graphcompiler/graph"
)

// Rsqrt returns 1 ÷ √x.
func Rsqrt(x *graph.Node) *graph.Node {
	return graph.Div(graph.ScalarLike(x, 1), graph.Apply(graph.OpSqrt, x))
}

// IsNaN reports which elements are not a number.
func IsNaN(x *graph.Node) *graph.Node { return graph.Apply(graph.OpNotEqual, x, x) }

// IsFinite reports which elements of a float tensor are neither infinite nor NaN.
func IsFinite(x *graph.Node) *graph.Node {
	return graph.Apply(graph.OpLess, graph.Apply(graph.OpAbs, x), graph.ScalarLike(x, math.Inf(1)))
}

func plus(x *graph.Node, c float64) *graph.Node { return graph.Add(x, graph.ScalarLike(x, c)) }

func times(x *graph.Node, c float64) *graph.Node { return graph.Mul(x, graph.ScalarLike(x, c)) }
