// Package layouts describes data: element types, shapes, and the ways in which
// a tensor's elements lie in memory. It knows nothing of graphs or kernels.
package layouts

import (
	"fmt"
	"math"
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
	Int8
	Int16
	Uint8
	Uint16
	Float16
	BFloat16
	Complex64
	Complex128
	Float8E4M3
	Float8E5M2
)

// Class is a set of element types that behave alike.
type Class uint8

// The classes. They combine with |.
const (
	Logical Class = 1 << iota
	Signed
	Unsigned
	Float
	Complex

	Integer = Signed | Unsigned
	Number  = Integer | Float // the ordered ones
	Any     = Logical | Number | Complex
)

var dtypes = [...]struct {
	name     string
	size     int
	class    Class
	fraction int // bits of a float
}{
	Bool:       {"bool", 1, Logical, 0},
	Int8:       {"i8", 1, Signed, 0},
	Int16:      {"i16", 2, Signed, 0},
	Int32:      {"i32", 4, Signed, 0},
	Int64:      {"i64", 8, Signed, 0},
	Uint8:      {"u8", 1, Unsigned, 0},
	Uint16:     {"u16", 2, Unsigned, 0},
	Uint32:     {"u32", 4, Unsigned, 0},
	Uint64:     {"u64", 8, Unsigned, 0},
	Float8E4M3: {"f8e4m3", 1, Float, 3},
	Float8E5M2: {"f8e5m2", 1, Float, 2},
	Float16:    {"f16", 2, Float, 10},
	BFloat16:   {"bf16", 2, Float, 7},
	Float32:    {"f32", 4, Float, 23},
	Float64:    {"f64", 8, Float, 52},
	Complex64:  {"c64", 8, Complex, 0},
	Complex128: {"c128", 16, Complex, 0},
}

// DTypes returns the element types of a class.
func DTypes(c Class) []DType {
	var all []DType
	for t := range DType(len(dtypes)) {
		if t.Is(c) {
			all = append(all, t)
		}
	}
	return all
}

// Sized returns the first type of a class whose elements take so many bytes, or
// the invalid DType.
func Sized(c Class, size int) DType {
	for t := range DType(len(dtypes)) {
		if t.Is(c) && t.Size() == size {
			return t
		}
	}
	return 0
}

// Valid reports whether t is one of the element types.
func (t DType) Valid() bool { return t > 0 && int(t) < len(dtypes) }

// Size returns the bytes that one element takes, or 0 if t is invalid.
func (t DType) Size() int {
	if !t.Valid() {
		return 0
	}
	return dtypes[t].size
}

// Is reports whether t belongs to the class.
func (t DType) Is(c Class) bool { return t.Valid() && dtypes[t].class&c != 0 }

// Wide returns the type in which arithmetic on t is done: a number of under 32
// bits widens to that size, and any other type stays as it is.
func (t DType) Wide() DType {
	if t.Is(Number) && t.Size() < 4 {
		return Sized(dtypes[t].class, 4)
	}
	return t
}

// Real returns the type of a complex number's parts. Any other type stays as it is.
func (t DType) Real() DType {
	if t.Is(Complex) {
		return Sized(Float, t.Size()/2)
	}
	return t
}

func (t DType) String() string {
	if !t.Valid() {
		return fmt.Sprintf("dtype(%d)", uint8(t))
	}
	return dtypes[t].name
}

// Bits returns the bit pattern of the element of type t that is nearest to x,
// or of its real part. Integers truncate towards zero and saturate, and NaN
// becomes 0.
func (t DType) Bits(x float64) uint64 {
	switch t = t.Real(); {
	case t == Float32:
		return uint64(math.Float32bits(float32(x)))
	case t == Float64:
		return math.Float64bits(x)
	case t.Is(Float):
		return t.Format().encode(x)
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
