package gomlx

import (
	"reflect"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/idioms"
	"github.com/kiln/kiln/layouts"
)

// GoMLX makes the gradients of a grouped convolution with two convolutions for each
// group, which for a depthwise one means each channel. This file joins them again.

// narrowGroup is the most filters that leave a convolution of their own short of work.
const narrowGroup = 8

// convolution is the settings of a ConvGeneral that has no groups.
type convolution struct {
	axes compute.ConvolveAxesConfig
	windowing
}

// inGroups returns the concatenation of convolutions of one tensor's slices as one convolution, or nil if it is none such.
func (f *function) inGroups(axis int, parts []value) value {
	results, err := f.tensors(parts)
	if err != nil || len(results) < 2 || slices.ContainsFunc(results, func(t *tensor) bool { return t == nil || t.step == nil || t.step.convolves == nil }) {
		return nil
	}
	first := results[0].step
	c, whole := first.convolves, slicedFrom(first.operands[0])
	if whole == nil || axis != c.axes.OutputChannels || results[0].shape.Dimensions[axis] > narrowGroup {
		return nil
	}
	var images, kernels []value
	for _, t := range results {
		x, kernel := t.step.operands[0], t.step.operands[1]
		if slicedFrom(x) != whole || !reflect.DeepEqual(t.step.convolves, c) || !x.shape.Equal(first.operands[0].shape) || !kernel.shape.Equal(first.operands[1].shape) {
			return nil
		}
		images, kernels = append(images, x), append(kernels, kernel)
	}
	along, channelGroups, batchGroups := c.axes.InputChannels, len(parts), 1
	if batch := c.axes.InputBatch; first.operands[0].shape.Dimensions[batch] != whole.shape.Dimensions[batch] {
		along, channelGroups, batchGroups = batch, 1, len(parts)
	}
	x, _ := f.rejoin(along, images) // ConvGeneral refuses what has failed
	kernel, _ := f.rejoin(c.axes.KernelOutputChannels, kernels)
	y, _ := f.ConvGeneral(x, kernel, c.axes, c.strides, c.paddings, c.inputDilations, c.dilations, channelGroups, batchGroups)
	return y
}

func slicedFrom(t *tensor) *tensor {
	if t.step == nil || t.step.call != compute.OpTypeSlice {
		return nil
	}
	return t.step.operands[0]
}

// rejoin concatenates parts of one shape, as a view if they lie evenly spaced in one tensor.
func (f *function) rejoin(axis int, parts []value) (value, error) {
	infer := func(x []shapes.Shape) (shapes.Shape, error) { return shapeinference.Concatenate(x, axis) }
	return f.apply(compute.OpTypeConcatenate, infer, func(x []*graph.Node) *graph.Node {
		joined, dims := graph.Concat(axis, x...), x[0].Shape.Dims
		underViews := func(part *graph.Node) (*graph.Node, layouts.Strided) {
			return idioms.UnderViews(part, part.Shape.Dims, layouts.RowMajor(part.Shape.Dims))
		}
		source, first := underViews(x[0])
		_, second := underViews(x[1])
		step := second.Offset - first.Offset
		for i, part := range x {
			if from, at := underViews(part); joined.Err() != nil || joined.Shape.Size() == 0 || from != source || !slices.Equal(part.Shape.Dims, dims) ||
				!at.Same(layouts.Strided{Offset: first.Offset + i*step, Strides: first.Strides}, dims) {
				return joined
			}
		}
		first.Strides = slices.Insert(slices.Clone(first.Strides), axis, step)
		apart := slices.Insert(slices.Clone(dims), axis, len(x))
		if at, _, ok := layouts.RowMajor(joined.Shape.Dims).Through(joined.Shape.Dims, apart, first); ok {
			return graph.View(source, joined.Shape.Dims, at)
		}
		return graph.Reshape(graph.View(source, apart, first), joined.Shape.Dims...)
	}, parts...)
}
