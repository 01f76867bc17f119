package kiln

// Conv2d is a product with the patches that im2col cuts from an image, and its
// gradients are two more products and a col2im. This file turns each of the three
// back into a convolution.

import (
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
)

var toNHWC, toNCHW = []int{0, 2, 3, 1}, []int{0, 3, 1, 2}

func nhwc(x *graph.Node) *graph.Node { return graph.Transpose(x, toNHWC...) }
func nchw(x *graph.Node) *graph.Node { return graph.Transpose(x, toNCHW...) }

func inNHWC(dims []int) []int { return []int{dims[0], dims[2], dims[3], dims[1]} }

// patches is how an im2colOp or a col2imOp cuts up an image.
type patches struct {
	nn.Convolution
	image, places []int // its dimensions, and the windows' places as batch, row and column
}

func patchesOf(op gorgonia.Op, image, columns []int) patches {
	window := func(length int, size, pad, stride, dilation string) nn.Window {
		w := nn.Window{Size: field[int](op, size), Before: field[int](op, pad), Stride: field[int](op, stride), Dilation: field[int](op, dilation)}
		// Gorgonia gives one place to a window that overhangs the padded image by less than its stride.
		w.After = max(w.Before, (w.Size-1)*w.Dilation+1-w.Before-length)
		return w
	}
	return patches{nn.Convolution{Input: toNCHW, Kernel: []int{0, 1, 2, 3}, Output: toNCHW,
		Windows: []nn.Window{window(image[2], "h", "padH", "strideH", "dilationH"), window(image[3], "w", "padW", "strideW", "dilationW")},
	}, image, columns[:3]}
}

// kernel returns the dimensions of so many filters.
func (p patches) kernel(filters int) []int {
	return []int{filters, p.image[1], p.Windows[0].Size, p.Windows[1].Size}
}

// asImage turns a matrix with a row for each patch into an NHWC image.
func (p patches) asImage(matrix *graph.Node) *graph.Node {
	return graph.Reshape(matrix, slices.Concat(p.places, matrix.Shape.Dims[1:])...)
}

// areRowsOf reports whether n is a matrix with a row for each patch.
func (p patches) areRowsOf(n *gorgonia.Node) bool {
	return n.Shape().Dims() == 2 && n.Shape()[0] == p.places[0]*p.places[1]*p.places[2]
}

func im2col(c call) *graph.Node {
	windows := patchesOf(c.op, c.args[0].Shape.Dims, c.shape.Dims).Windows
	return graph.Transpose(nn.Unfold(c.args[0], windows), 0, 2, 3, 1, 4, 5)
}

func col2im(c call) *graph.Node {
	p := patchesOf(c.op, c.shape.Dims, c.args[0].Shape.Dims)
	if n := c.beforeReshapes(c.operands[c.node][0]); isMatMul(n) && p.areRowsOf(n) {
		dy, filters := c.factors(n)
		return nchw(nn.ConvolveInputGradient(inNHWC(p.image), graph.Reshape(filters, p.kernel(filters.Shape.Dims[0])...), p.asImage(dy), p.Convolution))
	}
	taps := graph.Reshape(c.args[0], slices.Concat(p.places, p.kernel(1)[1:])...)
	return nn.Fold(graph.Transpose(taps, 0, 3, 1, 2, 4, 5), p.Windows, p.image[2:])
}

// convolution translates a product of matrices if it is Conv2d's or that of its
// filters' gradient. Otherwise it returns nil.
func convolution(c call) *graph.Node {
	x, y := c.factors(c.node)
	if p, image := c.patchesIn(0); image != nil && !field[bool](c.op, "transA") {
		filters := graph.Reshape(graph.Transpose(y, 1, 0), p.kernel(y.Shape.Dims[1])...)
		return nn.Convolve(nhwc(image), filters, p.Convolution)
	}
	if p, image := c.patchesIn(1); image != nil && !field[bool](c.op, "transB") {
		return nn.ConvolveKernelGradient(nhwc(image), p.kernel(x.Shape.Dims[0]), p.asImage(graph.Transpose(x, 1, 0)), p.Convolution)
	}
	return nil
}

// patchesIn returns the image whose patches are the rows of an operand, or nil.
func (c call) patchesIn(operand int) (p patches, image *graph.Node) {
	matrix := c.operands[c.node][operand]
	if n := c.beforeReshapes(matrix); opName(n) == "im2colOp" {
		image = c.translated[c.operands[n][0]]
		if p = patchesOf(n.Op(), image.Shape.Dims, n.Shape()); p.areRowsOf(matrix) {
			return p, image
		}
	}
	return patches{}, nil
}

// isInsideConv2d reports whether Conv2d made n on the way to its result, so that no program holds it.
func isInsideConv2d(n *gorgonia.Node) bool {
	for _, group := range n.Groups() {
		if group.Name == "Convolution" {
			return opName(n) != "transposeOp"
		}
	}
	return false
}

func (s *source) beforeReshapes(n *gorgonia.Node) *gorgonia.Node {
	for opName(n) == "reshapeOp" {
		n = s.operands[n][0]
	}
	return n
}
