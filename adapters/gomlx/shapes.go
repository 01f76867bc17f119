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
	layouts.Bool:       dtypes.Bool,
	layouts.Int8:       dtypes.Int8,
	layouts.Int16:      dtypes.Int16,
	layouts.Int32:      dtypes.Int32,
	layouts.Int64:      dtypes.Int64,
	layouts.Uint8:      dtypes.Uint8,
	layouts.Uint16:     dtypes.Uint16,
	layouts.Uint32:     dtypes.Uint32,
	layouts.Uint64:     dtypes.Uint64,
	layouts.Float16:    dtypes.Float16,
	layouts.BFloat16:   dtypes.BFloat16,
	layouts.Float32:    dtypes.Float32,
	layouts.Float64:    dtypes.Float64,
	layouts.Complex64:  dtypes.Complex64,
	layouts.Complex128: dtypes.Complex128,
	layouts.Float8E4M3: dtypes.F8E4M3FN,
	layouts.Float8E5M2: dtypes.F8E5M2,
}

// carriers holds the type that a graph has for each packed dtype, one element to a byte.
var carriers = map[dtypes.DType]layouts.DType{
	dtypes.Int4: layouts.Int8, dtypes.Uint4: layouts.Uint8,
	dtypes.Int2: layouts.Int8, dtypes.Uint2: layouts.Uint8,
}

// kilnType returns the type that a graph has for a dtype, or the invalid one.
func kilnType(t dtypes.DType) layouts.DType {
	if i := slices.Index(hostTypes, t); i > 0 {
		return layouts.DType(i)
	}
	return carriers[t]
}

func isPacked(t dtypes.DType) bool { return carriers[t] != 0 }

// isFloat8 reports whether t is a dtype that GoMLX has no Go type or size for, and so no tensors of.
func isFloat8(t dtypes.DType) bool { return t == dtypes.F8E4M3FN || t == dtypes.F8E5M2 }

// sized returns a dtype of the same size as t, which GoMLX knows.
func sized(t dtypes.DType) dtypes.DType {
	if isFloat8(t) {
		return dtypes.Uint8
	}
	return t
}

func unsupportedType(t dtypes.DType) error {
	return fmt.Errorf("dtype %v: %w", t, compute.ErrNotImplemented)
}

// carrier returns the shape that a graph has for a static shape.
func carrier(s shapes.Shape) layouts.Shape {
	return layouts.Shape{DType: kilnType(s.DType), Dims: s.Dimensions}
}

// stored returns the shape that a buffer has for a static shape.
func stored(s shapes.Shape) layouts.Shape {
	if isPacked(s.DType) {
		return layouts.NewShape(layouts.Uint8, int(s.ByteSize()))
	}
	return carrier(s)
}

// checkShape returns an error if no value can have the shape.
func checkShape(s shapes.Shape) error {
	if !kilnType(s.DType).Valid() {
		return unsupportedType(s.DType)
	}
	if s.AxisNames != nil && len(s.AxisNames) != s.Rank() {
		return fmt.Errorf("a shape of rank %d has %d axis names", s.Rank(), len(s.AxisNames))
	}
	least := layouts.NewShape(kilnType(s.DType), s.Dimensions...)
	for a, size := range s.Dimensions {
		if size == shapes.DynamicDim && s.AxisName(a) != "" {
			least.Dims[a] = 0
		}
	}
	return least.Check()
}

func anyDynamic(all []shapes.Shape) bool { return slices.ContainsFunc(all, shapes.Shape.IsDynamic) }

// fits reports whether dims can be the dimensions of a shape that may be dynamic.
func fits(dims []int, s shapes.Shape) bool {
	return slices.EqualFunc(dims, s.Dimensions, func(size, want int) bool { return size == want || want == shapes.DynamicDim })
}

// withDims returns the static shape that s has when its dimensions turn out to be dims.
func withDims(s shapes.Shape, dims []int) shapes.Shape {
	if !s.IsDynamic() {
		return s
	}
	return shapes.Shape{DType: s.DType, Dimensions: dims}
}

func checkStatic(s shapes.Shape) error {
	if s.IsDynamic() {
		return fmt.Errorf("shape %v is dynamic", s)
	}
	return checkTensor(s)
}

// checkTensor returns an error if no tensor can have the shape.
func checkTensor(s shapes.Shape) error {
	if isFloat8(s.DType) {
		return fmt.Errorf("GoMLX has no tensors of %v, so bitcast it from or to Uint8: %w", s.DType, compute.ErrNotImplemented)
	}
	return checkShape(s)
}

func hostShape(s layouts.Shape) shapes.Shape { return shapes.Make(hostTypes[s.DType], s.Dims...) }

// withType returns a shape with the same axes and another dtype.
func withType(s shapes.Shape, t dtypes.DType) shapes.Shape {
	s.DType = t
	return s
}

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
func flatBytes(flat any, shape shapes.Shape) ([]byte, error) {
	if flat == nil && shape.Size() == 0 {
		return nil, nil
	}
	t, err := flatType(flat)
	if err != nil {
		return nil, err
	}
	want := stored(shape)
	if length := reflect.ValueOf(flat).Len(); t != hostTypes[want.DType] || length != want.Size() {
		return nil, fmt.Errorf("a %T of length %d does not hold %v", flat, length, want)
	}
	return dtypes.UnsafeByteSliceFromAny(flat), nil
}
