package kiln

import (
	"slices"

	"gorgonia.org/tensor"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
)

// span is count elements along an axis, step apart.
type span struct {
	axis, start, count, step int
	err                      error
}

// spanOf returns the part of its first operand that a sliceOp or its gradient stands for.
func spanOf(c call) span {
	axis, dims := field[int](c.op, "along"), c.args[0].Shape.Dims
	current := address[tensor.Slice](c.op, "Slice")
	return watch(c.compiler, func() span {
		start, end, step, err := tensor.SliceDetails(*current, dims[axis])
		if err != nil {
			return span{err: err}
		}
		if end == start { // Gorgonia's other way to say "all"
			return span{axis, 0, dims[axis], 1, nil}
		}
		step = max(step, 1)
		if axis > 0 { // only the first axis drops a last, partial step
			end += step - 1
		}
		return span{axis, start, max((end-start)/step, 1), step, nil}
	})
}

func (s span) limit() int { return s.start + (s.count-1)*s.step + 1 }

func slice(c call) *graph.Node {
	s, x := spanOf(c), c.args[0]
	if s.err != nil {
		return c.fail(c.node, s.err)
	}
	starts, limits, steps := make([]int, x.Shape.Rank()), slices.Clone(x.Shape.Dims), slices.Repeat([]int{1}, x.Shape.Rank())
	starts[s.axis], limits[s.axis], steps[s.axis] = s.start, s.limit(), s.step
	return graph.Slice(x, starts, limits, steps)
}

// sliceGradient puts its second operand in the span's place among zeros.
func sliceGradient(c call) *graph.Node {
	s, dims := spanOf(c), slices.Clone(c.shape.Dims)
	if s.err != nil {
		return c.fail(c.node, s.err)
	}
	dims[s.axis] = s.count
	part := graph.Reshape(c.args[1], dims...)
	return nn.Pad(part, graph.ScalarLike(part, 0), s.axis, s.start, c.shape.Dims[s.axis]-s.limit(), s.step-1)
}
