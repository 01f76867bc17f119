package gomlx

import (
	"fmt"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/layouts"
)

func init() { supports(compute.OpTypeConvertDType, compute.OpTypeBitcast) }

// unpack returns the elements of a static shape, given its stored form.
func unpack(x *graph.Node, shape shapes.Shape) *graph.Node {
	if !isPacked(shape.DType) {
		return x
	}
	return nn.Unpack(x, shape.DType.Bits(), carrier(shape))
}

// pack returns the stored form of elements: for a packed dtype, a vector of bytes.
func pack(x *graph.Node, dtype dtypes.DType) *graph.Node {
	if !isPacked(dtype) {
		return x
	}
	return nn.Pack(x, dtype.Bits())
}

// unpackedOnly is the shape rule of an op that would give a wrong result on the bytes that carry a packed dtype.
func unpackedOnly(infer shapeRule) shapeRule {
	return func(x []shapes.Shape) (shapes.Shape, error) {
		if isPacked(x[0].DType) {
			return x[0], unsupportedType(x[0].DType)
		}
		return infer(x)
	}
}

// as is the shape rule of an op that changes only the dtype.
func as(dtype dtypes.DType) shapeRule {
	return func(x []shapes.Shape) (shapes.Shape, error) { return withType(x[0], dtype), nil }
}

func (f *function) ConvertDType(x value, dtype dtypes.DType) (value, error) {
	return f.apply(compute.OpTypeConvertDType, as(dtype), func(x []*graph.Node) *graph.Node { return convert(x[0], dtype) }, x)
}

func convert(x *graph.Node, dtype dtypes.DType) *graph.Node {
	if isPacked(dtype) {
		return nn.Narrow(x, kilnType(dtype), dtype.Bits())
	}
	return graph.Convert(x, kilnType(dtype))
}

func (f *function) Bitcast(x value, to dtypes.DType) (value, error) {
	from := dtypeOf(x)
	infer := func(x []shapes.Shape) (shapes.Shape, error) {
		if !kilnType(to).Valid() {
			return x[0], unsupportedType(to)
		}
		if sized(from).Bits() < sized(to).Bits() && x[0].IsScalar() {
			return x[0], fmt.Errorf("%v needs a last axis of %d", to, sized(to).Bits()/sized(from).Bits())
		}
		shape, err := shapeinference.Bitcast(withType(x[0], sized(from)), sized(to))
		return withType(shape, to), err
	}
	return f.apply(compute.OpTypeBitcast, infer, func(x []*graph.Node) *graph.Node {
		if !isPacked(from) && !isPacked(to) {
			return nn.Bitcast(x[0], kilnType(to))
		}
		shape, err := infer([]shapes.Shape{withType(hostShape(x[0].Shape), from)})
		if err != nil {
			return graph.Errorf("bitcast", x, "%w", err)
		}
		bytes := pack(x[0], from)
		if isPacked(to) {
			return unpack(nn.Bitcast(bytes, layouts.Uint8), shape)
		}
		return graph.Reshape(nn.Bitcast(graph.Reshape(bytes, shape.Size(), sized(to).Size()), kilnType(to)), shape.Dimensions...)
	}, x)
}
