package nn

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
)

// Each function here carries dy, the gradient of a loss by Convolve's result, back
// to one operand, by another convolution. They take no groups and no input dilation.

// ConvolveInputGradient returns the gradient for an input with the given dimensions.
func ConvolveInputGradient(dims []int, kernel, dy *graph.Node, c Convolution) *graph.Node {
	windows, bad := c.checkGradient(graph.Broadcast(graph.ScalarLike(dy, 0), dims...), kernel, dy)
	if bad != nil {
		return bad
	}
	back := Convolution{Input: c.Output, Kernel: swapFirstTwo(c.Kernel), Output: c.Input}
	for _, s := range windows {
		back.Windows = append(back.Windows, Window{Dilation: s.Dilation, InputDilation: s.Stride,
			Before: (s.Size-1)*s.Dilation - s.Before, After: s.Before + s.length - max((s.count-1)*s.Stride+1, 0)})
	}
	return Convolve(dy, graph.Reverse(kernel, c.Kernel[2:]...), back)
}

// ConvolveKernelGradient returns the gradient for a kernel with the given dimensions.
func ConvolveKernelGradient(x *graph.Node, dims []int, dy *graph.Node, c Convolution) *graph.Node {
	kernel := graph.Broadcast(graph.ScalarLike(dy, 0), dims...)
	windows, bad := c.checkGradient(x, kernel, dy)
	if bad != nil {
		return bad
	}
	if dy.Shape.Size() == 0 {
		return kernel
	}
	back := Convolution{Input: swapFirstTwo(c.Input), Kernel: swapFirstTwo(c.Output), Output: swapFirstTwo(c.Kernel)}
	for _, s := range windows {
		unused := s.extent() - 1 - (s.count-1)*s.Stride - (s.Size-1)*s.Dilation
		back.Windows = append(back.Windows, Window{Stride: s.Dilation, Dilation: s.Stride, Before: s.Before, After: s.After - unused/s.Dilation*s.Dilation})
	}
	return Convolve(x, dy, back)
}

func (c Convolution) checkGradient(x, kernel, dy *graph.Node) ([]sliding, *graph.Node) {
	const name = "convolution gradient"
	args := []*graph.Node{x, kernel, dy}
	if bad := graph.Failed(args...); bad != nil {
		return nil, bad
	}
	if max(c.ChannelGroups, c.BatchGroups) > 1 || slices.ContainsFunc(c.Windows, func(w Window) bool { return w.InputDilation > 1 }) {
		return nil, graph.Errorf(name, args, "it takes no groups and no input dilation")
	}
	c.ChannelGroups, c.BatchGroups = 1, 1
	windows, dims, err := c.check(x, kernel)
	if err != nil {
		return nil, graph.Errorf(name, args, "%w", err)
	}
	return windows, checkDims(name, dy, dims...)
}

func swapFirstTwo(axes []int) []int { return append([]int{axes[1], axes[0]}, axes[2:]...) }
