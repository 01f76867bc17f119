package nn

import (
	"math"

	"github.com/kiln/kiln/graphcompiler/graph"
)

// Each function here carries dy, the gradient of a loss by an activation's
// result, back to its operand. It takes the result, y, where that is enough, so
// that the operand, x, need not be kept.

// ReluGradient is the gradient of Relu. It is 0 at 0.
func ReluGradient(y, dy *graph.Node) *graph.Node { return orZero(above(y, 0), dy) }

// SquaredReluGradient is the gradient of SquaredRelu.
func SquaredReluGradient(y, dy *graph.Node) *graph.Node {
	return graph.Mul(dy, times(graph.Apply(graph.OpSqrt, y), 2))
}

// LeakyReluGradient is the gradient of LeakyRelu with a positive slope.
func LeakyReluGradient(y, dy *graph.Node, slope float64) *graph.Node {
	return graph.Select(below(y, 0), times(dy, slope), dy)
}

// SeluGradient is the gradient of Selu.
func SeluGradient(y, dy *graph.Node) *graph.Node {
	return graph.Mul(dy, graph.Select(above(y, 0), graph.ScalarLike(y, seluScale), plus(y, seluScale*seluAlpha)))
}

// LogisticGradient is the gradient of graph.OpLogistic.
func LogisticGradient(y, dy *graph.Node) *graph.Node { return graph.Mul(dy, graph.Mul(y, oneMinus(y))) }

// TanhGradient is the gradient of graph.OpTanh.
func TanhGradient(y, dy *graph.Node) *graph.Node { return graph.Mul(dy, oneMinus(square(y))) }

// HardSigmoidGradient is the gradient of HardSigmoid.
func HardSigmoidGradient(y, dy *graph.Node, slope float64) *graph.Node {
	return orZero(graph.Apply(graph.OpAnd, above(y, 0), below(y, 1)), times(dy, slope))
}

// SharpSoftplusGradient is the gradient of SharpSoftplus.
func SharpSoftplusGradient(x, dy *graph.Node, beta float64) *graph.Node {
	return graph.Mul(dy, graph.Apply(graph.OpLogistic, times(x, beta)))
}

// HardSwishGradient is the gradient of HardSwish.
func HardSwishGradient(x, dy *graph.Node) *graph.Node {
	return orZero(above(x, -3), graph.Select(below(x, 3), graph.Mul(dy, plus(times(x, 1.0/3), 0.5)), dy))
}

// SiluGradient is the gradient of Silu.
func SiluGradient(x, dy *graph.Node) *graph.Node {
	gate := graph.Apply(graph.OpLogistic, x)
	return graph.Mul(dy, graph.Add(gate, LogisticGradient(gate, x)))
}

// SwiGLUGradient is the gradient of SwiGLU.
func SwiGLUGradient(x, dy *graph.Node) *graph.Node {
	gate, value := halves(x)
	if bad := graph.Failed(gate); bad != nil {
		return bad
	}
	return graph.Concat(x.Shape.Rank()-1, SiluGradient(gate, graph.Mul(dy, value)), graph.Mul(dy, Silu(gate)))
}

// GeluGradient is the gradient of Gelu.
func GeluGradient(x, dy *graph.Node) *graph.Node {
	density := times(graph.Apply(graph.OpExp, times(square(x), -0.5)), 1/(math.Sqrt2*math.SqrtPi))
	return graph.Mul(dy, graph.Add(phi(x), graph.Mul(x, density)))
}

// GeluTanhGradient is the gradient of GeluTanh.
func GeluTanhGradient(x, dy *graph.Node) *graph.Node {
	gate, inner := phiByTanh(x), plus(times(square(x), 6*geluScale*geluCubic), 2*geluScale)
	return graph.Mul(dy, graph.Add(gate, graph.Mul(LogisticGradient(gate, x), inner)))
}

// SoftmaxGradient returns the gradient for the operand of Softmax, given its
// result y and the gradient dy for that.
func SoftmaxGradient(y, dy *graph.Node, axis int) *graph.Node {
	return graph.Mul(graph.Sub(dy, graph.ReduceKeep(graph.OpAdd, graph.Mul(y, dy), axis)), y)
}

// LogSoftmaxGradient is SoftmaxGradient for LogSoftmax.
func LogSoftmaxGradient(y, dy *graph.Node, axis int) *graph.Node {
	return graph.Sub(dy, graph.Mul(graph.Apply(graph.OpExp, y), graph.ReduceKeep(graph.OpAdd, dy, axis)))
}
