package gomlx

import (
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/layouts"
)

func init() {
	supports(compute.OpTypeGather, compute.OpTypeScatterSum, compute.OpTypeScatterMin, compute.OpTypeScatterMax,
		compute.OpTypeDynamicSlice, compute.OpTypeDynamicUpdateSlice)
}

func (f *function) Gather(operand, indices value, vectorAxis int, offsetAxes, collapsedAxes, startAxes, sizes []int, sorted bool) (value, error) {
	own(&offsetAxes, &collapsedAxes, &startAxes, &sizes)
	infer := func(x []shapes.Shape) (shapes.Shape, error) {
		return shapeinference.Gather(x[0], x[1], vectorAxis, offsetAxes, collapsedAxes, startAxes, orWhole(sizes, x[0].Dimensions), sorted)
	}
	return f.apply(compute.OpTypeGather, infer, concretely(infer, func(x []*graph.Node, shape shapes.Shape) *graph.Node {
		// nn.Gather puts the axes of a slice last, and GoMLX wants them at offsetAxes.
		dims, permutation := make([]int, shape.Rank()), make([]int, shape.Rank())
		for from, to := range axesEndingIn(shape.Rank(), slices.Sorted(slices.Values(offsetAxes))...) {
			dims[from], permutation[to] = shape.Dimensions[to], from
		}
		gathered := nn.Gather(x[0], indexVectors(x[1], vectorAxis), startAxes, orWhole(sizes, x[0].Shape.Dims))
		return graph.Transpose(graph.Reshape(gathered, dims...), permutation...)
	}), operand, indices)
}

// indexVectors returns a row for each of the vectors that lie along an axis.
// The axis after the last stands for vectors of one element.
func indexVectors(indices *graph.Node, axis int) *graph.Node {
	dims := indices.Shape.Dims
	if axis == len(dims) {
		return graph.Reshape(indices, indices.Shape.Size(), 1)
	}
	count := layouts.Product(dims[:axis]) * layouts.Product(dims[axis+1:])
	return graph.Reshape(graph.Transpose(indices, axesEndingIn(len(dims), axis)...), count, dims[axis])
}

func (f *function) ScatterSum(x, indices, updates value, vectorAxis int, windowAxes, insertedAxes, startAxes []int, _, _ bool) (value, error) {
	return f.scatter(compute.OpTypeScatterSum, graph.OpAdd, vectorAxis, windowAxes, insertedAxes, startAxes, x, indices, updates)
}

func (f *function) ScatterMin(x, indices, updates value, vectorAxis int, windowAxes, insertedAxes, startAxes []int, _, _ bool) (value, error) {
	return f.scatter(compute.OpTypeScatterMin, graph.OpMin, vectorAxis, windowAxes, insertedAxes, startAxes, x, indices, updates)
}

func (f *function) ScatterMax(x, indices, updates value, vectorAxis int, windowAxes, insertedAxes, startAxes []int, _, _ bool) (value, error) {
	return f.scatter(compute.OpTypeScatterMax, graph.OpMax, vectorAxis, windowAxes, insertedAxes, startAxes, x, indices, updates)
}

func (f *function) scatter(op compute.OpType, combine graph.Op, vectorAxis int, windowAxes, insertedAxes, startAxes []int, operands ...value) (value, error) {
	own(&windowAxes, &insertedAxes, &startAxes)
	infer := unpackedOnly(func(x []shapes.Shape) (shapes.Shape, error) {
		return shapeinference.Scatter(x[0], x[1], x[2], vectorAxis, windowAxes, insertedAxes, startAxes)
	})
	return f.apply(op, infer, concretely(infer, func(x []*graph.Node, shape shapes.Shape) *graph.Node {
		if graph.Reverse(x[0], insertedAxes...).Err() != nil {
			return graph.Errorf("scatter", x, "the inserted axes, %v, are repeated", insertedAxes)
		}
		starts, sizes := indexVectors(x[1], vectorAxis), slices.Repeat([]int{1}, shape.Rank())
		for i, a := range axesEndingIn(shape.Rank(), insertedAxes...)[:len(windowAxes)] {
			sizes[a] = x[2].Shape.Dims[windowAxes[i]]
		}
		updates := graph.Transpose(x[2], axesEndingIn(x[2].Shape.Rank(), windowAxes...)...)
		updates = graph.Reshape(updates, slices.Concat(starts.Shape.Dims[:1], sizes)...)
		return nn.Scatter(forType(combine, x[0]), x[0], starts, updates, startAxes)
	}), operands...)
}

func (f *function) DynamicSlice(x value, starts []value, sizes []int) (value, error) {
	own(&sizes)
	return f.apply(compute.OpTypeDynamicSlice, func(x []shapes.Shape) (shapes.Shape, error) {
		return shapeinference.DynamicSlice(x[0], orWhole(sizes, x[0].Dimensions))
	}, func(x []*graph.Node) *graph.Node {
		return nn.DynamicSlice(x[0], eachStart(x[1:]), orWhole(sizes, x[0].Shape.Dims))
	}, append([]value{x}, starts...)...)
}

func (f *function) DynamicUpdateSlice(x, update value, starts []value) (value, error) {
	return f.apply(compute.OpTypeDynamicUpdateSlice,
		func(x []shapes.Shape) (shapes.Shape, error) { return shapeinference.DynamicUpdateSlice(x[0], x[1]) },
		func(x []*graph.Node) *graph.Node { return nn.DynamicUpdateSlice(x[0], x[1], eachStart(x[2:])) },
		append([]value{x, update}, starts...)...)
}

// eachStart takes apart the starts of a slice, if they come as one vector.
func eachStart(given []*graph.Node) []*graph.Node {
	if len(given) != 1 || given[0].Shape.Rank() != 1 || given[0].Shape.Size() > layouts.MaxRank {
		return given
	}
	starts := make([]*graph.Node, given[0].Shape.Size())
	for a := range starts {
		starts[a] = graph.SliceAxis(given[0], 0, a, a+1)
	}
	return starts
}
