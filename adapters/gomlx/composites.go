package gomlx

import (
	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/graphcompiler/nn"
)

func (f *function) BatchNormForInference(x, scale, offset, mean, variance value, epsilon float32, axis int) (value, error) {
	y := nn.BatchNorm(f.node(x), f.node(scale), f.node(offset), f.node(mean), f.node(variance), float64(epsilon), axis)
	return f.result(compute.OpTypeBatchNormForInference, y)
}

func (f *function) BatchNormForTraining(x, scale, offset value, epsilon float32, axis int) (value, value, value, error) {
	mean, variance := nn.Moments(f.node(x), axis)
	y := nn.BatchNorm(f.node(x), f.node(scale), f.node(offset), mean, variance, float64(epsilon), axis)
	if err := f.check(compute.OpTypeBatchNormForTraining, y); err != nil {
		return nil, nil, nil, err
	}
	return y, mean, variance, nil
}

func (f *function) BatchNormGradient(x, scale, mean, variance, dy value, epsilon float32, axis int) (value, value, value, error) {
	dx, dScale, dOffset := nn.BatchNormGradient(f.node(x), f.node(scale), f.node(mean), f.node(variance), f.node(dy), float64(epsilon), axis)
	if err := f.check(compute.OpTypeBatchNormGradient, dx); err != nil {
		return nil, nil, nil, err
	}
	return dx, dScale, dOffset, nil
}

// RNGBitGenerator offers only Philox. GoMLX builds the other counter-based generators from primitives.
func (f *function) RNGBitGenerator(state value, shape shapes.Shape, algorithm compute.RNGAlgorithm) (value, value, error) {
	const op = compute.OpTypeRNGBitGenerator
	if algorithm != compute.RNGDefault && algorithm != compute.RNGPhilox {
		return nil, nil, notImplemented(op.String() + " with " + algorithm.String())
	}
	layout, err := kilnShape(shape)
	if err != nil {
		return nil, nil, failed(op, err)
	}
	bits, next := nn.Philox(f.node(state), layout)
	if err := f.check(op, bits, next); err != nil {
		return nil, nil, err
	}
	return next, bits, nil
}
