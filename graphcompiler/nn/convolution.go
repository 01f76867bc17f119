package nn

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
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
	zero := graph.ScalarLike(x, 0)
	if layouts.Product(dims) == 0 || kernel.Shape.Size() == 0 {
		return graph.Broadcast(zero, dims...)
	}
	for i, s := range windows {
		if x, windows[i] = s.layOut(x, zero, c.Input[2+i]); x.Err() != nil {
			return x
		}
	}
	return graph.Reshape(c.loops(x, kernel, windows, dims).sum(), dims...)
}

// check returns the windows and the result's dimensions.
func (c Convolution) check(x, kernel *graph.Node) ([]sliding, []int, error) {
	rank, groups := 2+len(c.Windows), max(c.ChannelGroups, c.BatchGroups)
	isOrder := func(axes []int) bool { return slices.Equal(slices.Sorted(slices.Values(axes)), firstAxes(rank)) }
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
		return nil, nil, fmt.Errorf("the channels or the batch do not divide into %d groups", groups)
	case channels/c.ChannelGroups != depth:
		return nil, nil, fmt.Errorf("the kernel takes %d channels, and a group has %d", depth, channels/c.ChannelGroups)
	}
	windows, dims := make([]sliding, len(c.Windows)), make([]int, rank)
	dims[c.Output[0]], dims[c.Output[1]] = batch/c.BatchGroups, filters
	for i, w := range c.Windows {
		w.Size = kernel.Shape.Dims[c.Kernel[2+i]]
		s, err := w.along(x.Shape.Dims[c.Input[2+i]])
		if err != nil {
			return nil, nil, err
		}
		windows[i], dims[c.Output[2+i]] = s, s.count
	}
	return windows, dims, layouts.Shape{DType: x.Shape.DType, Dims: dims}.Check()
}

// loop is one loop of a convolution, and its steps through the three tensors.
type loop struct{ size, input, kernel, output int }

// nest is a convolution as a batch of matrix products: for each group,
// rows × taps of the input times taps × filters of the kernel.
type nest struct {
	input, kernel               *graph.Node
	groups, rows, taps, filters []loop
}

func (c Convolution) loops(x, kernel *graph.Node, windows []sliding, dims []int) nest {
	steps := func(dims, axes []int) (listed []int) {
		strides := layouts.RowMajor(dims).Strides
		for _, a := range axes {
			listed = append(listed, strides[a])
		}
		return listed
	}
	in, weights, out := steps(x.Shape.Dims, c.Input), steps(kernel.Shape.Dims, c.Kernel), steps(dims, c.Output)
	groups := c.ChannelGroups * c.BatchGroups
	batch, depth, filters := dims[c.Output[0]], kernel.Shape.Dims[c.Kernel[1]], dims[c.Output[1]]/groups
	group := loop{groups, depth * in[1], filters * weights[0], filters * out[1]}
	if c.BatchGroups > 1 {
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

func inInput(l loop) int  { return l.input }
func inKernel(l loop) int { return l.kernel }
func inOutput(l loop) int { return l.output }

// outermostFirst returns the loops that repeat, from the longest step to the shortest.
func outermostFirst(step func(loop) int, loops ...loop) []loop {
	loops = slices.DeleteFunc(slices.Clone(loops), func(l loop) bool { return l.size == 1 })
	slices.SortStableFunc(loops, func(a, b loop) int { return cmp.Compare(step(b), step(a)) })
	return loops
}

// visit returns the elements of x that some loops step through.
func visit(x *graph.Node, step func(loop) int, loops []loop) *graph.Node {
	dims, strides := make([]int, len(loops)), make([]int, len(loops))
	for a, l := range loops {
		dims[a], strides[a] = l.size, step(l)
	}
	return graph.View(x, dims, layouts.Strided{Strides: strides})
}

func trips(loops []loop) int {
	count := 1
	for _, l := range loops {
		count *= l.size
	}
	return count
}

// sum returns the output's elements, in order.
func (n nest) sum() *graph.Node {
	if trips(n.filters) == 1 {
		return n.sumOfProducts()
	}
	return n.matrixProduct()
}

// sumOfProducts reads the input where it lies.
func (n nest) sumOfProducts() *graph.Node {
	kept := outermostFirst(inOutput, slices.Concat(n.groups, n.rows, n.filters)...)
	all := slices.Concat(kept, n.taps)
	products := graph.Mul(visit(n.input, inInput, all), visit(n.kernel, inKernel, all))
	return graph.Reduce(graph.OpAdd, products, firstAxes(len(all))[len(kept):]...)
}

// matrixProduct copies the windows out as a matrix, in whichever order keeps to that of the input.
func (n nest) matrixProduct() *graph.Node {
	matrices := func(x *graph.Node, step func(loop) int, rows, columns []loop) *graph.Node {
		return graph.Reshape(visit(x, step, slices.Concat(n.groups, rows, columns)), trips(n.groups), trips(rows), trips(columns))
	}
	var left, right *graph.Node
	var order []loop
	if len(n.rows) > 0 && len(n.taps) > 0 && n.rows[len(n.rows)-1].input <= n.taps[len(n.taps)-1].input {
		left, right = matrices(n.kernel, inKernel, n.filters, n.taps), matrices(n.input, inInput, n.taps, n.rows)
		order = slices.Concat(n.groups, n.filters, n.rows)
	} else {
		left, right = matrices(n.input, inInput, n.rows, n.taps), matrices(n.kernel, inKernel, n.taps, n.filters)
		order = slices.Concat(n.groups, n.rows, n.filters)
	}
	inProduct := func(l loop) int { return trips(order[slices.Index(order, l)+1:]) }
	return visit(graph.Dot(left, []int{2}, []int{0}, right, []int{1}, []int{0}), inProduct, outermostFirst(inOutput, order...))
}
