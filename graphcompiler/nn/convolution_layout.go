package nn

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
)

// A convolution's vectors lie along its output channels if there are enough, and
// otherwise along its lines. Between those bounds a change of layout does not pay.
const fewChannels, manyChannels = 4, 12

// laidOut returns x and the convolution in the layout that suits it best. The
// compiler cancels the transposes between one convolution and the next.
func (c Convolution) laidOut(x, kernel *graph.Node) (*graph.Node, Convolution) {
	rank, filters, depth := len(c.Input), kernel.Shape.Dims[c.Kernel[0]], kernel.Shape.Dims[c.Kernel[1]]
	lanes := filters / (c.ChannelGroups * c.BatchGroups)
	depthwise := lanes == 1
	if depthwise { // a sum of products, along the groups
		lanes = filters
	}
	alongLines := lanes < manyChannels
	if c.Output[1] == rank-1 || filters >= manyChannels { // the layers round it have their channels last
		alongLines = lanes < fewChannels && depth*c.ChannelGroups >= manyChannels
	}
	swapped := c.Input[1] < c.Input[0] // the batch and the channels, as in a kernel's gradient
	first := firstAxes(rank)
	last := slices.Concat([]int{0, rank - 1}, first[1:rank-1])
	input, output := last, last
	switch {
	case rank == 2 || filters == 1 || alongLines && swapped:
		return x, c
	case depthwise && slices.Equal(c.Input, first) && fillsVectors(x.Shape.Dims[rank-1]): // it follows the layer before
		input, output = first, first
	case alongLines:
		input, output = first, first
	case swapped:
		input, output = swapFirstTwo(last), slices.Concat(first[rank-2:], first[:rank-2])
	}
	x, c.Input, c.Output = reordered(x, c.Input, input), input, output
	return x, c
}

// alongGroups copies a depthwise kernel so that it lies along the channels, if the images do.
func (c Convolution) alongGroups(kernel *graph.Node) (*graph.Node, Convolution) {
	last := len(c.Kernel) - 1
	if c.ChannelGroups == 1 || kernel.Shape.Dims[c.Kernel[0]] != c.ChannelGroups || c.Input[1] != last || c.Kernel[0] == last {
		return kernel, c
	}
	order := append([]int{last, last - 1}, firstAxes(last-1)...)
	kernel, c.Kernel = graph.Apply(graph.OpCopy, reordered(kernel, c.Kernel, order)), order
	return kernel, c
}

func fillsVectors(line int) bool {
	const lanes = 16
	return 4*line >= 3*((line+lanes-1)/lanes*lanes)
}

// reordered moves x's axis from[i] to to[i].
func reordered(x *graph.Node, from, to []int) *graph.Node {
	permutation := make([]int, len(to))
	for i, a := range to {
		permutation[a] = from[i]
	}
	return graph.Transpose(x, permutation...)
}
