package rewrite

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/idioms"
	"github.com/kiln/kiln/internal/ints"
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
		return graph.Reshape(runningProducts(idioms.Around(x, n.Axes[0])), dims...)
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
	updates := args[2].Shape.Dims
	windows := graph.Windows{Dims: ints.With(updates, 0, n.Windows), Map: n.View}
	return idioms.Repeat(updates[0], args, func(at *graph.Node, p []*graph.Node) []*graph.Node {
		x, number := p[0], graph.TakeRows(p[1], at)
		window := graph.Mul(graph.Gather(x, number, windows), graph.TakeRows(p[2], at))
		return []*graph.Node{graph.Scatter(graph.OpCopy, x, number, window, windows)}
	})[0]
}
