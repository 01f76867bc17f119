package nn

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// BatchNorm returns (x − mean) ÷ √(variance + epsilon) × scale + offset. All but
// x are vectors along its feature axis.
func BatchNorm(x, scale, offset, mean, variance *graph.Node, epsilon float64, axis int) *graph.Node {
	f, bad := featuresOf(x, axis, scale, offset, mean, variance)
	if bad != nil {
		return bad
	}
	gain := graph.Mul(Widen(scale), Rsqrt(plus(Widen(variance), epsilon)))
	return f.narrowed(graph.Add(graph.Mul(graph.Sub(Widen(x), f.spread(mean)), f.spread(gain)), f.spread(offset)))
}

// BatchNormTraining is BatchNorm by the mean and the population variance of x's
// own features, which it also returns.
func BatchNormTraining(x, scale, offset *graph.Node, epsilon float64, axis int) (y, mean, variance *graph.Node) {
	f, bad := featuresOf(x, axis, scale, offset)
	if bad != nil {
		return bad, bad, bad
	}
	x = Widen(x)
	mean = Mean(x, f.others...)
	variance = Mean(square(graph.Sub(x, f.spread(mean))), f.others...)
	y = BatchNorm(x, Widen(scale), Widen(offset), mean, variance, epsilon, axis)
	return f.narrowed(y), f.narrowed(mean), f.narrowed(variance)
}

// BatchNormGradient carries dy, the gradient of a loss by BatchNormTraining's
// result, back to its operands. mean and variance are those that it returned.
func BatchNormGradient(x, scale, mean, variance, dy *graph.Node, epsilon float64, axis int) (dx, dScale, dOffset *graph.Node) {
	f, bad := featuresOf(x, axis, scale, mean, variance)
	if bad != nil {
		return bad, bad, bad
	}
	dy = Widen(graph.Broadcast(dy, f.dims...))
	inverse := Rsqrt(plus(Widen(variance), epsilon))
	normal := graph.Mul(graph.Sub(Widen(x), f.spread(mean)), f.spread(inverse))
	dScale = graph.Reduce(graph.OpAdd, graph.Mul(dy, normal), f.others...)
	dOffset = graph.Reduce(graph.OpAdd, dy, f.others...)
	throughMoments := graph.Add(f.spread(average(dOffset, x, f.others)), graph.Mul(normal, f.spread(average(dScale, x, f.others))))
	dx = graph.Mul(f.spread(graph.Mul(Widen(scale), inverse)), graph.Sub(dy, throughMoments))
	return f.narrowed(dx), f.narrowed(dScale), f.narrowed(dOffset)
}

// features divides a tensor's axes into the feature axis and the others. The work
// is done in the wide type, as a 16-bit float holds neither epsilon nor the sums.
type features struct {
	dtype        layouts.DType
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
	return features{x.Shape.DType, x.Shape.Dims, ints.Others(x.Shape.Rank(), axis), axis}, nil
}

func (f features) spread(vector *graph.Node) *graph.Node {
	return graph.BroadcastInDim(Widen(vector), f.dims, f.axis)
}

func (f features) narrowed(x *graph.Node) *graph.Node { return graph.Convert(x, f.dtype) }
