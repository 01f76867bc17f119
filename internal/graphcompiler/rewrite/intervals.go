package rewrite

import (
	"math"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// interval holds the least and the greatest of some integers.
type interval struct{ least, greatest int64 }

// anything stands for numbers of which nothing is known, and which need not be whole.
var anything = interval{math.MinInt64, math.MaxInt64}

func (i interval) within(o interval) bool { return i.least >= o.least && i.greatest <= o.greatest }

// small reports whether the integers, and sums of a few, are exact in f32.
func (i interval) small() bool { return i.within(interval{-1 << 20, 1 << 20}) }

func (i interval) magnitude() float64 { return max(-float64(i.least), float64(i.greatest)) }

// wholeScalar returns the value of a constant, if that is one whole number.
func wholeScalar(n *graph.Node) (int64, bool) {
	if n.Kind != graph.KindConstant || n.Shape.Size() != 1 {
		return 0, false
	}
	switch t, bits := n.Shape.DType, n.Literal.Bits(); {
	case t == layouts.Float32:
		x := math.Float32frombits(uint32(bits))
		return int64(x), float32(int32(x)) == x
	case t.Is(layouts.Signed):
		spare := 64 - 8*t.Size()
		return int64(bits<<spare) >> spare, true
	default:
		return int64(bits), t.Is(layouts.Unsigned) && t.Size() < 8
	}
}

func rangeOfType(t layouts.DType) interval {
	switch bits := 8 * t.Size(); {
	case !t.Is(layouts.Integer) || bits > 32:
		return anything
	case t.Is(layouts.Signed):
		return interval{-1 << (bits - 1), 1<<(bits-1) - 1}
	default:
		return interval{0, 1<<bits - 1}
	}
}

// rangeOf returns bounds on n's elements, if they are known to be integers.
func rangeOf(n *graph.Node) interval {
	const maxSteps = 8
	return rangeWithin(n, maxSteps)
}

func rangeWithin(n *graph.Node, steps int) interval {
	n = Source(n)
	t := n.Shape.DType
	whole := rangeOfType(t)
	if x, ok := wholeScalar(n); ok {
		return interval{x, x}
	}
	if n.Kind != graph.KindElementwise || steps == 0 || !t.Is(layouts.Integer) && t != layouts.Float32 {
		return whole
	}
	x, y, found := rangeWithin(n.Args[0], steps-1), anything, anything
	if len(n.Args) == 2 {
		y = rangeWithin(n.Args[1], steps-1)
	}
	count := y.least == y.greatest && y.within(interval{0, 31})
	switch {
	case n.Op == graph.OpAnd && y.least >= 0:
		found = interval{0, y.greatest}
	case n.Op == graph.OpShiftRight && count && x != anything:
		found = interval{x.least >> y.least, x.greatest >> y.least}
	case !x.small():
	case n.Op == graph.OpConvert:
		found = x
	case n.Op == graph.OpShiftRight && x.least >= 0:
		found = interval{0, x.greatest}
	case n.Op == graph.OpShiftLeft && count:
		found = interval{x.least << y.least, x.greatest << y.least}
	case !y.small():
	case n.Op == graph.OpAdd, n.Op == graph.OpOr && min(x.least, y.least) == 0:
		found = interval{x.least + y.least, x.greatest + y.greatest}
	case n.Op == graph.OpSub:
		found = interval{x.least - y.greatest, x.greatest - y.least}
	}
	if n.Op == graph.OpOr {
		found.least = min(found.least, 0)
	}
	if !found.within(whole) || t == layouts.Float32 && !found.small() {
		return whole
	}
	return found
}
