package quant

import (
	"math"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/layouts"
)

// Saturate limits floats, infinities included, to the finite range of a float
// type. Converting the result to an 8-bit float is OCP's saturating mode.
func Saturate(x *graph.Node, t layouts.DType) *graph.Node {
	if bad := checkRounding("saturate", x, t, layouts.Float); bad != nil {
		return bad
	}
	largest := min(t.Format().Largest(), x.Shape.DType.Format().Largest())
	return nn.Clamp(x, graph.ScalarLike(x, -largest), graph.ScalarLike(x, largest))
}

// RoundStochastically converts floats to a float or an integer type. A number
// between two of the type's becomes either, with the chances that keep its mean.
// Beyond the type's range it goes on as graph.Convert does.
//
// state is that of nn.SplitMix64: a seed and a count, as two Uint64. next is the
// state that gives fresh choices. An element's choice depends only on the state and its
// position, whatever the threads and the target, and the random bits are never stored.
// From Float32, the chances are exact to 2⁻²⁴.
func RoundStochastically(state, x *graph.Node, t layouts.DType) (rounded, next *graph.Node) {
	if bad := checkRounding("stochastic rounding", x, t, layouts.Number); bad != nil {
		return bad, bad
	}
	x = nn.Widen(x)
	_, next = nn.SplitMix64(state, layouts.NewShape(layouts.Uint64, x.Shape.Dims...))
	step := graph.ScalarLike(x, 1)
	if t.Is(layouts.Float) {
		step = spacing(x, t)
	}
	// All of this is exact, as the step is a power of two.
	steps := graph.Div(graph.Apply(graph.OpAbs, x), step)
	below := graph.Apply(graph.OpFloor, steps)
	up := graph.Apply(graph.OpLess, nn.Uniform(state, x.Shape, 0, 1), graph.Sub(steps, below))
	size := graph.Mul(graph.Add(below, graph.Convert(up, x.Shape.DType)), step)
	return graph.Convert(graph.Select(nn.SignBit(x), graph.Apply(graph.OpNeg, size), size), t), next
}

// spacing returns how far apart the numbers of a float type lie around x. It is finite and positive.
func spacing(x *graph.Node, t layouts.DType) *graph.Node {
	from, to := x.Shape.DType.Format(), t.Format()
	bits := graph.Bitcast(x, layouts.Sized(layouts.Unsigned, x.Shape.DType.Size()))
	like := func(pattern uint64) *graph.Node { return x.Graph().ScalarBits(bits.Shape.DType, pattern) }
	least := x.Shape.DType.Bits(math.Ldexp(1, max(to.LeastExponent(), from.LeastExponent())))
	power := nn.Clamp(graph.Apply(graph.OpAnd, bits, like(from.Overflow())), like(least), like(from.Overflow()-1<<from.Fraction))
	return graph.Mul(graph.Bitcast(power, x.Shape.DType), graph.ScalarLike(x, math.Ldexp(1, -min(to.Fraction, from.Fraction))))
}

// QuantizeStochastically is Quantize that rounds as RoundStochastically does.
func QuantizeStochastically(state, x *graph.Node, scale, zero Grid, t layouts.DType) (codes, next *graph.Node) {
	if nearest := Quantize(x, scale, zero, t); nearest.Err() != nil {
		return nearest, nearest
	}
	return RoundStochastically(state, zero.apply(graph.OpAdd, scale.apply(graph.OpDiv, nn.Widen(x))), t)
}

func checkRounding(op string, x *graph.Node, t layouts.DType, to layouts.Class) *graph.Node {
	if bad := graph.Failed(x); bad != nil {
		return bad
	}
	if !x.Shape.DType.Is(layouts.Float) || !t.Is(to) {
		return graph.Errorf(op, []*graph.Node{x}, "it takes floats, and cannot round to %v from these", t)
	}
	return nil
}
