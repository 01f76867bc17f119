package gomlx

import (
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
)

func init() {
	supports(compute.OpTypeIdentity, compute.OpTypeTranspose, compute.OpTypeReverse,
		compute.OpTypeSlice, compute.OpTypeConcatenate, compute.OpTypePad, compute.OpTypeGather)
}

func (f *function) Identity(x value) (value, error) {
	return f.apply(compute.OpTypeIdentity, like(0), func(x []*graph.Node) *graph.Node { return x[0] }, x)
}

func (f *function) Transpose(x value, permutation ...int) (value, error) {
	own(&permutation)
	return f.apply(compute.OpTypeTranspose,
		func(x []shapes.Shape) (shapes.Shape, error) { return shapeinference.Transpose(x[0], permutation) },
		func(x []*graph.Node) *graph.Node { return graph.Transpose(x[0], permutation...) }, x)
}

func (f *function) Reverse(x value, axes ...int) (value, error) {
	own(&axes)
	return f.apply(compute.OpTypeReverse, like(0), func(x []*graph.Node) *graph.Node { return graph.Reverse(x[0], axes...) }, x)
}

func (f *function) Slice(x value, starts, limits, steps []int) (value, error) {
	own(&starts, &limits, &steps)
	return f.apply(compute.OpTypeSlice, func(x []shapes.Shape) (shapes.Shape, error) {
		return shapeinference.Slice(x[0], starts, limits, steps)
	}, func(x []*graph.Node) *graph.Node {
		ends := slices.Clone(limits)
		for a, limit := range limits {
			if limit == shapes.DynamicDim { // stands for the end of the axis
				ends[a] = x[0].Shape.Dims[a]
			}
		}
		return graph.Slice(x[0], starts, ends, steps)
	}, x)
}

func (f *function) Concatenate(axis int, operands ...value) (value, error) {
	return f.apply(compute.OpTypeConcatenate,
		func(x []shapes.Shape) (shapes.Shape, error) { return shapeinference.Concatenate(x, axis) },
		func(x []*graph.Node) *graph.Node { return graph.Concat(axis, x...) }, operands...)
}

func (f *function) Pad(x, fill value, axes ...compute.PadAxis) (value, error) {
	own(&axes)
	return f.apply(compute.OpTypePad,
		func(x []shapes.Shape) (shapes.Shape, error) { return shapeinference.Pad(x[0], axes...) },
		func(x []*graph.Node) *graph.Node { return pad(x[0], x[1], axes) }, x, fill)
}

func pad(x, fill *graph.Node, axes []compute.PadAxis) *graph.Node {
	for a, amounts := range axes {
		x = nn.Pad(x, fill, a, amounts.Start, amounts.End, amounts.Interior)
	}
	return x
}

func (f *function) Gather(operand, indices value, vectorAxis int, offsetAxes, collapsedAxes, startAxes, sizes []int, sorted bool) (value, error) {
	own(&offsetAxes, &collapsedAxes, &startAxes, &sizes)
	infer := func(x []shapes.Shape) (shapes.Shape, error) {
		return shapeinference.Gather(x[0], x[1], vectorAxis, offsetAxes, collapsedAxes, startAxes, sizes, sorted)
	}
	return f.apply(compute.OpTypeGather, infer, func(operands []*graph.Node) *graph.Node {
		x, starts := operands[0], operands[1]
		shape, err := infer([]shapes.Shape{hostShape(x.Shape), hostShape(starts.Shape)})
		if err != nil {
			return graph.Errorf("gather", operands, "%w", err)
		}
		if vectorAxis == starts.Shape.Rank() {
			starts = graph.Reshape(starts, slices.Concat(starts.Shape.Dims, []int{1})...)
		} else {
			starts = graph.Transpose(starts, axesEndingIn(starts.Shape.Rank(), vectorAxis)...)
		}
		// nn.Gather puts the axes of a slice last, and GoMLX wants them at offsetAxes.
		dims, permutation := make([]int, shape.Rank()), make([]int, shape.Rank())
		for from, to := range axesEndingIn(shape.Rank(), slices.Sorted(slices.Values(offsetAxes))...) {
			dims[from], permutation[to] = shape.Dimensions[to], from
		}
		return graph.Transpose(graph.Reshape(nn.Gather(x, starts, startAxes, sizes), dims...), permutation...)
	}, operand, indices)
}

// axesEndingIn returns all the axes below rank in order, but with some moved to the end.
func axesEndingIn(rank int, last ...int) []int {
	var axes []int
	for a := range rank {
		if !slices.Contains(last, a) {
			axes = append(axes, a)
		}
	}
	return append(axes, last...)
}
