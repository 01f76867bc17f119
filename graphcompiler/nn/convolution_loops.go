package nn

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// minColumns is how many columns are worth a matrix product of their own.
const minColumns = 64

// longSum is more taps than any kernel that slides over a small image has.
const longSum = 1 << 10

// loop is one loop of a convolution, and its steps through the three tensors.
type loop struct{ size, input, kernel, output int }

// nest is a convolution as a batch of matrix products: for each group,
// rows × taps of the input times taps × filters of the kernel.
type nest struct {
	input, kernel               *graph.Node
	groups, rows, taps, filters []loop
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

// outputs returns the loops over the output, in its order.
func (n nest) outputs() []loop {
	return outermostFirst(inOutput, slices.Concat(n.groups, n.rows, n.filters)...)
}

// sumOfProducts reads the input where it lies.
func (n nest) sumOfProducts() *graph.Node {
	all, first := slices.Concat(n.outputs(), n.taps), len(n.outputs())
	if len(n.groups) > 0 && n.groups[0].input == 1 && trips(n.taps) > max(trips(n.rows), longSum) {
		all, first = slices.Concat(n.taps, n.outputs()), 0 // a kernel's gradient, whose sums are then cut into parts of the image
	} else if len(n.groups) > 0 && all[0] == n.groups[0] { // a batch of one, so that channels that come first are on their usual axis
		all, first = slices.Insert(all, 0, loop{size: 1}), first+1
	}
	products := graph.Mul(visit(n.input, inInput, all), visit(n.kernel, inKernel, all))
	return graph.Reduce(graph.OpAdd, products, ints.Below(len(all))[first:first+len(n.taps)]...)
}

// matrixProduct reads the windows as a matrix, on the side that keeps to the order of the output.
func (n nest) matrixProduct() *graph.Node {
	input := func(loops []loop) *graph.Node { return visit(n.input, inInput, loops) }
	kernel := func(loops []loop) *graph.Node { return visit(n.kernel, inKernel, loops) }
	groups, left, rows, right, columns := n.groups, input, n.rows, kernel, n.filters
	if len(n.rows) > 0 && n.rows[len(n.rows)-1].output < n.filters[0].output {
		left, rows, right, columns = right, columns, left, rows
		// A product for each image keeps to the order of the output too.
		for len(columns) > 0 && columns[0].output > rows[0].output && trips(columns[1:]) >= minColumns {
			groups, columns = outermostFirst(inOutput, slices.Concat(groups, columns[:1])...), columns[1:]
		}
	} else if len(groups) > 0 && len(rows) > 1 && trips(columns) < minColumns && rows[len(rows)-1].size >= manyChannels && groups[0].input < rows[len(rows)-1].input {
		// Narrow groups share cache lines, so all of them take a line of the image before the next.
		groups, rows = slices.Concat(rows[:len(rows)-1], groups), rows[len(rows)-1:]
	}
	product := graph.Dot(
		graph.Reshape(left(slices.Concat(groups, rows, n.taps)), trips(groups), trips(rows), trips(n.taps)), []int{2}, []int{0},
		graph.Reshape(right(slices.Concat(groups, n.taps, columns)), trips(groups), trips(n.taps), trips(columns)), []int{1}, []int{0})
	order := slices.Concat(groups, rows, columns)
	return visit(product, func(l loop) int { return trips(order[slices.Index(order, l)+1:]) }, n.outputs())
}
