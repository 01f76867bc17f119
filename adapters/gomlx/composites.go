package gomlx

import (
	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
)

func init() {
	supports(compute.OpTypeBatchNormForInference, compute.OpTypeBatchNormForTraining, compute.OpTypeBatchNormGradient, compute.OpTypeRNGBitGenerator)
}

func (f *function) BatchNormForInference(x, scale, offset, mean, variance value, epsilon float32, axis int) (value, error) {
	return f.apply(compute.OpTypeBatchNormForInference, like(0), func(x []*graph.Node) *graph.Node {
		return nn.BatchNorm(x[0], x[1], x[2], x[3], x[4], float64(epsilon), axis)
	}, x, scale, offset, mean, variance)
}

func operandAndTwoScales(x []shapes.Shape) ([]shapes.Shape, error) {
	return []shapes.Shape{x[0], x[1], x[1]}, nil
}

func (f *function) BatchNormForTraining(x, scale, offset value, epsilon float32, axis int) (value, value, value, error) {
	return three(f.applyMany(compute.OpTypeBatchNormForTraining, operandAndTwoScales, func(x []*graph.Node) []*graph.Node {
		mean, variance := nn.Moments(x[0], axis)
		return []*graph.Node{nn.BatchNorm(x[0], x[1], x[2], mean, variance, float64(epsilon), axis), mean, variance}
	}, x, scale, offset))
}

func (f *function) BatchNormGradient(x, scale, mean, variance, dy value, epsilon float32, axis int) (value, value, value, error) {
	return three(f.applyMany(compute.OpTypeBatchNormGradient, operandAndTwoScales, func(x []*graph.Node) []*graph.Node {
		dx, dScale, dOffset := nn.BatchNormGradient(x[0], x[1], x[2], x[3], x[4], float64(epsilon), axis)
		return []*graph.Node{dx, dScale, dOffset}
	}, x, scale, mean, variance, dy))
}

// RNGBitGenerator offers only Philox. GoMLX builds the other counter-based generators from primitives.
func (f *function) RNGBitGenerator(state value, shape shapes.Shape, algorithm compute.RNGAlgorithm) (value, value, error) {
	const op = compute.OpTypeRNGBitGenerator
	if algorithm != compute.RNGDefault && algorithm != compute.RNGPhilox {
		return nil, nil, notImplemented(op.String() + " with " + algorithm.String())
	}
	shape = shape.Clone()
	return two(f.applyMany(op, func(x []shapes.Shape) ([]shapes.Shape, error) {
		return []shapes.Shape{x[0], shape}, checkStatic(shape)
	}, func(x []*graph.Node) []*graph.Node {
		bits, next := nn.Philox(x[0], carrier(shape))
		return []*graph.Node{next, bits}
	}, state))
}
