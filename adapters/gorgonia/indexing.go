package kiln

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// selection is the slices of its first operand that a byIndicesOp or its gradient stands for.
type selection struct {
	outer, length, inner int // the operand's elements before, along and after the axis
	indices              *graph.Node
	windows              graph.Windows
}

func selectionOf(c call, indices *graph.Node) selection {
	axis, dims := field[int](c.op, "axis"), c.args[0].Shape.Dims
	s := selection{outer: layouts.Product(dims[:axis]), length: dims[axis], inner: layouts.Product(dims[axis+1:]), indices: flat(indices)}
	// Gorgonia takes the first slice for an index past the last, and its tests hold it to that.
	inside := graph.Apply(graph.OpLess, s.indices, graph.ScalarLike(s.indices, float64(s.length)))
	s.indices = graph.Select(inside, s.indices, graph.ScalarLike(s.indices, 0))
	s.windows = graph.Windows{Dims: []int{s.length, s.outer, s.inner}, Map: layouts.Strided{Strides: []int{s.inner, s.length * s.inner, 1}}}
	return s
}

func byIndices(c call) *graph.Node {
	s := selectionOf(c, c.args[1])
	c.alarm(graph.Apply(graph.OpLess, s.indices, graph.ScalarLike(s.indices, 0)), fmt.Errorf("kiln: %s: an index is negative", describe(c.node)))
	return graph.Transpose(graph.Gather(c.args[0], s.indices, s.windows), 1, 0, 2)
}

func byIndicesGradient(c call) *graph.Node {
	s := selectionOf(c, c.args[2])
	dy := graph.Transpose(graph.Reshape(c.args[1], s.outer, s.indices.Shape.Size(), s.inner), 1, 0, 2)
	return graph.Scatter(graph.OpAdd, graph.Broadcast(graph.ScalarLike(dy, 0), c.shape.Dims...), s.indices, dy, s.windows)
}

func at(c call) *graph.Node {
	starts := field[[]int](c.op, "coordinates")
	limits := slices.Clone(starts)
	for a := range limits {
		limits[a]++
	}
	return graph.Slice(c.args[0], starts, limits, nil)
}

func diagonal(c call) *graph.Node {
	positions := layouts.NewShape(layouts.Int32, c.shape.Dims...)
	onDiagonal := graph.Apply(graph.OpEqual, c.graph.Iota(positions, 0), c.graph.Iota(positions, 1))
	return graph.Select(onDiagonal, flat(c.args[0]), graph.ScalarLike(c.args[0], 0))
}
