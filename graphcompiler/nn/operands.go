package nn

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
)

// Widen converts x to the type in which its arithmetic is done. A composite's
// constants have its operand's type, so this keeps them from being rounded to 16 bits.
func Widen(x *graph.Node) *graph.Node {
	if bad := graph.Failed(x); bad != nil {
		return bad
	}
	return graph.Convert(x, x.Shape.DType.Wide())
}

// ConvertLike converts x to the element type of like.
func ConvertLike(x, like *graph.Node) *graph.Node {
	if bad := graph.Failed(like); bad != nil {
		return bad
	}
	return graph.Convert(x, like.Shape.DType)
}

// present returns the optional operands that are not nil.
func present(optional ...*graph.Node) []*graph.Node {
	return slices.DeleteFunc(slices.Clone(optional), func(n *graph.Node) bool { return n == nil })
}

// checkDims returns a failed node unless x is sound and has these dimensions.
func checkDims(op string, x *graph.Node, dims ...int) *graph.Node {
	if bad := graph.Failed(x); bad != nil {
		return bad
	}
	if !slices.Equal(x.Shape.Dims, dims) {
		return graph.Errorf(op, []*graph.Node{x}, "its dimensions should be %v", dims)
	}
	return nil
}

// fills reports whether x broadcasts to dims, with which its last axes line up.
func fills(x *graph.Node, dims ...int) bool { return graph.Broadcast(x, dims...).Err() == nil }
