package nn

import (
	"math"

	"github.com/kiln/kiln/graphcompiler/graph"
)

// Log2 returns the logarithm to base 2.
func Log2(x *graph.Node) *graph.Node { return times(graph.Apply(graph.OpLog, x), math.Log2E) }

// Softplus returns log(1 + exp(x)). Large values do not overflow.
func Softplus(x *graph.Node) *graph.Node {
	small := graph.Apply(graph.OpExp, graph.Apply(graph.OpNeg, graph.Apply(graph.OpAbs, x)))
	return graph.Add(Relu(x), graph.Apply(graph.OpLog1p, small))
}
