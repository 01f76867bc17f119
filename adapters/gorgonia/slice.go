package kiln

import (
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/layouts"
)

// span is count elements along an axis, step apart.
type span struct {
	axis, start, count, step int
	partial                  bool // the last step is, and so the node's shape lacks its element
	err                      error
}

func newSpan(slice tensor.Slice, axis, length int) span {
	start, end, step, err := tensor.SliceDetails(slice, length)
	if err != nil {
		return span{err: err}
	}
	if end == start { // Gorgonia's other way to say "all"
		return span{axis: axis, count: length, step: 1}
	}
	step = max(step, 1)
	s := span{axis: axis, start: start, count: max((end-start)/step, 1), step: step}
	if axis > 0 && s.limit()+step <= end { // only the first axis drops a last, partial step
		s.count, s.partial = s.count+1, true
	}
	return s
}

func (s span) limit() int { return s.start + (s.count-1)*s.step + 1 }

// spanOf returns the part of its first operand that a sliceOp or its gradient stands for.
// Once UnsafeLet has changed the slice, it is likely to do so again, and each run reads
// its start into the second result. Until then that is nil, as a fixed slice fuses better.
func spanOf(c call) (span, *graph.Node) {
	axis, slice := field[int](c.op, "along"), address[tensor.Slice](c.op, "Slice")
	length := c.args[0].Shape.Dims[axis]
	current := func() span { return newSpan(*slice, axis, length) }
	if _, seen := c.firstSpans[c.node]; !seen {
		c.firstSpans[c.node] = current()
	}
	if c.firstSpans[c.node] == current() {
		return watch(c.compiler, current), nil
	}
	c.firstSpans[c.node] = span{} // which no slice comes back to
	start := c.ownTensor("the start of "+describe(c.node), newTensor(tensor.Int64, []int{1}), func(t *tensor.Dense) { t.Int64s()[0] = int64(current().start) })
	return watch(c.compiler, func() span {
		s := current()
		s.start = 0
		return s
	}), start
}

// windows returns one for each place where a span that starts at 0 can be moved to.
func (s span) windows(dims []int) graph.Windows {
	outer, length, inner := layouts.Product(dims[:s.axis]), dims[s.axis], layouts.Product(dims[s.axis+1:])
	return graph.Windows{
		Dims: []int{length - s.limit() + 1, outer, s.count, inner},
		Map:  layouts.Strided{Strides: []int{inner, length * inner, s.step * inner, 1}},
	}
}

func slice(c call) *graph.Node {
	x := c.args[0]
	s, start := spanOf(c)
	switch {
	case s.err != nil:
		return c.fail(c.node, s.err)
	case start != nil:
		return graph.Gather(x, start, s.windows(x.Shape.Dims))
	}
	starts, limits, steps := make([]int, x.Shape.Rank()), slices.Clone(x.Shape.Dims), slices.Repeat([]int{1}, x.Shape.Rank())
	starts[s.axis], limits[s.axis], steps[s.axis] = s.start, s.limit(), s.step
	return graph.Slice(x, starts, limits, steps)
}

// sliceGradient puts its second operand in the span's place among zeros.
func sliceGradient(c call) *graph.Node {
	dy, zero, dims := c.args[1], graph.ScalarLike(c.args[1], 0), slices.Clone(c.shape.Dims)
	s, start := spanOf(c)
	switch {
	case s.err != nil:
		return c.fail(c.node, s.err)
	case start != nil:
		w := s.windows(dims)
		return graph.Scatter(graph.OpAdd, graph.Broadcast(zero, dims...), start, graph.Reshape(dy, 1, w.Dims[1], w.Dims[2], w.Dims[3]), w)
	}
	dims[s.axis] = s.count
	return nn.Pad(graph.Reshape(dy, dims...), zero, s.axis, s.start, c.shape.Dims[s.axis]-s.limit(), s.step-1)
}

// trueDims returns the dimensions of n's value. They exceed the node's after a partial
// step, and on the tape machine, slices and elementwise ops pass the excess on.
func (c *compiler) trueDims(n *gorgonia.Node, dims []int) []int {
	name := opName(n)
	if name != "sliceOp" && name != "elemUnaryOp" && name != "elemBinOp" {
		return dims
	}
	dims = slices.Clone(dims)
	for _, x := range c.operands[n] {
		actual := c.forms[x].shape.Dims
		if len(actual) != len(dims) || len(x.Shape()) != len(dims) {
			continue
		}
		for a := range dims {
			if n.Shape()[a] == x.Shape()[a] {
				dims[a] = max(dims[a], actual[a])
			}
		}
		if name == "sliceOp" {
			axis := field[int](n.Op(), "along")
			if s := newSpan(field[tensor.Slice](n.Op(), "Slice"), axis, actual[axis]); s.partial && s.count == dims[axis]+1 {
				dims[axis]++
			}
		}
	}
	return dims
}
