package gomlx

import (
	"fmt"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
)

func (f *function) Identity(x value) (value, error) {
	return f.result(compute.OpTypeIdentity, f.node(x))
}

// OptimizationBarrier passes its operands through. They keep their values, but
// the compiler may still fuse across it.
func (f *function) OptimizationBarrier(operands ...value) ([]value, error) {
	if err := f.check(compute.OpTypeOptimizationBarrier, f.nodes(operands)...); err != nil {
		return nil, err
	}
	return slices.Clone(operands), nil
}

// SchedulingBarrier passes its operand through: no op has an effect whose order could be seen.
func (f *function) SchedulingBarrier(operand value, dependencies ...value) (value, error) {
	if err := f.check(compute.OpTypeSchedulingBarrier, f.nodes(dependencies)...); err != nil {
		return nil, err
	}
	return f.result(compute.OpTypeSchedulingBarrier, f.node(operand))
}

func (f *function) Iota(shape shapes.Shape, axis int) (value, error) {
	layout, err := kilnShape(shape)
	if err != nil {
		return nil, failed(compute.OpTypeIota, err)
	}
	return f.result(compute.OpTypeIota, f.graph.Iota(layout, axis))
}

func (f *function) Reshape(x value, dims ...int) (value, error) {
	return f.result(compute.OpTypeReshape, graph.Reshape(f.node(x), dims...))
}

func (f *function) Transpose(x value, permutation ...int) (value, error) {
	return f.result(compute.OpTypeTranspose, graph.Transpose(f.node(x), permutation...))
}

func (f *function) BroadcastInDim(x value, shape shapes.Shape, axes []int) (value, error) {
	return f.result(compute.OpTypeBroadcastInDim, graph.BroadcastInDim(f.node(x), shape.Dimensions, axes...))
}

func (f *function) Reverse(x value, axes ...int) (value, error) {
	return f.result(compute.OpTypeReverse, graph.Reverse(f.node(x), axes...))
}

func (f *function) Slice(operand value, starts, limits, steps []int) (value, error) {
	x := f.node(operand)
	limits = slices.Clone(limits)
	for a := range min(len(limits), x.Shape.Rank()) {
		if limits[a] == shapes.DynamicDim { // stands for the end of the axis
			limits[a] = x.Shape.Dims[a]
		}
	}
	return f.result(compute.OpTypeSlice, graph.Slice(x, starts, limits, steps))
}

func (f *function) Concatenate(axis int, operands ...value) (value, error) {
	return f.result(compute.OpTypeConcatenate, graph.Concat(axis, f.nodes(operands)...))
}

func (f *function) Pad(operand, fill value, axes ...compute.PadAxis) (value, error) {
	x := f.node(operand)
	for a, pad := range axes {
		x = nn.Pad(x, f.node(fill), a, pad.Start, pad.End, pad.Interior)
	}
	return f.result(compute.OpTypePad, x)
}

func (f *function) Gather(operand, indices value, vectorAxis int, offsetAxes, collapsedAxes, startAxes, sizes []int, sorted bool) (value, error) {
	const op = compute.OpTypeGather
	x, starts := f.node(operand), f.node(indices)
	if err := f.check(op, x, starts); err != nil {
		return nil, err
	}
	shape, err := shapeinference.Gather(hostShape(x.Shape), hostShape(starts.Shape), vectorAxis, offsetAxes, collapsedAxes, startAxes, sizes, sorted)
	if err != nil {
		return nil, failed(op, fmt.Errorf("from %v at %v: %w", x.Shape, starts.Shape, err))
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
	return f.result(op, graph.Transpose(graph.Reshape(nn.Gather(x, starts, startAxes, sizes), dims...), permutation...))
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
