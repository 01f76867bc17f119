package nn

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// Sparsemax returns the probabilities along an axis that lie nearest to x. They
// are max(x − τ, 0), for the threshold τ that makes them sum to 1.
func Sparsemax(x *graph.Node, axis int) *graph.Node {
	x = belowMax(x, axis)
	if bad := checkClass("sparsemax", x, layouts.Float); bad != nil {
		return bad
	}
	// Newton's method climbs to τ from −1. Each step but the last drops an element
	// from those above it, and in practice there are a handful.
	start := graph.Broadcast(graph.ScalarLike(x, -1), ints.With(x.Shape.Dims, axis, 1)...)
	state := []*graph.Node{x.Graph().Scalar(layouts.Bool, 1), start, x}
	climbing := graph.NewFunction(state, func(state []*graph.Node) []*graph.Node { return state[:1] })
	step := graph.NewFunction(state, func(state []*graph.Node) []*graph.Node {
		threshold, x := state[1], state[2]
		sum, count := sumAndCount(x, graph.Apply(graph.OpLess, threshold, x), axis)
		next := graph.Div(plus(sum, -1), count)
		rose := graph.Apply(graph.OpLess, threshold, next)
		return []*graph.Node{graph.Reduce(graph.OpOr, rose, ints.Below(x.Shape.Rank())...), graph.Select(rose, next, threshold)}
	})
	return Relu(graph.Sub(x, graph.While(climbing, step, state...)[1]))
}

// SparsemaxGradient returns the gradient for the operand of Sparsemax, given its
// result y and the gradient dy for that.
func SparsemaxGradient(y, dy *graph.Node, axis int) *graph.Node {
	support := graph.Apply(graph.OpNotEqual, y, graph.ScalarLike(y, 0))
	return orZero(support, graph.Sub(dy, graph.Div(sumAndCount(dy, support, axis))))
}

func sumAndCount(x, chosen *graph.Node, axis int) (sum, count *graph.Node) {
	return graph.ReduceKeep(graph.OpAdd, orZero(chosen, x), axis), graph.ReduceKeep(graph.OpAdd, ConvertLike(chosen, x), axis)
}
