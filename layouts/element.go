package layouts

import (
	"reflect"
	"slices"
	"unsafe"
)

// Element is a Go type that has a DType.
type Element interface {
	bool | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 |
		E4M3 | E5M2 | F16 | BF16 | float32 | float64 | complex64 | complex128
}

var goTypes = []reflect.Type{
	Bool:       reflect.TypeFor[bool](),
	Int8:       reflect.TypeFor[int8](),
	Int16:      reflect.TypeFor[int16](),
	Int32:      reflect.TypeFor[int32](),
	Int64:      reflect.TypeFor[int64](),
	Uint8:      reflect.TypeFor[uint8](),
	Uint16:     reflect.TypeFor[uint16](),
	Uint32:     reflect.TypeFor[uint32](),
	Uint64:     reflect.TypeFor[uint64](),
	Float8E4M3: reflect.TypeFor[E4M3](),
	Float8E5M2: reflect.TypeFor[E5M2](),
	Float16:    reflect.TypeFor[F16](),
	BFloat16:   reflect.TypeFor[BF16](),
	Float32:    reflect.TypeFor[float32](),
	Float64:    reflect.TypeFor[float64](),
	Complex64:  reflect.TypeFor[complex64](),
	Complex128: reflect.TypeFor[complex128](),
}

// DTypeOf returns the DType of the Go type T.
func DTypeOf[T Element]() DType { return DType(slices.Index(goTypes, reflect.TypeFor[T]())) }

// Bytes returns the memory of flat, without copying it.
func Bytes[T Element](flat []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(flat))), len(flat)*int(unsafe.Sizeof(*new(T))))
}

// Elements is the inverse of Bytes.
func Elements[T Element](data []byte) []T {
	if len(data) == 0 {
		return []T{}
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&data[0])), len(data)/int(unsafe.Sizeof(*new(T))))
}
