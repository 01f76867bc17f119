package gomlx

import (
	"fmt"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
)

// activation is a function and its gradient. The gradient takes the operand if
// GoMLX's VJPRequiresInput says so, and otherwise the result.
type activation struct {
	apply    unaryRule
	gradient binaryRule
}

func activationFor(config compute.ActivationConfig) (activation, error) {
	if err := config.Validate(); err != nil {
		return activation{}, err
	}
	a, ok := map[compute.ActivationType]activation{
		compute.ActivationNone:            {unaryOp(graph.OpCopy), func(_, dy *graph.Node) *graph.Node { return dy }},
		compute.ActivationRelu:            {nn.Relu, nn.ReluGradient},
		compute.ActivationRelu2:           {nn.SquaredRelu, nn.SquaredReluGradient},
		compute.ActivationLeakyRelu:       withParameter(nn.LeakyRelu, nn.LeakyReluGradient, 0.3),
		compute.ActivationSelu:            {nn.Selu, nn.SeluGradient},
		compute.ActivationSoftplus:        withParameter(nn.SharpSoftplus, nn.SharpSoftplusGradient, config.EffectiveBeta()),
		compute.ActivationSigmoid:         {unaryOp(graph.OpLogistic), nn.LogisticGradient},
		compute.ActivationHardSigmoid:     withParameter(nn.HardSigmoid, nn.HardSigmoidGradient, 0.2),
		compute.ActivationTanh:            {unaryOp(graph.OpTanh), nn.TanhGradient},
		compute.ActivationSilu:            {nn.Silu, nn.SiluGradient},
		compute.ActivationHardSwish:       {nn.HardSwish, nn.HardSwishGradient},
		compute.ActivationSwiGLU:          {nn.SwiGLU, nn.SwiGLUGradient},
		compute.ActivationGelu:            {nn.Gelu, nn.GeluGradient},
		compute.ActivationGeluApproximate: {nn.GeluTanh, nn.GeluTanhGradient},
	}[config.Type]
	if !ok {
		return activation{}, fmt.Errorf("%v: %w", config.Type, compute.ErrNotImplemented)
	}
	return a, nil
}

func withParameter(apply func(*graph.Node, float64) *graph.Node, gradient func(_, _ *graph.Node, _ float64) *graph.Node, p float64) activation {
	return activation{
		func(x *graph.Node) *graph.Node { return apply(x, p) },
		func(x, dy *graph.Node) *graph.Node { return gradient(x, dy, p) },
	}
}

// of applies the activation, in at least 32 bits.
func (a activation) of(x *graph.Node) *graph.Node { return nn.ConvertLike(a.apply(nn.Widen(x)), x) }

// back carries dy back through the activation, in at least 32 bits.
func (a activation) back(from, dy *graph.Node) *graph.Node {
	return nn.ConvertLike(a.gradient(nn.Widen(from), nn.Widen(dy)), dy)
}

func (f *function) FusedActivation(x value, config compute.ActivationConfig) (value, error) {
	const op = compute.OpTypeFusedActivation
	a, err := activationFor(config)
	if err != nil {
		return nil, failed(op, err)
	}
	return f.apply(op,
		func(x []shapes.Shape) (shapes.Shape, error) { return shapeinference.FusedActivation(x[0], config) },
		func(x []*graph.Node) *graph.Node { return a.of(x[0]) }, x)
}

func (f *function) FusedActivationVJP(y, x, dy value, config compute.ActivationConfig) (value, error) {
	const op = compute.OpTypeFusedActivationVJP
	a, err := activationFor(config)
	if err != nil {
		return nil, failed(op, err)
	}
	return f.apply(op, func(x []shapes.Shape) (shapes.Shape, error) {
		return shapeinference.FusedActivationVJP(x[0], x[1], x[2], config)
	}, func(x []*graph.Node) *graph.Node {
		from := x[0]
		if config.Type.VJPRequiresInput() {
			from = x[1]
		} else if from == nil {
			from = a.apply(nn.Widen(x[1]))
		}
		return a.back(from, x[2])
	}, optional(y), optional(x), dy)
}

func init() { supports(compute.OpTypeFusedActivation, compute.OpTypeFusedActivationVJP) }
