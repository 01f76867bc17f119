package kiln

// Gorgonia's images are NCHW, and windows are read fastest with the channels last.
// So a convolution or a pooling gives an NCHW view of an NHWC tensor, elementwise
// ops keep to that, and the views between two layers cancel.

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
)

var toNHWC, toNCHW = []int{0, 2, 3, 1}, []int{0, 3, 1, 2}

func nhwc(x *graph.Node) *graph.Node { return graph.Transpose(x, toNHWC...) }
func nchw(x *graph.Node) *graph.Node { return graph.Transpose(x, toNCHW...) }

func inNHWC[T any](list []T) []T { return []T{list[0], list[2], list[3], list[1]} }

// hasChannelsLast reports whether x is an NCHW view of an NHWC tensor.
func hasChannelsLast(x *graph.Node) bool {
	if x.Kind != graph.KindView || x.Shape.Rank() != len(toNCHW) {
		return false
	}
	channels := x.Shape.Dims[channelAxis]
	return channels > 1 && x.View.Strides[channelAxis] == 1 && x.View.Strides[3] == channels
}

// elementwise has an op compute in NHWC if one of its operands lies so.
func elementwise(translate func(call) *graph.Node) func(call) *graph.Node {
	return func(c call) *graph.Node {
		if c.shape.Rank() != len(toNCHW) || !slices.ContainsFunc(c.args, hasChannelsLast) {
			return translate(c)
		}
		c.args = c.aligned()
		for i, arg := range c.args {
			c.args[i] = nhwc(arg)
		}
		c.shape.Dims = inNHWC(c.shape.Dims)
		return nchw(translate(c))
	}
}
