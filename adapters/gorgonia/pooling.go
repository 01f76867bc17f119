package kiln

import (
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
)

// poolWindows returns a window for each axis of a pooled image. Of four pads,
// Gorgonia puts the south and the east first.
func poolWindows(op gorgonia.Op) []nn.Window {
	window := func(size, before, after, stride string) nn.Window {
		return nn.Window{Size: field[int](op, size), Before: field[int](op, before), After: field[int](op, after), Stride: field[int](op, stride)}
	}
	return []nn.Window{{Size: 1}, {Size: 1}, window("h", "padSouth", "padNorth", "strideH"), window("w", "padEast", "padWest", "strideW")}
}

func maxPool(c call) *graph.Node { return nn.ReduceWindow(graph.OpMax, c.args[0], poolWindows(c.op)) }

func maxPoolGradient(c call) *graph.Node {
	return nn.SelectAndScatter(graph.OpMax, c.args[0], c.args[2], poolWindows(c.op))
}

func averagePool(c call) *graph.Node {
	return overWidth(c, nn.ReduceWindow(graph.OpAdd, c.args[0], poolWindows(c.op)))
}

func averagePoolGradient(c call) *graph.Node {
	windows, dy := poolWindows(c.op)[2:], overWidth(c, c.args[2])
	taps := graph.BroadcastInDim(dy, append(slices.Clone(dy.Shape.Dims), windows[0].Size, windows[1].Size), 0, 1, 2, 3)
	return nn.Fold(taps, windows, c.shape.Dims[2:])
}

// overWidth divides as Gorgonia's average does: by the image's width, whatever the window's size.
func overWidth(c call, x *graph.Node) *graph.Node {
	return graph.Div(x, graph.ScalarLike(x, float64(field[int](c.op, "unpaddedW"))))
}

// blocks returns the dimensions of an upsampled image, with the copies of each pixel on axes 3 and 5.
func blocks(c call) []int {
	dims, scale := c.args[0].Shape.Dims, field[int](c.op, "stride")+1
	return []int{dims[0], dims[1], dims[2], scale, dims[3], scale}
}

func upsample(c call) *graph.Node { return graph.BroadcastInDim(c.args[0], blocks(c), 0, 1, 2, 4) }

func upsampleGradient(c call) *graph.Node {
	return graph.Reduce(graph.OpAdd, graph.Reshape(c.args[2], blocks(c)...), 3, 5)
}
