// Package layouts describes data: element types, shapes, and the ways in which
// a tensor's elements lie in memory. It knows nothing of graphs or kernels.
package layouts

import (
	"fmt"
	"math"
	"unsafe"
)

// DType is the type of a tensor's elements.
type DType uint8

// The element types. The zero DType is invalid.
const (
	Bool DType = iota + 1
	Int32
	Int64
	Uint32
	Uint64
	Float32
	Float64
)

// Class is a set of element types that behave alike.
type Class uint8

// The classes. They combine with |.
const (
	Logical Class = 1 << iota
	Signed
	Unsigned
	Float

	Integer = Signed | Unsigned
	Number  = Integer | Float
	Any     = Logical | Number
)

var dtypes = [...]struct {
	name  string
	size  int
	class Class
}{
	Bool:    {"bool", 1, Logical},
	Int32:   {"i32", 4, Signed},
	Int64:   {"i64", 8, Signed},
	Uint32:  {"u32", 4, Unsigned},
	Uint64:  {"u64", 8, Unsigned},
	Float32: {"f32", 4, Float},
	Float64: {"f64", 8, Float},
}

// Valid reports whether t is one of the element types.
func (t DType) Valid() bool { return t > 0 && int(t) < len(dtypes) }

// Size returns the bytes that one element takes.
func (t DType) Size() int { return dtypes[t].size }

// Is reports whether t belongs to the class.
func (t DType) Is(c Class) bool { return t.Valid() && dtypes[t].class&c != 0 }

func (t DType) String() string {
	if !t.Valid() {
		return fmt.Sprintf("dtype(%d)", uint8(t))
	}
	return dtypes[t].name
}

// Bits returns the bit pattern of the element of type t that is nearest to x.
// Integers truncate towards zero and saturate, and NaN becomes 0.
func (t DType) Bits(x float64) uint64 {
	switch {
	case t == Float32:
		return uint64(math.Float32bits(float32(x)))
	case t == Float64:
		return math.Float64bits(x)
	case t == Bool && x != 0:
		return 1
	case t == Bool || math.IsNaN(x):
		return 0
	}
	ones := uint64(math.MaxUint64) >> (64 - 8*t.Size())
	least, most := uint64(0), ones
	if t.Is(Signed) {
		least, most = ones>>1+1, ones>>1
	}
	switch {
	case x >= float64(most):
		return most
	case x <= -float64(least):
		return least
	case x < 0:
		return uint64(int64(x)) & ones
	}
	return uint64(x)
}

// Element is a Go type that has a DType.
type Element interface {
	bool | int32 | int64 | uint32 | uint64 | float32 | float64
}

// DTypeOf returns the DType of the Go type T.
func DTypeOf[T Element]() DType {
	switch any(*new(T)).(type) {
	case bool:
		return Bool
	case int32:
		return Int32
	case int64:
		return Int64
	case uint32:
		return Uint32
	case uint64:
		return Uint64
	case float32:
		return Float32
	}
	return Float64
}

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
