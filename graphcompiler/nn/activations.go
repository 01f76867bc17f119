// Package nn builds composite operations, such as activations, norms and random
// bits, from the primitives of package graph. Its functions take nodes and
// return nodes, so the compiler fuses a composite as it would the same formula
// written by hand.
//
// As in package graph, nothing panics: a bad call returns a failed node.
package nn

import (
	"math"

	"github.com/kiln/kiln/graphcompiler/graph"
)

// Relu returns max(x, 0).
func Relu(x *graph.Node) *graph.Node { return graph.Apply(graph.OpMax, x, graph.ScalarLike(x, 0)) }

// Silu returns x × logistic(x), which is also called swish.
func Silu(x *graph.Node) *graph.Node { return graph.Mul(x, graph.Apply(graph.OpLogistic, x)) }

// Gelu returns x × Φ(x), where Φ is the standard normal distribution function.
func Gelu(x *graph.Node) *graph.Node {
	return graph.Mul(times(x, 0.5), plus(graph.Apply(graph.OpErf, times(x, 1/math.Sqrt2)), 1))
}

// GeluTanh returns the usual approximation of Gelu by a hyperbolic tangent.
func GeluTanh(x *graph.Node) *graph.Node {
	cubic := graph.Mul(times(x, math.Sqrt(2/math.Pi)), plus(times(graph.Mul(x, x), 0.044715), 1))
	return graph.Mul(times(x, 0.5), plus(graph.Apply(graph.OpTanh, cubic), 1))
}
