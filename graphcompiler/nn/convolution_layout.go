package nn

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// A convolution's vectors lie along its output channels if there are enough, and
// otherwise along its lines. Between those bounds a change of layout does not pay.
const fewChannels, manyChannels = 4, 12

// laidOut returns x and the convolution in the layout that suits it best. The
// compiler cancels the transposes between one convolution and the next.
func (c Convolution) laidOut(x, kernel *graph.Node) (*graph.Node, Convolution) {
	rank, filters, depth := len(c.Input), kernel.Shape.Dims[c.Kernel[0]], kernel.Shape.Dims[c.Kernel[1]]
	lanes := filters / c.groups()
	depthwise := lanes == 1
	if depthwise { // a sum of products, along the groups
		lanes = filters
	}
	alongLines := lanes < manyChannels
	if c.Output[1] == rank-1 || filters >= manyChannels { // the layers round it have their channels last
		alongLines = lanes < fewChannels && depth*c.ChannelGroups >= manyChannels
	}
	swapped := c.Input[1] < c.Input[0] // the batch and the channels, as in a kernel's gradient
	first := ints.Below(rank)
	last := slices.Concat([]int{0, rank - 1}, first[1:rank-1])
	turned, taps := swapFirstTwo(last), slices.Concat(first[rank-2:], first[:rank-2]) // for a kernel's gradient
	input, output := last, last
	switch {
	case c.hasNarrowGroups(x, kernel):
		if c.BatchGroups > 1 {
			input, output = turned, taps
		}
	case rank == 2 || filters == 1 || alongLines && swapped:
		return x, c
	case depthwise && slices.Equal(c.Input, first) && fillsVectors(x.Shape.Dims[rank-1]) && !wasTurned(x): // it follows the layer before
		input, output = first, first
	case alongLines:
		input, output = first, first
	case swapped:
		input, output = turned, taps
	}
	x, c.Input, c.Output = reordered(x, c.Input, input), input, output
	if input[1] == rank-1 && depth >= manyChannels && kernel.Shape.Size() > filters*depth && turnsParameter(x) { // nothing will cancel that
		x = graph.Apply(graph.OpCopy, x)
	}
	return x, c
}

// wasTurned reports whether images with their channels first are only a view of others that have them last, as tokens do.
func wasTurned(x *graph.Node) bool {
	channels := x.Shape.Dims[1]
	for x.IsReshape() {
		x = x.Args[0]
	}
	return x.Kind == graph.KindView && x.Shape.Rank() > 2 && x.Shape.Dims[1] == channels && x.View.Strides[1] == 1
}

// turnsParameter reports whether x is a parameter whose last axis lies elsewhere in memory.
func turnsParameter(x *graph.Node) bool {
	return x.Kind == graph.KindView && x.Args[0].Kind == graph.KindParameter && x.View.Strides[x.Shape.Rank()-1] != 1
}

// hasNarrowGroups reports whether groups have more than one channel or filter, and yet fill vectors far better than their filters do.
func (c Convolution) hasNarrowGroups(x, kernel *graph.Node) bool {
	const narrow = 8
	filters, inputs := kernel.Shape.Dims[c.Kernel[0]]/c.groups(), x.Shape.Dims[c.Input[c.grouped()]]/c.groups()
	return filters*inputs > 1 && max(filters, inputs) <= narrow && c.groups() >= manyChannels
}

// groupsLast copies x so that the groups take turns along its last axis.
func groupsLast(x *graph.Node, groups int) *graph.Node {
	dims := x.Shape.Dims
	each := dims[len(dims)-1] / groups
	return graph.Reshape(graph.Apply(graph.OpCopy, graph.Transpose(graph.Reshape(x, x.Shape.Size()/groups/each, groups, each), 0, 2, 1)), dims...)
}

// groupsFirst undoes groupsLast, as a concatenation, whose parts are woven in registers.
func groupsFirst(x *graph.Node, groups int) *graph.Node {
	channels := x.Shape.Dims[x.Shape.Rank()-1]
	parts := make([]*graph.Node, channels/groups)
	for i := range parts {
		parts[i] = graph.View(x, []int{x.Shape.Size() / channels, groups, 1}, layouts.Strided{Offset: i * groups, Strides: []int{channels, 1, 0}})
	}
	return graph.Reshape(graph.Concat(2, parts...), x.Shape.Dims...)
}

// alongGroups copies a kernel so that it lies along its filters, if vectors are to lie along the groups of the images' channels.
func (c Convolution) alongGroups(x, kernel *graph.Node) (*graph.Node, Convolution) {
	last := len(c.Kernel) - 1
	depthwise := c.groups() > 1 && kernel.Shape.Dims[c.Kernel[0]] == c.groups()
	if !depthwise && !c.hasNarrowGroups(x, kernel) || c.Input[c.grouped()] != last || c.Kernel[0] == last {
		return kernel, c
	}
	order := append([]int{last, last - 1}, ints.Below(last-1)...)
	kernel, c.Kernel = graph.Apply(graph.OpCopy, reordered(kernel, c.Kernel, order)), order
	return kernel, c
}

func fillsVectors(line int) bool {
	const lanes = 16
	return 4*line >= 3*ints.RoundUp(line, lanes)
}

// reordered moves x's axis from[i] to to[i].
func reordered(x *graph.Node, from, to []int) *graph.Node {
	permutation := make([]int, len(to))
	for i, a := range to {
		permutation[a] = from[i]
	}
	return graph.Transpose(x, permutation...)
}
