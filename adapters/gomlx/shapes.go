package gomlx

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/layouts"
)

// hostTypes holds GoMLX's dtype for each of kiln's.
var hostTypes = []dtypes.DType{
	layouts.Bool:    dtypes.Bool,
	layouts.Int32:   dtypes.Int32,
	layouts.Int64:   dtypes.Int64,
	layouts.Uint32:  dtypes.Uint32,
	layouts.Uint64:  dtypes.Uint64,
	layouts.Float32: dtypes.Float32,
	layouts.Float64: dtypes.Float64,
}

func kilnType(t dtypes.DType) (layouts.DType, error) {
	if i := slices.Index(hostTypes, t); i > 0 {
		return layouts.DType(i), nil
	}
	return 0, unsupportedType(t)
}

func unsupportedType(t dtypes.DType) error {
	return fmt.Errorf("dtype %v: %w", t, compute.ErrNotImplemented)
}

func kilnShape(s shapes.Shape) (layouts.Shape, error) {
	if s.IsDynamic() {
		return layouts.Shape{}, fmt.Errorf("dynamic shape %v: %w", s, compute.ErrNotImplemented)
	}
	t, err := kilnType(s.DType)
	return layouts.Shape{DType: t, Dims: s.Dimensions}, err
}

func hostShape(s layouts.Shape) shapes.Shape { return shapes.Make(hostTypes[s.DType], s.Dims...) }

// flatType returns the dtype of a slice's elements.
func flatType(flat any) (dtypes.DType, error) {
	t := reflect.TypeOf(flat)
	if t == nil || t.Kind() != reflect.Slice {
		return dtypes.InvalidDType, fmt.Errorf("the data is a %T, not a slice", flat)
	}
	// A named type may have a dtype's kind, and yet GoMLX cannot take its bytes.
	if dtype := dtypes.FromGoType(t.Elem()); dtype != dtypes.InvalidDType && (t == reflect.SliceOf(dtype.GoType()) || t == reflect.TypeFor[[]int]()) {
		return dtype, nil
	}
	return dtypes.InvalidDType, fmt.Errorf("the data is a %T, which has no dtype", flat)
}

// flatBytes returns the memory of a slice that holds the elements of a shape.
func flatBytes(flat any, shape layouts.Shape) ([]byte, error) {
	if flat == nil && shape.Size() == 0 {
		return nil, nil
	}
	t, err := flatType(flat)
	if err != nil {
		return nil, err
	}
	if length := reflect.ValueOf(flat).Len(); t != hostTypes[shape.DType] || length != shape.Size() {
		return nil, fmt.Errorf("a %T of length %d does not hold %v", flat, length, shape)
	}
	return dtypes.UnsafeByteSliceFromAny(flat), nil
}
