package nn

import (
	"math"

	"github.com/kiln/kiln/graphcompiler/graph"
)

// The constants of Selu and GeluTanh.
const (
	seluAlpha = 1.6732632423543772
	seluScale = 1.0507009873554805
	geluScale = math.Sqrt2 / math.SqrtPi
	geluCubic = 0.044715
)

// Relu returns max(x, 0).
func Relu(x *graph.Node) *graph.Node { return graph.Apply(graph.OpMax, x, graph.ScalarLike(x, 0)) }

// SquaredRelu returns max(x, 0)².
func SquaredRelu(x *graph.Node) *graph.Node { return square(Relu(x)) }

// LeakyRelu returns x, times slope where it is negative.
func LeakyRelu(x *graph.Node, slope float64) *graph.Node {
	return graph.Select(below(x, 0), times(x, slope), x)
}

// Selu returns the scaled exponential linear unit.
func Selu(x *graph.Node) *graph.Node {
	return times(graph.Select(above(x, 0), x, times(graph.Apply(graph.OpExpm1, x), seluAlpha)), seluScale)
}

// Softplus returns log(1 + exp(x)). Large values do not overflow.
func Softplus(x *graph.Node) *graph.Node {
	small := graph.Apply(graph.OpExp, graph.Apply(graph.OpNeg, graph.Apply(graph.OpAbs, x)))
	return graph.Add(Relu(x), graph.Apply(graph.OpLog1p, small))
}

// SharpSoftplus returns Softplus(beta·x) ÷ beta, which nears Relu as beta grows.
func SharpSoftplus(x *graph.Node, beta float64) *graph.Node {
	return times(Softplus(times(x, beta)), 1/beta)
}

// HardSigmoid returns slope·x + ½, clamped to [0, 1].
func HardSigmoid(x *graph.Node, slope float64) *graph.Node {
	return Clamp(plus(times(x, slope), 0.5), graph.ScalarLike(x, 0), graph.ScalarLike(x, 1))
}

// HardSwish returns x × HardSigmoid(x, ⅙).
func HardSwish(x *graph.Node) *graph.Node { return graph.Mul(x, HardSigmoid(x, 1.0/6)) }

// Silu returns x × logistic(x), which is also called swish.
func Silu(x *graph.Node) *graph.Node { return graph.Mul(x, graph.Apply(graph.OpLogistic, x)) }

// SwiGLU returns Silu of the first half of x's last axis, times the second half.
func SwiGLU(x *graph.Node) *graph.Node {
	gate, value := halves(x)
	return graph.Mul(Silu(gate), value)
}

func halves(x *graph.Node) (first, second *graph.Node) {
	if bad := graph.Failed(x); bad != nil {
		return bad, bad
	}
	last := x.Shape.Rank() - 1
	if last < 0 || x.Shape.Dims[last]%2 != 0 {
		bad := graph.Errorf("swiglu", []*graph.Node{x}, "it needs a last axis of even size")
		return bad, bad
	}
	half := x.Shape.Dims[last] / 2
	return graph.SliceAxis(x, last, 0, half), graph.SliceAxis(x, last, half, 2*half)
}

// Gelu returns x × Φ(x), where Φ is the standard normal distribution function.
func Gelu(x *graph.Node) *graph.Node { return graph.Mul(x, phi(x)) }

func phi(x *graph.Node) *graph.Node {
	return plus(times(graph.Apply(graph.OpErf, times(x, 1/math.Sqrt2)), 0.5), 0.5)
}

// GeluTanh returns the usual approximation of Gelu by a hyperbolic tangent.
func GeluTanh(x *graph.Node) *graph.Node { return graph.Mul(x, phiByTanh(x)) }

// phiByTanh uses (1 + tanh u) ÷ 2 = logistic 2u, which does not cancel for negative u.
func phiByTanh(x *graph.Node) *graph.Node {
	return graph.Apply(graph.OpLogistic, graph.Mul(x, plus(times(square(x), 2*geluScale*geluCubic), 2*geluScale)))
}
