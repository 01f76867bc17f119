package nn

import (
	"math"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// Mean averages x over the axes. With no axes it returns x's values.
func Mean(x *graph.Node, axes ...int) *graph.Node {
	return average(graph.Reduce(graph.OpAdd, x, axes...), x, axes)
}

// meanKeep is Mean that leaves the axes in place with size 1.
func meanKeep(x *graph.Node, axes []int) *graph.Node {
	return average(graph.ReduceKeep(graph.OpAdd, x, axes...), x, axes)
}

func average(sum, x *graph.Node, axes []int) *graph.Node {
	if bad := graph.Failed(sum); bad != nil {
		return bad
	}
	count := 1
	for _, a := range axes {
		count *= x.Shape.Dims[a]
	}
	return graph.Div(sum, graph.ScalarLike(sum, float64(count)))
}

// Softmax returns exp(x), scaled to sum to 1 along an axis. Large values do not overflow.
func Softmax(x *graph.Node, axis int) *graph.Node {
	exp := graph.Apply(graph.OpExp, belowMax(x, axis))
	return graph.Div(exp, graph.ReduceKeep(graph.OpAdd, exp, axis))
}

// LogSoftmax returns the logarithm of Softmax, which stays finite where that underflows.
func LogSoftmax(x *graph.Node, axis int) *graph.Node {
	shifted := belowMax(x, axis)
	sum := graph.ReduceKeep(graph.OpAdd, graph.Apply(graph.OpExp, shifted), axis)
	return graph.Sub(shifted, graph.Apply(graph.OpLog, sum))
}

func belowMax(x *graph.Node, axis int) *graph.Node {
	return graph.Sub(x, graph.ReduceKeep(graph.OpMax, x, axis))
}

// ArgMax returns, as Int32, the position of the first greatest element along an
// axis, or of the first NaN if there is one.
func ArgMax(x *graph.Node, axis int) *graph.Node { return firstExtreme("argmax", graph.OpMax, x, axis) }

// ArgMin is ArgMax for the least element.
func ArgMin(x *graph.Node, axis int) *graph.Node { return firstExtreme("argmin", graph.OpMin, x, axis) }

func firstExtreme(name string, op graph.Op, x *graph.Node, axis int) *graph.Node {
	extreme := graph.ReduceKeep(op, x, axis)
	if bad := graph.Failed(extreme); bad != nil {
		return bad
	}
	size := x.Shape.Dims[axis]
	if size == 0 || size > math.MaxInt32 {
		return graph.Errorf(name, []*graph.Node{x}, "axis %d needs from 1 to %d elements", axis, math.MaxInt32)
	}
	found := graph.Apply(graph.OpEqual, x, extreme)
	if x.Shape.DType.Is(layouts.Float) { // with a NaN, the extreme is NaN and equals nothing
		found = graph.Apply(graph.OpOr, found, IsNaN(x))
	}
	positions := x.Graph().Iota(layouts.NewShape(layouts.Int32, x.Shape.Dims...), axis)
	return graph.Reduce(graph.OpMin, graph.Select(found, positions, graph.ScalarLike(positions, float64(size))), axis)
}
