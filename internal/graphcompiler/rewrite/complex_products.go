package rewrite

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// expandProducts turns complex reductions, scans and scatters that multiply into
// elementwise products, as a loop's combiner cannot mix two values.
func expandProducts(_ *graph.Graph, n *graph.Node, args []*graph.Node) *graph.Node {
	if n.Op != graph.OpMul || !isComplex(n.Shape) {
		return nil
	}
	switch x, dims := args[0], args[0].Shape.Dims; n.Kind {
	case graph.KindReduce:
		for _, axis := range slices.Backward(n.Axes) {
			x = graph.Reshape(x, layouts.Product(dims[:axis]), dims[axis], x.Shape.Size()/layouts.Product(dims[:axis+1]))
			for x.Shape.Dims[1] > 1 {
				x = graph.Concat(1, neighbourProducts(x), graph.SliceAxis(x, 1, x.Shape.Dims[1]&^1, x.Shape.Dims[1]))
			}
		}
		return graph.Reshape(x, n.Shape.Dims...)
	case graph.KindScan:
		axis := n.Axes[0]
		return graph.Reshape(runningProducts(graph.Reshape(x, layouts.Product(dims[:axis]), dims[axis], layouts.Product(dims[axis+1:]))), dims...)
	case graph.KindScatter:
		return scatterProducts(n, args)
	}
	return nil
}

// everyOther takes so many elements along the middle of three axes.
func everyOther(x *graph.Node, first, count int) *graph.Node {
	outer, length, inner := x.Shape.Dims[0], x.Shape.Dims[1], x.Shape.Dims[2]
	return graph.View(x, []int{outer, count, inner}, layouts.Strided{Offset: first * inner, Strides: []int{length * inner, 2 * inner, 1}})
}

func neighbourProducts(x *graph.Node) *graph.Node {
	half := x.Shape.Dims[1] / 2
	return graph.Mul(everyOther(x, 0, half), everyOther(x, 1, half))
}

// runningProducts scans the middle of three axes. The odd places are a scan of
// half the length, and each even place is one step on from an odd one.
func runningProducts(x *graph.Node) *graph.Node {
	outer, length, inner := x.Shape.Dims[0], x.Shape.Dims[1], x.Shape.Dims[2]
	if length == 1 {
		return x
	}
	odd, steps := runningProducts(neighbourProducts(x)), (length-1)/2
	before := graph.SliceAxis(odd, 1, 0, steps)
	middle := graph.Reshape(graph.Concat(2, before, graph.Mul(before, everyOther(x, 2, steps))), outer, 2*steps, inner)
	return graph.Concat(1, graph.SliceAxis(x, 1, 0, 1), middle, graph.SliceAxis(odd, 1, steps, length/2))
}

// scatterProducts takes the updates one at a time, as their windows may meet.
func scatterProducts(n *graph.Node, args []*graph.Node) *graph.Node {
	g, updates := args[0].Graph(), args[2].Shape.Dims
	windows := graph.Windows{Dims: slices.Concat([]int{n.Windows}, updates[1:]), Map: n.View}
	state := slices.Concat([]*graph.Node{g.Scalar(layouts.Int64, 0)}, args)
	more := graph.NewFunction(state, func(p []*graph.Node) []*graph.Node {
		return []*graph.Node{graph.Apply(graph.OpLess, p[0], graph.ScalarLike(p[0], float64(updates[0])))}
	})
	step := graph.NewFunction(state, func(p []*graph.Node) []*graph.Node {
		at, x := graph.Reshape(p[0], 1), p[1]
		number := graph.TakeRows(p[2], at)
		window := graph.Mul(graph.Gather(x, number, windows), graph.TakeRows(p[3], at))
		return []*graph.Node{graph.Add(p[0], graph.ScalarLike(p[0], 1)), graph.Scatter(graph.OpCopy, x, number, window, windows)}
	})
	return graph.While(more, step, state...)[1]
}
