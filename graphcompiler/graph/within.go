package graph

import (
	"errors"
	"slices"

	"github.com/kiln/kiln/layouts"
)

// Within returns x, with a promise about each row along its last axis: the elements
// outside first:end make no difference to a reduction by op, so it may skip them.
// first and end are Int32 of x's dimensions, and the same all along a row. The
// compiler makes these from attention's masks.
func Within(op Op, x, first, end *Node) *Node {
	if bad := Failed(x, first, end); bad != nil {
		return bad
	}
	return x.graph.add("within", Node{Kind: KindWithin, Op: op, Shape: x.Shape, Args: []*Node{x, first, end}})
}

func (n *Node) checkWithin() error {
	bounds := layouts.NewShape(layouts.Int32, n.Shape.Dims...)
	if n.Shape.Rank() == 0 || !slices.EqualFunc(Shapes(n.Args), []layouts.Shape{n.Shape, bounds, bounds}, layouts.Shape.Equal) {
		return errors.New("the bounds are not i32 of the operand's dimensions")
	}
	return n.checkCombiner()
}
