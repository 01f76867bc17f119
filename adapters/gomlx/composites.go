package gomlx

import (
	"cmp"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
)

func init() {
	supports(compute.OpTypeBatchNormForInference, compute.OpTypeBatchNormForTraining, compute.OpTypeBatchNormGradient, compute.OpTypeRNGBitGenerator)
}

func (f *function) BatchNormForInference(x, scale, offset, mean, variance value, epsilon float32, axis int) (value, error) {
	return f.apply(compute.OpTypeBatchNormForInference, likeFirst, func(x []*graph.Node) *graph.Node {
		return nn.BatchNorm(x[0], x[1], x[2], x[3], x[4], float64(epsilon), axis)
	}, x, scale, offset, mean, variance)
}

func operandAndTwoScales(x []shapes.Shape) ([]shapes.Shape, error) {
	return []shapes.Shape{x[0], x[1], x[1]}, nil
}

func (f *function) BatchNormForTraining(x, scale, offset value, epsilon float32, axis int) (value, value, value, error) {
	return three(f.applyMany(compute.OpTypeBatchNormForTraining, operandAndTwoScales, func(x []*graph.Node) []*graph.Node {
		y, mean, variance := nn.BatchNormTraining(x[0], x[1], x[2], float64(epsilon), axis)
		return []*graph.Node{y, mean, variance}
	}, x, scale, offset))
}

func (f *function) BatchNormGradient(x, scale, mean, variance, dy value, epsilon float32, axis int) (value, value, value, error) {
	return three(f.applyMany(compute.OpTypeBatchNormGradient, operandAndTwoScales, func(x []*graph.Node) []*graph.Node {
		dx, dScale, dOffset := nn.BatchNormGradient(x[0], x[1], x[2], x[3], x[4], float64(epsilon), axis)
		return []*graph.Node{dx, dScale, dOffset}
	}, x, scale, mean, variance, dy))
}

var generators = map[compute.RNGAlgorithm]nn.Generator{
	compute.RNGDefault: nn.Philox, compute.RNGPhilox: nn.Philox, compute.RNGThreeFry: nn.ThreeFry,
	compute.RNGSplitMix64: nn.SplitMix64, compute.RNGPCG: nn.PCG, compute.RNGChaCha8: nn.ChaCha8,
}

func (f *function) RNGBitGenerator(state value, shape shapes.Shape, algorithm compute.RNGAlgorithm) (value, value, error) {
	const op = compute.OpTypeRNGBitGenerator
	generate := generators[algorithm]
	if generate == nil {
		return nil, nil, notImplemented(op.String() + " with " + algorithm.String())
	}
	shape = shape.Clone()
	return two(f.applySized(op, sizesOf(shape), func(x []shapes.Shape) ([]shapes.Shape, error) {
		next, bits, err := shapeinference.RNGBitGenerator(cmp.Or(algorithm, compute.RNGPhilox).StateShape(), x[0], shape)
		return []shapes.Shape{next, bits}, err
	}, func(_ *graph.Graph, x []*graph.Node, dims []int) []*graph.Node {
		bits, next := generate(x[0], carrier(withDims(shape, dims)))
		return []*graph.Node{next, bits}
	}, state))
}
