package graph

import (
	"math"
	"slices"

	"github.com/kiln/kiln/layouts"
)

// neutral holds, for each op that can reduce, the value that it starts from.
var neutral = map[Op]float64{OpAdd: 0, OpMul: 1, OpMax: math.Inf(-1), OpMin: math.Inf(1), OpAnd: 1, OpOr: 0, OpXor: 0}

// Neutral returns the result of reducing no elements with op. DType.Bits turns
// it into an element.
func (op Op) Neutral() float64 { return neutral[op] }

// Reduce folds axes away with OpAdd, OpMul, OpMax or OpMin, or, for Bool, with
// OpAnd, OpOr or OpXor. With no axes it returns x.
func Reduce(op Op, x *Node, axes ...int) *Node {
	name := "reduce " + op.String()
	if bad := checkAxes(name, x, axes...); bad != nil {
		return bad
	}
	if len(axes) == 0 {
		return x
	}
	shape := layouts.Shape{DType: x.Shape.DType, Dims: pick(x.Shape.Dims, otherAxes(axes, x.Shape.Rank()))}
	return x.graph.add(name, Node{Kind: KindReduce, Op: op, Shape: shape, Args: []*Node{x}, Axes: slices.Sorted(slices.Values(axes))})
}

// ReduceKeep is Reduce that leaves the axes in place with size 1, so that the
// result broadcasts against x.
func ReduceKeep(op Op, x *Node, axes ...int) *Node {
	reduced := Reduce(op, x, axes...)
	if reduced.err != nil {
		return reduced
	}
	dims := slices.Clone(x.Shape.Dims)
	for _, a := range axes {
		dims[a] = 1
	}
	return Reshape(reduced, dims...)
}
