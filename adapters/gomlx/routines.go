package gomlx

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/graphcompiler/fft"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/order"
)

func init() { supports(compute.OpTypeSort, compute.OpTypeFusedTopK, compute.OpTypeFFT) }

// Sort is always stable. The comparator takes a left and a right scalar of each
// input in turn, as it does in GoMLX's own backends.
func (f *function) Sort(comparator compute.Function, axis int, _ bool, inputs ...value) ([]value, error) {
	infer := func(x []shapes.Shape) ([]shapes.Shape, error) {
		if len(x) == 0 || axis < -x[0].Rank() || axis >= x[0].Rank() {
			return nil, fmt.Errorf("there is no axis %d to sort along", axis)
		}
		return x, nil
	}
	return f.applyClosure(compute.OpTypeSort, comparator, infer, func(closure graph.Function, x, captured []*graph.Node) []*graph.Node {
		return order.Sort(closure, (axis+x[0].Shape.Rank())%x[0].Shape.Rank(), x, captured...)
	}, inputs...)
}

func (f *function) FusedTopK(operand value, k int, cfg compute.FusedTopKConfig) (values, indices value, err error) {
	infer := func(x []shapes.Shape) ([]shapes.Shape, error) {
		values, indices, err := shapeinference.FusedTopK(x[0], k, cfg)
		return []shapes.Shape{values, indices}, err
	}
	direction := order.Descending
	if cfg.Smallest {
		direction = order.Ascending
	}
	return two(f.applyMany(compute.OpTypeFusedTopK, infer, func(x []*graph.Node) []*graph.Node {
		values, indices := order.TopK(x[0], k, (cfg.Axis+x[0].Shape.Rank())%x[0].Shape.Rank(), direction)
		return []*graph.Node{values, indices}
	}, operand))
}

var transforms = map[compute.FFTType]func(*graph.Node, ...int) *graph.Node{
	compute.FFTForward:     fft.Forward,
	compute.FFTInverse:     fft.Inverse,
	compute.FFTForwardReal: fft.ForwardReal,
	compute.FFTInverseReal: fft.InverseReal,
}

func (f *function) FFT(operand value, kind compute.FFTType, lengths []int) (value, error) {
	own(&lengths)
	return f.apply(compute.OpTypeFFT, func(x []shapes.Shape) (shapes.Shape, error) { return fftShape(x[0], kind, lengths) },
		func(x []*graph.Node) *graph.Node {
			// The length of a dynamic axis is its size.
			known := slices.Clone(lengths)
			for a, d := range x[0].Shape.Dims[x[0].Shape.Rank()-len(known):] {
				if known[a] == shapes.DynamicDim {
					known[a] = d
				}
			}
			return transforms[kind](x[0], known...)
		}, operand)
}

func fftShape(x shapes.Shape, kind compute.FFTType, lengths []int) (shapes.Shape, error) {
	switch {
	case transforms[kind] == nil:
		return x, fmt.Errorf("%v is not a kind of transform", kind)
	case len(lengths) == 0 || len(lengths) > x.Rank():
		return x, fmt.Errorf("lengths %v are not one for each of some last axes", lengths)
	case kind == compute.FFTForward || kind == compute.FFTInverse:
		return x, nil
	}
	length, last, result := lengths[len(lengths)-1], x.Rank()-1, x.Clone()
	if length < 1 {
		return x, errors.New("the last length of a real transform must be known and positive")
	}
	if result.AxisNames != nil {
		result.AxisNames[last] = ""
	}
	result.DType, result.Dimensions[last] = x.DType.RealDType(), length
	if kind == compute.FFTForwardReal {
		result.DType, result.Dimensions[last] = dtypes.Complex64, length/2+1
		if x.DType == dtypes.Float64 {
			result.DType = dtypes.Complex128
		}
	}
	return result, nil
}
