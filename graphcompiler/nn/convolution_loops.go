package nn

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// A convolution copies out the windows of at most so many elements at a time, or else of so many rows.
const maxCopied, minRows = 1 << 21, 64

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
	// The windows may be copied all at once if that takes no more memory than the input.
	row := trips(n.groups) * trips(n.taps)
	if most := max(maxCopied/row, minRows); trips(n.rows) > max(most, n.input.Shape.Size()/row) {
		return n.inBands(most)
	}
	return n.matrixProduct(func(loops []loop) *graph.Node { return visit(n.input, inInput, loops) })
}

// outputs returns the loops over the output, in its order.
func (n nest) outputs() []loop {
	return outermostFirst(inOutput, slices.Concat(n.groups, n.rows, n.filters)...)
}

// sumOfProducts reads the input where it lies.
func (n nest) sumOfProducts() *graph.Node {
	all := slices.Concat(n.outputs(), n.taps)
	products := graph.Mul(visit(n.input, inInput, all), visit(n.kernel, inKernel, all))
	return graph.Reduce(graph.OpAdd, products, firstAxes(len(all))[len(all)-len(n.taps):]...)
}

// matrixProduct reads the windows as a matrix, in whichever order keeps to that of the input.
func (n nest) matrixProduct(input func([]loop) *graph.Node) *graph.Node {
	kernel := func(loops []loop) *graph.Node { return visit(n.kernel, inKernel, loops) }
	groups, left, rows, right, columns := n.groups, input, n.rows, kernel, n.filters
	if len(n.rows) > 0 && len(n.taps) > 0 && n.rows[len(n.rows)-1].input <= n.taps[len(n.taps)-1].input {
		left, rows, right, columns = right, columns, left, rows
		// A product for each image keeps to the order of the output too.
		for len(columns) > 0 && columns[0].output > rows[0].output && trips(columns[1:]) >= minRows {
			groups, columns = outermostFirst(inOutput, slices.Concat(groups, columns[:1])...), columns[1:]
		}
	}
	product := graph.Dot(
		graph.Reshape(left(slices.Concat(groups, rows, n.taps)), trips(groups), trips(rows), trips(n.taps)), []int{2}, []int{0},
		graph.Reshape(right(slices.Concat(groups, n.taps, columns)), trips(groups), trips(n.taps), trips(columns)), []int{1}, []int{0})
	order := slices.Concat(groups, rows, columns)
	return visit(product, func(l loop) int { return trips(order[slices.Index(order, l)+1:]) }, n.outputs())
}

// inBands is a loop of matrix products, each of at most so many rows. Where bands
// do not divide an axis, the last overlaps the one before.
func (n nest) inBands(most int) *graph.Node {
	g, band := n.input.Graph(), n
	band.rows = slices.Clone(n.rows)
	starts := graph.Const(g, []int64{0, 0}, 1, 2) // of each band, in the input and in the output
	for i, l := range slices.Backward(n.rows) {
		count := (l.size + most - 1) / most
		size := (l.size + count - 1) / count
		band.rows[i].size, most = size, most/min(l.size, most)
		first := times(g.Iota(layouts.NewShape(layouts.Int64, count, 1, 1), 0), float64(size))
		first = graph.Apply(graph.OpMin, first, graph.ScalarLike(first, float64(l.size-size)))
		starts = graph.Add(starts, graph.Mul(first, graph.Const(g, []int64{int64(l.input), int64(l.output)}, 2)))
		starts = graph.Reshape(starts, starts.Shape.Size()/2, 2)
	}
	band.rows = outermostFirst(inInput, band.rows...)
	zeros := graph.Broadcast(graph.ScalarLike(n.input, 0), trips(n.outputs()))
	state := []*graph.Node{g.Scalar(layouts.Int64, 0), zeros, n.input, n.kernel, starts}
	more := graph.NewFunction(state, func(x []*graph.Node) []*graph.Node {
		return []*graph.Node{below(x[0], float64(starts.Shape.Size()/2))}
	})
	next := graph.NewFunction(state, func(x []*graph.Node) []*graph.Node {
		index, output := x[0], x[1]
		band.input, band.kernel = x[2], x[3]
		start := graph.Reshape(graph.TakeRows(x[4], graph.Reshape(index, 1)), 2)
		product := band.matrixProduct(func(loops []loop) *graph.Node {
			return graph.Gather(band.input, graph.SliceAxis(start, 0, 0, 1), anywhere(band.input, inInput, loops))
		})
		places := anywhere(output, inOutput, band.outputs())
		return []*graph.Node{plus(index, 1),
			graph.Scatter(graph.OpCopy, output, graph.SliceAxis(start, 0, 1, 2), graph.Reshape(product, resized(places.Dims, 0, 1)...), places)}
	})
	return graph.While(more, next, state...)[1]
}

// anywhere returns the windows of x that some loops step through, numbered by their first element.
func anywhere(x *graph.Node, step func(loop) int, loops []loop) graph.Windows {
	w := graph.Windows{Dims: []int{x.Shape.Size()}, Map: layouts.Strided{Strides: []int{1}}}
	for _, l := range loops {
		w.Dims[0] -= (l.size - 1) * step(l)
		w.Dims, w.Map.Strides = append(w.Dims, l.size), append(w.Map.Strides, step(l))
	}
	return w
}
