package graph

import (
	"math"
	"slices"

	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// neutral holds, for each op that can reduce, the value that it starts from.
var neutral = map[Op]float64{OpAdd: 0, OpMul: 1, OpMax: math.Inf(-1), OpMin: math.Inf(1), OpAnd: 1, OpOr: 0, OpXor: 0}

// Neutral returns the bits of the result of reducing no elements of type t with op.
func (op Op) Neutral(t layouts.DType) uint64 {
	if op == OpAnd && t != layouts.Bool {
		return math.MaxUint64 >> (64 - 8*t.Size())
	}
	return t.Bits(max(min(neutral[op], t.Greatest()), -t.Greatest()))
}

// Neutral returns the scalar, of like's graph and element type, from which op starts to reduce.
func Neutral(op Op, like *Node) *Node {
	if bad := Failed(like); bad != nil {
		return bad
	}
	return like.graph.ScalarBits(like.Shape.DType, op.Neutral(like.Shape.DType))
}

// Scan returns the running totals along an axis, by an op that Reduce takes.
// Each includes its own element.
func Scan(op Op, x *Node, axis int) *Node {
	name := "scan " + op.String()
	if bad := checkAxes(name, x, axis); bad != nil {
		return bad
	}
	return x.graph.add(name, Node{Kind: KindScan, Op: op, Shape: x.Shape, Args: []*Node{x}, Axes: []int{axis}})
}

// Reduce folds axes away with OpAdd, OpMul, OpMax, OpMin, OpAnd, OpOr or OpXor.
// With no axes it returns x.
func Reduce(op Op, x *Node, axes ...int) *Node {
	name := "reduce " + op.String()
	if bad := checkAxes(name, x, axes...); bad != nil {
		return bad
	}
	if len(axes) == 0 {
		return x
	}
	shape := layouts.Shape{DType: x.Shape.DType, Dims: ints.Pick(x.Shape.Dims, ints.Others(x.Shape.Rank(), axes...))}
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
