package gomlx

import (
	"errors"
	"fmt"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
)

func init() {
	supports(compute.OpTypeFusedSoftmax, compute.OpTypeFusedLayerNorm, compute.OpTypeFusedLayerNormVJP)
}

func (f *function) FusedSoftmax(x value, axis int) (value, error) {
	return f.apply(compute.OpTypeFusedSoftmax, func(x []shapes.Shape) (shapes.Shape, error) {
		if !x[0].DType.IsFloat() || axis < 0 || axis >= x[0].Rank() {
			return x[0], fmt.Errorf("the operand must hold floats and have an axis %d", axis)
		}
		return x[0], nil
	}, func(x []*graph.Node) *graph.Node { return nn.Softmax(x[0], axis) }, x)
}

func (f *function) FusedLayerNorm(x, scale, offset value, config compute.FusedLayerNormConfig) (value, error) {
	own(&config.Axes)
	return f.apply(compute.OpTypeFusedLayerNorm,
		func(x []shapes.Shape) (shapes.Shape, error) { return x[0], checkNorm(x[0], config) },
		func(x []*graph.Node) *graph.Node { return norm(x, config).Apply(x[0]) },
		x, optional(scale), optional(offset))
}

func (f *function) FusedLayerNormVJP(x, dy, scale, offset value, config compute.FusedLayerNormConfig) (value, value, value, error) {
	own(&config.Axes)
	return three(f.applyOptional(compute.OpTypeFusedLayerNormVJP, []bool{true, scale != nil, offset != nil},
		func(x []shapes.Shape) ([]shapes.Shape, error) { return x[:3], checkNorm(x[0], config) },
		func(x []*graph.Node) []*graph.Node { return nodes(norm(x, config).Gradient(x[0], x[3])) },
		x, optional(scale), optional(offset), dy))
}

func checkNorm(x shapes.Shape, config compute.FusedLayerNormConfig) error {
	if t := config.NormalizationDType; !x.DType.IsFloat() || t != dtypes.InvalidDType && !t.IsFloat() {
		return errors.New("the operand and NormalizationDType must be floats")
	}
	for _, a := range normAxes(config, x.Rank()) {
		if a < 0 || a >= x.Rank() {
			return fmt.Errorf("axes %v are out of range", config.Axes)
		}
	}
	return nil
}

func normAxes(config compute.FusedLayerNormConfig, rank int) (axes []int) {
	if len(config.Axes) == 0 {
		return []int{rank - 1}
	}
	for _, a := range config.Axes {
		axes = append(axes, fromEnd(a, rank))
	}
	return axes
}

// fromEnd resolves an axis that, if it is negative, counts from the last.
func fromEnd(axis, rank int) int {
	if axis < 0 {
		return axis + rank
	}
	return axis
}

// norm takes the operand, the scale and the offset.
func norm(x []*graph.Node, config compute.FusedLayerNormConfig) nn.Norm {
	return nn.Norm{
		Axes: normAxes(config, x[0].Shape.Rank()), Epsilon: config.Epsilon, RMS: config.RMSNorm,
		Scale: x[1], Offset: x[2], ScaleShift: config.GammaOffset, Precision: kilnType(config.NormalizationDType),
	}
}
