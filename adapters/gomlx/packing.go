package gomlx

import (
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/graphcompiler/graph"
)

// unpack returns the elements of a static shape, given its stored form.
func unpack(x *graph.Node, shape shapes.Shape) *graph.Node {
	if !isPacked(shape.DType) {
		return x
	}
	return graph.Errorf("unpack", nil, "%w", unsupportedType(shape.DType))
}

// pack returns the stored form of elements: for a packed dtype, a vector of bytes.
func pack(x *graph.Node, dtype dtypes.DType) *graph.Node {
	if !isPacked(dtype) {
		return x
	}
	return graph.Errorf("pack", nil, "%w", unsupportedType(dtype))
}
