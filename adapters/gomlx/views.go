package gomlx

import (
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/internal/ints"
)

func init() {
	supports(compute.OpTypeIdentity, compute.OpTypeTranspose, compute.OpTypeReverse,
		compute.OpTypeSlice, compute.OpTypeConcatenate, compute.OpTypePad)
}

func (f *function) Identity(x value) (value, error) {
	return f.apply(compute.OpTypeIdentity, likeFirst, func(x []*graph.Node) *graph.Node { return x[0] }, x)
}

func (f *function) Transpose(x value, permutation ...int) (value, error) {
	own(&permutation)
	return f.apply(compute.OpTypeTranspose,
		func(x []shapes.Shape) (shapes.Shape, error) { return shapeinference.Transpose(x[0], permutation) },
		func(x []*graph.Node) *graph.Node { return graph.Transpose(x[0], permutation...) }, x)
}

func (f *function) Reverse(x value, axes ...int) (value, error) {
	own(&axes)
	return f.apply(compute.OpTypeReverse, likeFirst, func(x []*graph.Node) *graph.Node { return graph.Reverse(x[0], axes...) }, x)
}

func (f *function) Slice(x value, starts, limits, steps []int) (value, error) {
	own(&starts, &limits, &steps)
	if len(steps) == 0 {
		steps = slices.Repeat([]int{1}, len(starts))
	}
	declared, _ := f.Shape(x) // apply refuses a bad one
	// GoMLX counts back from the end of a dynamic axis as if its size were DynamicDim.
	within := func(bounds, dims []int) []int {
		bounds = slices.Clone(bounds)
		for a := range min(len(bounds), declared.Rank()) {
			if bounds[a] < 0 && declared.Dimensions[a] == shapes.DynamicDim {
				bounds[a] += dims[a] - shapes.DynamicDim
			}
		}
		return bounds
	}
	return f.apply(compute.OpTypeSlice, func(x []shapes.Shape) (shapes.Shape, error) {
		dims := x[0].Dimensions
		return shapeinference.Slice(x[0], within(starts, dims), within(orWhole(limits, dims), dims), steps)
	}, func(x []*graph.Node) *graph.Node {
		dims := x[0].Shape.Dims
		return graph.Slice(x[0], within(starts, dims), within(orWhole(limits, dims), dims), steps)
	}, x)
}

func (f *function) Concatenate(axis int, operands ...value) (value, error) {
	if y := f.inGroups(axis, operands); y != nil {
		return y, nil
	}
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

// orWhole replaces each dynamic size or limit with the whole of its axis.
func orWhole(sizes, dims []int) []int {
	sizes = slices.Clone(sizes)
	for a := range min(len(sizes), len(dims)) {
		if sizes[a] == shapes.DynamicDim {
			sizes[a] = dims[a]
		}
	}
	return sizes
}

// axesEndingIn returns all the axes below rank in order, but with some moved to the end.
func axesEndingIn(rank int, last ...int) []int { return append(ints.Others(rank, last...), last...) }
