package nn

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// Moments returns the mean and the population variance of each feature: two
// vectors as long as x's feature axis, taken over all of its other axes.
func Moments(x *graph.Node, axis int) (mean, variance *graph.Node) {
	f, bad := featuresOf(x, axis)
	if bad != nil {
		return bad, bad
	}
	mean = Mean(x, f.others...)
	return mean, Mean(square(graph.Sub(x, f.spread(mean))), f.others...)
}

// BatchNorm returns (x − mean) ÷ √(variance + epsilon) × scale + offset. All but
// x are vectors along its feature axis. In training, mean and variance are x's Moments.
func BatchNorm(x, scale, offset, mean, variance *graph.Node, epsilon float64, axis int) *graph.Node {
	f, bad := featuresOf(x, axis, scale, offset, mean, variance)
	if bad != nil {
		return bad
	}
	gain := graph.Mul(scale, Rsqrt(plus(variance, epsilon)))
	return graph.Add(graph.Mul(graph.Sub(x, f.spread(mean)), f.spread(gain)), f.spread(offset))
}

// BatchNormGradient carries dy, the gradient of a loss by BatchNorm's result,
// back to its operands. mean and variance must be x's Moments.
func BatchNormGradient(x, scale, mean, variance, dy *graph.Node, epsilon float64, axis int) (dx, dScale, dOffset *graph.Node) {
	f, bad := featuresOf(x, axis, scale, mean, variance)
	if bad != nil {
		return bad, bad, bad
	}
	dy = graph.Broadcast(dy, f.dims...)
	inverse := Rsqrt(plus(variance, epsilon))
	normal := graph.Mul(graph.Sub(x, f.spread(mean)), f.spread(inverse))
	dScale = graph.Reduce(graph.OpAdd, graph.Mul(dy, normal), f.others...)
	dOffset = graph.Reduce(graph.OpAdd, dy, f.others...)
	throughMoments := graph.Add(f.spread(average(dOffset, x, f.others)), graph.Mul(normal, f.spread(average(dScale, x, f.others))))
	return graph.Mul(f.spread(graph.Mul(scale, inverse)), graph.Sub(dy, throughMoments)), dScale, dOffset
}

// features divides a tensor's axes into the feature axis and the others.
type features struct {
	dims, others []int
	axis         int
}

// featuresOf returns a failed node unless x has the axis and the vectors lie along it.
func featuresOf(x *graph.Node, axis int, vectors ...*graph.Node) (features, *graph.Node) {
	args := append([]*graph.Node{x}, vectors...)
	if bad := graph.Failed(args...); bad != nil {
		return features{}, bad
	}
	if axis < 0 || axis >= x.Shape.Rank() || !x.Shape.DType.Is(layouts.Float) {
		return features{}, graph.Errorf("batchnorm", args, "the operand must hold floats and have an axis %d", axis)
	}
	for _, vector := range vectors {
		if want := layouts.NewShape(x.Shape.DType, x.Shape.Dims[axis]); !vector.Shape.Equal(want) {
			return features{}, graph.Errorf("batchnorm", args, "the parameters and moments must be %v", want)
		}
	}
	f := features{dims: x.Shape.Dims, axis: axis}
	for a := range x.Shape.Rank() {
		if a != axis {
			f.others = append(f.others, a)
		}
	}
	return f, nil
}

func (f features) spread(vector *graph.Node) *graph.Node {
	return graph.BroadcastInDim(vector, f.dims, f.axis)
}
