package graph

import (
	"cmp"
	"errors"
	"slices"

	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// ReduceSegments folds runs of x's slices along its first axis, by an op that
// Reduce takes. Slice i of the result covers those from offsets[i] up to
// offsets[i+1]. offsets is a vector of Int32 or Int64.
//
// An offset out of range takes the nearest end of x, and a segment that ends
// before it starts is empty. A complex segment can only be summed.
func ReduceSegments(op Op, x, offsets *Node) *Node {
	name, args := "segments "+op.String(), []*Node{offsets, x}
	if bad := Failed(args...); bad != nil {
		return bad
	}
	if x.Shape.Rank() == 0 || offsets.Shape.Size() == 0 {
		return Errorf(name, args, "there must be an axis to cut up, and at least one offset")
	}
	if t := x.Shape.DType; t != t.Wide() && (op == OpMax || op == OpMin) { // an empty segment must not give the wide type's limit
		return Convert(Apply(op, ReduceSegments(op, Convert(x, t.Wide()), offsets), Convert(Neutral(op, x), t.Wide())), t)
	}
	shape := layouts.Shape{DType: x.Shape.DType, Dims: ints.With(x.Shape.Dims, 0, offsets.Shape.Size()-1)}
	return x.graph.add(name, Node{Kind: KindSegments, Op: op, Shape: shape, Args: args})
}

func (n *Node) checkSegments() error {
	offsets, x := n.Args[0].Shape, n.Args[1].Shape
	switch {
	case offsets.Rank() != 1 || offsets.DType != layouts.Int32 && offsets.DType != layouts.Int64:
		return errors.New("the offsets are not a vector of i32 or i64")
	case x.Rank() == 0 || x.DType != n.Shape.DType || !slices.Equal(n.Shape.Dims, ints.With(x.Dims, 0, offsets.Dims[0]-1)):
		return errors.New("the result is not a slice of the operand for each segment")
	}
	return cmp.Or(n.checkCombiner(), require(n.Op == OpAdd || !x.DType.Is(layouts.Complex), "complex segments can only be summed"))
}
