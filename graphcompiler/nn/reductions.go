package nn

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/idioms"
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
	wide := Widen(sum) // a narrow type may not hold the count
	return graph.Convert(graph.Div(wide, graph.ScalarLike(wide, float64(count))), sum.Shape.DType)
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

// ArgMax returns the position of the first greatest element along an axis, or of
// the first NaN if there is one. It is an Int32, unless the axis is too long for that.
func ArgMax(x *graph.Node, axis int) *graph.Node { return firstExtreme("argmax", graph.OpMax, x, axis) }

// ArgMin is ArgMax for the least element.
func ArgMin(x *graph.Node, axis int) *graph.Node { return firstExtreme("argmin", graph.OpMin, x, axis) }

func firstExtreme(name string, op graph.Op, x *graph.Node, axis int) *graph.Node {
	extreme := graph.ReduceKeep(op, x, axis)
	if bad := graph.Failed(extreme); bad != nil {
		return bad
	}
	size := x.Shape.Dims[axis]
	if size == 0 {
		return graph.Errorf(name, []*graph.Node{x}, "axis %d needs at least one element", axis)
	}
	positions := x.Graph().Iota(layouts.NewShape(idioms.IndexType(size), x.Shape.Dims...), axis)
	return graph.Reduce(graph.OpMin, graph.Select(attains(x, extreme), positions, graph.ScalarLike(positions, float64(size))), axis)
}

// attains reports which elements are their extreme. With a NaN, that is NaN and equals nothing.
func attains(x, extreme *graph.Node) *graph.Node {
	found := graph.Apply(graph.OpEqual, x, extreme)
	if holds(x, layouts.Float) {
		return graph.Apply(graph.OpOr, found, IsNaN(x))
	}
	return found
}

// Cumulative is graph.Scan, whose totals may leave out their own element, or run
// from the end of the axis.
func Cumulative(op graph.Op, x *graph.Node, axis int, exclusive, reverse bool) *graph.Node {
	if reverse {
		return graph.Reverse(Cumulative(op, graph.Reverse(x, axis), axis, exclusive, false), axis)
	}
	totals := graph.Scan(op, x, axis)
	if !exclusive || totals.Err() != nil || x.Shape.Size() == 0 {
		return totals
	}
	return graph.Pad(graph.Scan(op, graph.SliceAxis(x, axis, 0, x.Shape.Dims[axis]-1), axis), graph.Neutral(op, x), axis, 1, 0)
}
