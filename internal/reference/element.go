package reference

import (
	"encoding/binary"
	"fmt"
	"math"
)

// Type is an element type.
type Type struct {
	name string
	size int
	kind kind
}

type kind uint8

const (
	logical kind = iota
	signed
	unsigned
	floating
)

// The element types.
var (
	Bool    = Type{"bool", 1, logical}
	Int32   = Type{"i32", 4, signed}
	Int64   = Type{"i64", 8, signed}
	Uint32  = Type{"u32", 4, unsigned}
	Uint64  = Type{"u64", 8, unsigned}
	Float32 = Type{"f32", 4, floating}
	Float64 = Type{"f64", 8, floating}
)

func (t Type) String() string { return t.name }

// Element is the set of right answers at one place in a tensor.
type Element struct {
	Lo, Hi  float64 // of a float, with −0 below +0; both are NaN for NaN
	Int     uint64  // of an integer, extended to 64 bits by its sign, or of a bool
	Unknown bool    // rounding decides too much to say, so anything is right

	rounded bool // a product that a fused multiply-add would keep more of
}

var unknown = Element{Unknown: true}

func point(x float64) Element { return Element{Lo: x, Hi: x} }

// between returns the interval from lo to hi. No interval holds both NaN and numbers.
func between(lo, hi float64) Element {
	if math.IsNaN(lo) != math.IsNaN(hi) {
		return unknown
	}
	return Element{Lo: lo, Hi: hi}
}

func truth(holds bool) Element {
	if holds {
		return Element{Int: 1}
	}
	return Element{}
}

func (e Element) isNaN() bool { return math.IsNaN(e.Lo) }

func (e Element) isPoint() bool { return e.isNaN() || identical(e.Lo, e.Hi) }

func identical(x, y float64) bool { return math.Float64bits(x) == math.Float64bits(y) }

// union returns the least set that holds both.
func (e Element) union(o Element) Element {
	if e.Unknown || o.Unknown || e.Int != o.Int || e.isNaN() != o.isNaN() {
		return unknown
	}
	return Element{Lo: min(e.Lo, o.Lo), Hi: max(e.Hi, o.Hi), Int: e.Int, rounded: e.rounded || o.rounded}
}

func (e Element) admits(got Element) bool {
	both := e.union(got)
	return e.Unknown || !both.Unknown && (e.isNaN() || identical(both.Lo, e.Lo) && identical(both.Hi, e.Hi))
}

// FromFloat converts x. An integer truncates and saturates, and takes NaN as 0.
func (t Type) FromFloat(x float64) Element {
	width := 8 * t.size
	switch {
	case t.kind == floating:
		return point(t.round(x))
	case t.kind == logical:
		return truth(x != 0)
	case math.IsNaN(x), t.kind == unsigned && x < 0:
		return Element{}
	case t.kind == unsigned && x >= math.Ldexp(1, width):
		return t.FromBits(math.MaxUint64)
	case t.kind == unsigned:
		return t.FromBits(uint64(x))
	case x >= math.Ldexp(1, width-1):
		return t.FromBits(1<<(width-1) - 1)
	case x <= -math.Ldexp(1, width-1):
		return t.FromBits(1 << (width - 1))
	}
	return t.FromBits(uint64(int64(x)))
}

// FromBits returns the element that the low bits stand for.
func (t Type) FromBits(bits uint64) Element {
	switch t {
	case Bool:
		bits &= 1
	case Int32:
		bits = uint64(int32(bits))
	case Uint32:
		bits = uint64(uint32(bits))
	case Float32:
		return point(float64(math.Float32frombits(uint32(bits))))
	case Float64:
		return point(math.Float64frombits(bits))
	}
	return Element{Int: bits}
}

func (t Type) bits(e Element) uint64 {
	switch t {
	case Float32:
		return uint64(math.Float32bits(float32(e.Lo)))
	case Float64:
		return math.Float64bits(e.Lo)
	}
	return e.Int
}

func (t Type) decode(data []byte) Element {
	switch t.size {
	case 1:
		return Element{Int: uint64(data[0])} // the whole byte, as only 0 and 1 are bools
	case 4:
		return t.FromBits(uint64(binary.NativeEndian.Uint32(data)))
	}
	return t.FromBits(binary.NativeEndian.Uint64(data))
}

func (t Type) format(e Element) string {
	switch {
	case t.kind == signed:
		return fmt.Sprint(int64(e.Int))
	case t.kind != floating:
		return fmt.Sprint(e.Int)
	case e.isPoint():
		return fmt.Sprint(e.Lo)
	}
	return fmt.Sprintf("%v to %v", e.Lo, e.Hi)
}

func (t Type) round(x float64) float64 {
	if t == Float32 {
		return float64(float32(x))
	}
	return x
}

// limits returns the greatest relative error of one rounding, and the least
// positive and greatest finite value of a float type.
func (t Type) limits() (roundoff, tiny, huge float64) {
	if t == Float32 {
		return 0x1p-24, math.SmallestNonzeroFloat32, math.MaxFloat32
	}
	return 0x1p-53, math.SmallestNonzeroFloat64, math.MaxFloat64
}

// ulp returns the spacing of a float type's values around x, which is finite and not zero.
func (t Type) ulp(x float64) float64 {
	roundoff, tiny, _ := t.limits()
	_, exponent := math.Frexp(x)
	return max(math.Ldexp(roundoff, exponent), tiny)
}

// beforeRounding returns an interval that also holds what a product was before it was rounded.
func (t Type) beforeRounding(e Element) Element {
	switch {
	case !e.rounded:
		return e
	case t == Float32:
		inf := float32(math.Inf(1))
		return between(float64(math.Nextafter32(float32(e.Lo), -inf)), float64(math.Nextafter32(float32(e.Hi), inf)))
	}
	return between(math.Nextafter(e.Lo, math.Inf(-1)), math.Nextafter(e.Hi, math.Inf(1)))
}
