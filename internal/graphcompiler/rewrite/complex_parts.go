package rewrite

import (
	"math"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// pair is a complex tensor as two real ones.
type pair struct{ re, im part }

// part is a real or boolean node, with methods that let formulas read from left to right.
type part struct{ *graph.Node }

func (x part) apply(op graph.Op, others ...part) part {
	args := []*graph.Node{x.Node}
	for _, y := range others {
		args = append(args, y.Node)
	}
	return part{graph.Apply(op, args...)}
}

func (x part) constant(value float64) part {
	return part{graph.Broadcast(graph.ScalarLike(x.Node, value), x.Shape.Dims...)}
}

func (x part) convert(t layouts.DType) part { return part{graph.Convert(x.Node, t)} }
func (x part) add(y part) part              { return x.apply(graph.OpAdd, y) }
func (x part) sub(y part) part              { return x.apply(graph.OpSub, y) }
func (x part) mul(y part) part              { return x.apply(graph.OpMul, y) }
func (x part) div(y part) part              { return x.apply(graph.OpDiv, y) }
func (x part) and(y part) part              { return x.apply(graph.OpAnd, y) }
func (x part) equal(y part) part            { return x.apply(graph.OpEqual, y) }
func (x part) neg() part                    { return x.apply(graph.OpNeg) }
func (x part) abs() part                    { return x.apply(graph.OpAbs) }
func (x part) plus(value float64) part      { return x.add(x.constant(value)) }
func (x part) times(value float64) part     { return x.mul(x.constant(value)) }
func (x part) is(value float64) part        { return x.equal(x.constant(value)) }
func (x part) below(value float64) part     { return x.apply(graph.OpLess, x.constant(value)) }
func (x part) above(value float64) part     { return x.constant(value).apply(graph.OpLess, x) }
func (x part) isInf() part                  { return x.abs().is(math.Inf(1)) }

// choose returns then where x holds, and otherwise elsewhere.
func (x part) choose(then, otherwise part) part { return x.apply(graph.OpSelect, then, otherwise) }

func (x part) choosePair(then, otherwise pair) pair {
	return pair{x.choose(then.re, otherwise.re), x.choose(then.im, otherwise.im)}
}

// but returns x, with a value in its place where a condition holds.
func (x part) but(value float64, where part) part { return where.choose(x.constant(value), x) }

// flipped returns x, negated where y has its sign bit set.
func (x part) flipped(y part) part {
	return part{graph.Bitcast(y.Node, layouts.Sized(layouts.Signed, y.Shape.DType.Size()))}.below(0).choose(x.neg(), x)
}

// scaling returns x × y, which is zero if x is, even for an infinite y.
func (x part) scaling(y part) part { return x.is(0).choose(x.flipped(y), x.mul(y)) }

// octaves returns the exponent of two at which x's type overflows.
func (x part) octaves() int {
	if x.Shape.DType == layouts.Float32 {
		return 128
	}
	return 1024
}

func (z pair) isZero() part { return z.re.is(0).and(z.im.is(0)) }
func (z pair) isInf() part  { return z.re.isInf().apply(graph.OpOr, z.im.isInf()) }

func (z pair) each(f func(part) part) pair { return pair{f(z.re), f(z.im)} }
