package gomlx

import (
	"fmt"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
)

func init() {
	supports(compute.OpTypeFusedDense, compute.OpTypeFusedDenseVJP, compute.OpTypeFusedAttentionQKVProjection)
}

func dense(weight, bias *graph.Node, layout compute.DenseLayout) nn.Dense {
	return nn.Dense{Weight: weight, Bias: bias, Transposed: layout == compute.DenseLayoutOutputsInput}
}

func (f *function) FusedDense(x, weight, bias value, config compute.DenseConfig) (value, error) {
	const op = compute.OpTypeFusedDense
	a, err := activationFor(config.Activation)
	if err != nil {
		return nil, failed(op, err)
	}
	return f.apply(op,
		func(x []shapes.Shape) (shapes.Shape, error) {
			return shapeinference.FusedDense(x[0], x[1], x[2], config)
		},
		func(x []*graph.Node) *graph.Node { return a.of(dense(x[1], x[2], config.WeightLayout).Apply(x[0])) },
		x, weight, optional(bias))
}

func (f *function) FusedDenseVJP(x, weight, bias, y, dy value, config compute.DenseConfig) (value, value, value, error) {
	const op = compute.OpTypeFusedDenseVJP
	a, err := activationFor(config.Activation)
	if err != nil {
		return nil, nil, nil, failed(op, err)
	}
	return three(f.applyOptional(op, []bool{true, true, bias != nil}, func(x []shapes.Shape) ([]shapes.Shape, error) {
		dx, dWeight, dBias, err := shapeinference.FusedDenseVJP(x[0], x[1], x[2], x[3], x[4], config)
		return []shapes.Shape{dx, dWeight, dBias}, err
	}, func(x []*graph.Node) []*graph.Node {
		return nodes(dense(x[1], x[2], config.WeightLayout).Gradient(x[0], a.back(x[3], x[4])))
	}, x, weight, optional(bias), y, dy))
}

// FusedAttentionQKVProjection is three products, each of which writes its own result.
func (f *function) FusedAttentionQKVProjection(x, weight, queryBias, keyBias, valueBias value, querySize, keySize int) (value, value, value, error) {
	bounds := []int{0, querySize, querySize + keySize, querySize + 2*keySize}
	return three(f.applyMany(compute.OpTypeFusedAttentionQKVProjection, func(x []shapes.Shape) (results []shapes.Shape, err error) {
		if w := x[1]; min(querySize, keySize) < 1 || w.Rank() != 2 || w.Dimensions[1] != bounds[3] {
			return nil, fmt.Errorf("the weight must be a matrix of %d + 2 × %d columns, and both sizes positive", querySize, keySize)
		}
		results = make([]shapes.Shape, 3)
		for i, bias := range x[2:] {
			part := x[1].Clone()
			part.Dimensions[1] = bounds[i+1] - bounds[i]
			if results[i], err = shapeinference.FusedDense(x[0], part, bias, compute.DenseConfig{}); err != nil {
				return nil, err
			}
		}
		return results, nil
	}, func(x []*graph.Node) (results []*graph.Node) {
		for i, bias := range x[2:] {
			results = append(results, nn.Dense{Weight: graph.SliceAxis(x[1], 1, bounds[i], bounds[i+1]), Bias: bias}.Apply(x[0]))
		}
		return results
	}, x, weight, optional(queryBias), optional(keyBias), optional(valueBias)))
}
