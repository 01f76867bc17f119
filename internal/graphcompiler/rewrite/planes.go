package rewrite

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// planesOf returns how many of a gather's axes, after its first, only repeat the same small patch in each
// of many planes, as when an image with its channels first is resampled. It also returns a plane's size.
func planesOf(n *graph.Node) (axes, plane int) {
	const fewest, vector = 8, 16
	if n.Kind != graph.KindGather || n.Shape.Size() < n.Args[0].Shape.Size() || n.Shape.Size() == 0 {
		return 0, 0
	}
	dims, steps, size := n.Shape.Dims, n.View.Strides, n.Args[0].Shape.Size()
	for plane = size; axes+1 < len(dims) && dims[axes+1]*steps[axes+1] == plane; axes++ {
		plane = steps[axes+1]
	}
	within := layouts.Strided{Offset: n.View.Offset, Strides: slices.Concat(steps[:1], steps[axes+1:])}
	least, greatest := within.Span(append([]int{n.Windows}, dims[axes+1:]...))
	if size < fewest*plane || plane == 1 || least < 0 || greatest >= plane || axes+1 == len(dims) || dims[len(dims)-1] >= vector {
		return 0, 0
	}
	return axes, plane
}

func gathersPlanes(n *graph.Node) bool {
	axes, _ := planesOf(n)
	return axes > 0
}

// planesLast transposes the table of such a gather, which then reads whole vectors.
func planesLast(_ *graph.Graph, n *graph.Node, args []*graph.Node) *graph.Node {
	axes, plane := planesOf(n)
	if axes == 0 {
		return nil
	}
	planes, inner := args[0].Shape.Size()/plane, n.Shape.Dims[axes+1:]
	windows := graph.Windows{Dims: slices.Concat([]int{n.Windows}, inner, []int{planes}), Map: layouts.Strided{Offset: n.View.Offset * planes}}
	for _, step := range slices.Concat(n.View.Strides[:1], n.View.Strides[axes+1:]) {
		windows.Map.Strides = append(windows.Map.Strides, step*planes)
	}
	windows.Map.Strides = append(windows.Map.Strides, 1)
	gathered := graph.Gather(graph.Transpose(reshape(args[0], planes, plane), 1, 0), args[1], windows)
	return graph.Reshape(graph.Transpose(graph.Reshape(gathered, n.Shape.Dims[0], layouts.Product(inner), planes), 0, 2, 1), n.Shape.Dims...)
}
