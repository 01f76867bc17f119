package nn

import (
	"math"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// IsInf reports which elements of a float tensor are infinite.
func IsInf(x *graph.Node) *graph.Node {
	return graph.Apply(graph.OpEqual, graph.Apply(graph.OpAbs, x), graph.ScalarLike(x, math.Inf(1)))
}

// SignBit reports which elements are negative, counting −0.
func SignBit(x *graph.Node) *graph.Node {
	bits := bitsAs(layouts.Signed, x)
	return graph.Apply(graph.OpLess, bits, graph.ScalarLike(bits, 0))
}
