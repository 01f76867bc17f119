package order

import (
	"fmt"
	"math"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// Direction says which elements come first. Either way −0 equals +0, and NaNs come last.
type Direction bool

// The directions.
const (
	Ascending  Direction = false
	Descending Direction = true
)

// SortBy returns the operands, reordered along an axis so that key is in order.
// They have key's dimensions, and any element types.
func SortBy(key *graph.Node, axis int, d Direction, operands ...*graph.Node) []*graph.Node {
	l, bad := linesOf("sort", axis, append([]*graph.Node{key}, operands...))
	if bad == nil && key.Shape.DType.Is(layouts.Complex) {
		bad = graph.Errorf("sort", []*graph.Node{key}, "complex numbers have no order")
	}
	switch {
	case bad != nil:
		return failures(bad, len(operands))
	case l.inOrder():
		return slices.Clone(operands)
	}
	return picker{lines: l, name: "sort", count: l.length, axis: axis}.invoke(keys(l.rows(key), d), operands)
}

// TopK returns the first k elements that sorting x along an axis would give, and
// their Int32 indices.
func TopK(x *graph.Node, k, axis int, d Direction) (values, indices *graph.Node) {
	args := []*graph.Node{x}
	l, bad := linesOf("topk", axis, args)
	switch {
	case bad != nil:
	case x.Shape.DType.Is(layouts.Complex):
		bad = graph.Errorf("topk", args, "complex numbers have no order")
	case k < 0 || k > l.length:
		bad = graph.Errorf("topk", args, "axis %d does not have %d elements", axis, k)
	default:
		p := picker{lines: l, name: "topk", count: k, axis: axis, indices: true}
		candidates, hints := p.shortlist(x, d)
		results := p.invoke(candidates, args, hints...)
		return results[0], results[len(results)-1]
	}
	return bad, bad
}

// Sort returns the operands, reordered together along an axis. The comparator
// takes two scalars of each operand in turn, a left and a right one, and then the
// captured nodes. It returns whether the left elements belong before the right
// ones. Whatever it returns, each line is a permutation of what it was.
func Sort(comparator graph.Function, axis int, operands []*graph.Node, captured ...*graph.Node) []*graph.Node {
	l, bad := linesOf("sort", axis, operands)
	if bad == nil {
		bad = graph.Failed(captured...)
	}
	if bad != nil {
		return failures(bad, len(operands))
	}
	if err := checkComparator(comparator, operands, captured); err != nil {
		return failures(graph.Errorf("sort", operands, "%w", err), len(operands))
	}
	if l.inOrder() {
		return slices.Clone(operands)
	}
	flat := make([]*graph.Node, len(operands))
	for i, x := range operands {
		flat[i] = graph.Reshape(x, x.Shape.Size())
	}
	if key, d := keyOf(comparator, len(operands)); key != nil {
		each := vectorised(graph.Function{Graph: comparator.Graph, Outputs: []*graph.Node{key}}, interleave(flat, flat), captured)
		return SortBy(graph.Reshape(each, operands[0].Shape.Dims...), axis, d, operands...)
	}
	places := l.network(comparator, flat, captured)
	for i, x := range operands {
		flat[i] = graph.Reshape(graph.TakeRows(flat[i], places), x.Shape.Dims...)
	}
	return flat
}

func checkComparator(f graph.Function, operands, captured []*graph.Node) error {
	if err := f.Err(); err != nil {
		return err
	}
	var want []layouts.Shape
	for _, x := range interleave(operands, operands) {
		want = append(want, layouts.NewShape(x.Shape.DType))
	}
	want = append(want, graph.Shapes(captured)...)
	if takes := graph.Shapes(f.Graph.Parameters()); !slices.EqualFunc(takes, want, layouts.Shape.Equal) {
		return fmt.Errorf("the comparator takes %v, and should take %v", takes, want)
	}
	if len(f.Outputs) != 1 || !f.Outputs[0].Shape.Equal(layouts.NewShape(layouts.Bool)) {
		return fmt.Errorf("the comparator returns %v, and should return one bool", graph.Shapes(f.Outputs))
	}
	return nil
}

func interleave(left, right []*graph.Node) []*graph.Node {
	var both []*graph.Node
	for i := range left {
		both = append(both, left[i], right[i])
	}
	return both
}

func failures(bad *graph.Node, count int) []*graph.Node {
	return slices.Repeat([]*graph.Node{bad}, max(count, 1))
}

// lines sees a tensor as three axes, and orders it along the middle one.
type lines struct{ outer, length, inner int }

func linesOf(op string, axis int, operands []*graph.Node) (lines, *graph.Node) {
	if bad := graph.Failed(operands...); bad != nil {
		return lines{}, bad
	}
	if len(operands) == 0 {
		return lines{}, graph.Errorf(op, nil, "there are no operands")
	}
	switch dims := operands[0].Shape.Dims; {
	case slices.ContainsFunc(operands, func(x *graph.Node) bool { return !slices.Equal(x.Shape.Dims, dims) }):
		return lines{}, graph.Errorf(op, operands, "the dimensions differ")
	case axis < 0 || axis >= len(dims):
		return lines{}, graph.Errorf(op, operands, "there is no axis %d", axis)
	case dims[axis] > math.MaxInt32:
		return lines{}, graph.Errorf(op, operands, "axis %d is too long for an i32 index", axis)
	default:
		return lines{layouts.Product(dims[:axis]), dims[axis], layouts.Product(dims[axis+1:])}, nil
	}
}

func (l lines) number() int { return l.outer * l.inner }

func (l lines) inOrder() bool { return l.length <= 1 || l.number() == 0 }

// rows returns x with each line along its last axis.
func (l lines) rows(x *graph.Node) *graph.Node {
	return graph.Transpose(graph.Reshape(x, l.outer, l.length, l.inner), 0, 2, 1)
}

// key is the Go type of what keys returns.
type key interface{ int32 | int64 }

// keys returns signed integers of 32 or 64 bits that rise as x's elements go in a direction.
func keys(x *graph.Node, d Direction) *graph.Node {
	g, t := x.Graph(), x.Shape.DType
	wide := layouts.Sized(layouts.Signed, max(t.Size(), 4))
	if t.Is(layouts.Float) {
		bits := graph.Convert(graph.Bitcast(x, layouts.Sized(layouts.Signed, t.Size())), wide)
		size := graph.Apply(graph.OpAnd, bits, g.ScalarBits(wide, 1<<(8*t.Size()-1)-1))
		sign := graph.Apply(graph.OpShiftRight, bits, g.Scalar(wide, float64(8*wide.Size()-1)))
		a, b := graph.Apply(graph.OpXor, size, sign), sign
		if d == Descending {
			a, b = b, a
		}
		isNaN := graph.Apply(graph.OpLess, g.ScalarBits(wide, t.Bits(t.Greatest())), size)
		return graph.Select(isNaN, g.Scalar(wide, math.Inf(1)), graph.Sub(a, b))
	}
	x = graph.Convert(x, wide)
	if t.Is(layouts.Unsigned) {
		x = graph.Apply(graph.OpXor, x, g.Scalar(wide, math.Inf(-1)))
	}
	if d == Descending {
		x = graph.Apply(graph.OpNot, x)
	}
	return x
}
