package gomlx

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
)

func init() {
	supports(compute.OpTypeReduceWindow, compute.OpTypeSelectAndScatterMax, compute.OpTypeSelectAndScatterMin, compute.OpTypeConvGeneral)
}

// windowing is how GoMLX describes a window: each list is empty, or has an entry for each axis.
type windowing struct {
	sizes, strides, inputDilations, dilations []int
	paddings                                  [][2]int
}

// newWindowing copies the lists. An empty one becomes nil, as package shapeinference needs.
func newWindowing(sizes, strides, inputDilations, dilations []int, paddings [][2]int) windowing {
	return windowing{append([]int(nil), sizes...), append([]int(nil), strides...),
		append([]int(nil), inputDilations...), append([]int(nil), dilations...), append([][2]int(nil), paddings...)}
}

// windows returns a window for each axis. Without strides, they do not overlap.
func (w windowing) windows(rank int) []nn.Window {
	windows := make([]nn.Window, rank)
	for a := range windows {
		size, padding := cmp.Or(entry(w.sizes, a), 1), entry(w.paddings, a)
		windows[a] = nn.Window{Size: size, Stride: cmp.Or(entry(w.strides, a), size), Before: padding[0], After: padding[1],
			Dilation: entry(w.dilations, a), InputDilation: entry(w.inputDilations, a)}
	}
	return windows
}

func entry[T any](list []T, axis int) (zero T) {
	if axis < len(list) {
		return list[axis]
	}
	return zero
}

var windowReductions = map[compute.ReduceOpType]graph.Op{
	compute.ReduceOpSum: graph.OpAdd, compute.ReduceOpProduct: graph.OpMul, compute.ReduceOpMax: graph.OpMax, compute.ReduceOpMin: graph.OpMin,
}

func (f *function) ReduceWindow(x value, reduction compute.ReduceOpType, sizes, strides, inputDilations, dilations []int, paddings [][2]int) (value, error) {
	w := newWindowing(sizes, strides, inputDilations, dilations, paddings)
	return f.apply(compute.OpTypeReduceWindow, unpackedOnly(func(x []shapes.Shape) (shapes.Shape, error) {
		if windowReductions[reduction] == 0 {
			return x[0], fmt.Errorf("there is no reduction %v", reduction)
		}
		return shapeinference.ReduceWindow(x[0], w.sizes, w.strides, w.inputDilations, w.dilations, w.paddings)
	}), func(x []*graph.Node) *graph.Node {
		return nn.ReduceWindow(forType(windowReductions[reduction], x[0]), x[0], w.windows(x[0].Shape.Rank()))
	}, x)
}

func (f *function) SelectAndScatterMax(x, source value, sizes, strides []int, paddings [][2]int) (value, error) {
	return f.selectAndScatter(compute.OpTypeSelectAndScatterMax, graph.OpMax, newWindowing(sizes, strides, nil, nil, paddings), x, source)
}

func (f *function) SelectAndScatterMin(x, source value, sizes, strides []int, paddings [][2]int) (value, error) {
	return f.selectAndScatter(compute.OpTypeSelectAndScatterMin, graph.OpMin, newWindowing(sizes, strides, nil, nil, paddings), x, source)
}

func (f *function) selectAndScatter(op compute.OpType, extreme graph.Op, w windowing, x, source value) (value, error) {
	return f.apply(op, unpackedOnly(func(x []shapes.Shape) (shapes.Shape, error) {
		return shapeinference.SelectAndScatter(x[0], x[1], w.sizes, w.strides, w.paddings)
	}), func(x []*graph.Node) *graph.Node {
		return nn.SelectAndScatter(extreme, x[0], x[1], w.windows(x[0].Shape.Rank()))
	}, x, source)
}

func (f *function) ConvGeneral(x, kernel value, axes compute.ConvolveAxesConfig, strides []int, paddings [][2]int,
	inputDilations, dilations []int, channelGroups, batchGroups int) (value, error) {
	axes = axes.Clone()
	w := newWindowing(nil, strides, inputDilations, dilations, paddings)
	c := nn.Convolution{
		Input:   slices.Concat([]int{axes.InputBatch, axes.InputChannels}, axes.InputSpatial),
		Kernel:  slices.Concat([]int{axes.KernelOutputChannels, axes.KernelInputChannels}, axes.KernelSpatial),
		Output:  slices.Concat([]int{axes.OutputBatch, axes.OutputChannels}, axes.OutputSpatial),
		Windows: w.windows(len(axes.InputSpatial)), ChannelGroups: max(channelGroups, 1), BatchGroups: max(batchGroups, 1),
	}
	infer := func(x []shapes.Shape) (shapes.Shape, error) {
		return shapeinference.ConvGeneral(x[0], x[1], axes, w.strides, w.paddings, w.inputDilations, w.dilations, c.ChannelGroups, c.BatchGroups)
	}
	result, err := f.apply(compute.OpTypeConvGeneral, infer, concretely(infer, func(x []*graph.Node, shape shapes.Shape) *graph.Node {
		y := nn.Convolve(x[0], x[1], c)
		if y.Err() == nil && shape.Size() == 0 { // GoMLX does not pad an empty axis
			return graph.Broadcast(graph.ScalarLike(y, 0), shape.Dimensions...)
		}
		return y
	}), x, kernel)
	if err == nil && c.ChannelGroups*c.BatchGroups == 1 {
		result.(*tensor).step.convolves = &convolution{axes, w}
	}
	return result, err
}
