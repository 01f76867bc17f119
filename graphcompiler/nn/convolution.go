package nn

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// Convolution says how Convolve slides a kernel over its input.
type Convolution struct {
	// The axes of the input and of the output are listed as batch, channel and
	// then the spatial ones. The kernel's start with its output and input channels.
	Input, Kernel, Output []int
	// There is a window for each spatial axis. Its Size is the kernel's, whatever it says.
	Windows []Window
	// The output's channels fall into groups, each computed from its own share of
	// the input's channels, or else of its batch. 0 stands for 1.
	ChannelGroups, BatchGroups int
}

// Convolve returns the sums of products of a kernel with each of its places in x, padded with zeros.
func Convolve(x, kernel *graph.Node, c Convolution) *graph.Node {
	args := []*graph.Node{x, kernel}
	if bad := graph.Failed(args...); bad != nil {
		return bad
	}
	c.ChannelGroups, c.BatchGroups = cmp.Or(c.ChannelGroups, 1), cmp.Or(c.BatchGroups, 1)
	windows, dims, err := c.check(x, kernel)
	if err != nil {
		return graph.Errorf("convolve", args, "%w", err)
	}
	if layouts.Product(dims) == 0 || kernel.Shape.Size() == 0 {
		return graph.Broadcast(graph.ScalarLike(x, 0), dims...)
	}
	x, laid := c.laidOut(x, kernel)
	kernel, laid = laid.alongGroups(x, kernel)
	laidDims := make([]int, len(dims))
	for i, a := range laid.Output {
		laidDims[a] = dims[c.Output[i]]
	}
	return reordered(laid.convolve(x, kernel, windows, laidDims), laid.Output, c.Output)
}

func (c Convolution) convolve(x, kernel *graph.Node, windows []sliding, dims []int) *graph.Node {
	if hasPhases(windows) {
		return c.inPhases(x, kernel, windows, dims)
	}
	zero, across := graph.ScalarLike(x, 0), c.hasNarrowGroups(x, kernel)
	if across {
		x, kernel = groupsLast(x, c.groups()), groupsLast(kernel, c.groups())
	}
	for i, s := range windows {
		if x, windows[i] = s.layOut(x, zero, c.Input[2+i]); x.Err() != nil {
			return x
		}
	}
	n := c.loops(x, kernel, windows, dims, across)
	if across {
		return groupsFirst(graph.Reshape(n.sumOfProducts(), dims...), c.groups())
	}
	return graph.Reshape(n.sum(), dims...)
}

func (c Convolution) groups() int { return c.ChannelGroups * c.BatchGroups }

// grouped returns which of the input's listed axes the groups divide.
func (c Convolution) grouped() int {
	if c.BatchGroups > 1 {
		return 0
	}
	return 1
}

// check returns the windows and the result's dimensions.
func (c Convolution) check(x, kernel *graph.Node) ([]sliding, []int, error) {
	rank, groups := 2+len(c.Windows), max(c.ChannelGroups, c.BatchGroups)
	isOrder := func(axes []int) bool { return slices.Equal(slices.Sorted(slices.Values(axes)), ints.Below(rank)) }
	switch {
	case x.Shape.DType != kernel.Shape.DType || !graph.OpMul.Accepts(x.Shape.DType):
		return nil, nil, errors.New("the operands need one numeric type")
	case x.Shape.Rank() != rank || kernel.Shape.Rank() != rank || !isOrder(c.Input) || !isOrder(c.Kernel) || !isOrder(c.Output):
		return nil, nil, fmt.Errorf("%v, %v and %v must each list the %d axes of a tensor", c.Input, c.Kernel, c.Output, rank)
	case min(c.ChannelGroups, c.BatchGroups) != 1:
		return nil, nil, fmt.Errorf("of %d channel groups and %d batch groups, one must be 1 and the other positive", c.ChannelGroups, c.BatchGroups)
	}
	batch, channels := x.Shape.Dims[c.Input[0]], x.Shape.Dims[c.Input[1]]
	filters, depth := kernel.Shape.Dims[c.Kernel[0]], kernel.Shape.Dims[c.Kernel[1]]
	switch {
	case filters%groups != 0 || batch%c.BatchGroups != 0 || channels%c.ChannelGroups != 0:
		return nil, nil, fmt.Errorf("%d filters, with %d channels or a batch of %d, do not divide into %d groups", filters, channels, batch, groups)
	case channels/c.ChannelGroups != depth:
		return nil, nil, fmt.Errorf("the kernel takes %d channels, and a group has %d", depth, channels/c.ChannelGroups)
	}
	windows, dims := make([]sliding, len(c.Windows)), make([]int, rank)
	dims[c.Output[0]], dims[c.Output[1]] = batch/c.BatchGroups, filters
	for i, w := range c.Windows {
		w.Size = kernel.Shape.Dims[c.Kernel[2+i]]
		s, err := w.along(x.Shape.Dims[c.Input[2+i]])
		if err != nil {
			return nil, nil, fmt.Errorf("axis %d: %w", c.Input[2+i], err)
		}
		windows[i], dims[c.Output[2+i]] = s, s.count
	}
	return windows, dims, layouts.Shape{DType: x.Shape.DType, Dims: dims}.Check()
}

// loops returns the convolution's loops. If across is set, the groups take turns along each tensor's channels.
func (c Convolution) loops(x, kernel *graph.Node, windows []sliding, dims []int, across bool) nest {
	steps := func(dims, axes []int) []int { return ints.Pick(layouts.RowMajor(dims).Strides, axes) }
	in, weights, out := steps(x.Shape.Dims, c.Input), steps(kernel.Shape.Dims, c.Kernel), steps(dims, c.Output)
	groups := c.groups()
	batch, depth, filters := dims[c.Output[0]], kernel.Shape.Dims[c.Kernel[1]], dims[c.Output[1]]/groups
	group := loop{groups, depth * in[1], filters * weights[0], filters * out[1]}
	if across {
		group, in[c.grouped()], weights[0], out[1] = loop{groups, 1, 1, 1}, groups, groups, groups
	} else if c.BatchGroups > 1 {
		group.input = batch * in[0]
	}
	rows, taps := []loop{{batch, in[0], 0, out[0]}}, []loop{{depth, in[1], weights[1], 0}}
	for i, s := range windows {
		rows = append(rows, loop{s.count, s.Stride * in[2+i], 0, out[2+i]})
		taps = append(taps, loop{s.Size, s.Dilation * in[2+i], weights[2+i], 0})
	}
	return nest{x, kernel, outermostFirst(inInput, group), outermostFirst(inInput, rows...), outermostFirst(inInput, taps...),
		outermostFirst(inOutput, loop{filters, 0, weights[0], out[1]})}
}
