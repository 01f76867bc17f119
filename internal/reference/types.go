package reference

import (
	"encoding/binary"
	"fmt"
	"math"
)

// Type is an element type.
type Type struct {
	name      string
	size      int
	kind      kind
	precision int // the significant bits of a float
}

type kind uint8

const (
	logical kind = iota
	signed
	unsigned
	floating
	complexPair
)

// The element types.
var (
	Bool       = Type{"bool", 1, logical, 0}
	Int8       = Type{"i8", 1, signed, 0}
	Int16      = Type{"i16", 2, signed, 0}
	Int32      = Type{"i32", 4, signed, 0}
	Int64      = Type{"i64", 8, signed, 0}
	Uint8      = Type{"u8", 1, unsigned, 0}
	Uint16     = Type{"u16", 2, unsigned, 0}
	Uint32     = Type{"u32", 4, unsigned, 0}
	Uint64     = Type{"u64", 8, unsigned, 0}
	Float8E4M3 = Type{"f8e4m3", 1, floating, 4}
	Float8E5M2 = Type{"f8e5m2", 1, floating, 3}
	Float16    = Type{"f16", 2, floating, 11}
	BFloat16   = Type{"bf16", 2, floating, 8}
	Float32    = Type{"f32", 4, floating, 24}
	Float64    = Type{"f64", 8, floating, 53}
	Complex64  = Type{"c64", 8, complexPair, 0}
	Complex128 = Type{"c128", 16, complexPair, 0}
)

func (t Type) String() string { return t.name }

func (t Type) isNarrow() bool { return t.kind == floating && t.size < 4 }

// wide returns the type in which arithmetic on t is done.
func (t Type) wide() Type {
	if t.isNarrow() {
		return Float32
	}
	return t
}

// part returns the type of a complex number's parts, or else t.
func (t Type) part() Type {
	switch {
	case t.kind != complexPair:
		return t
	case t.size == 8:
		return Float32
	}
	return Float64
}

// FromFloat converts x. An integer truncates and saturates, and takes NaN as 0.
func (t Type) FromFloat(x float64) Element {
	width := 8 * t.size
	switch {
	case t.kind == floating:
		return point(t.round(x))
	case t.kind == complexPair:
		return t.part().FromFloat(x)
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

// FromBits returns the element that the low bits stand for. The type is not complex.
func (t Type) FromBits(bits uint64) Element {
	switch spare := 64 - 8*t.size; {
	case t.kind == logical:
		return Element{Int: bits & 1}
	case t.kind == signed:
		return Element{Int: uint64(int64(bits<<spare) >> spare)}
	case t.kind == unsigned:
		return Element{Int: bits << spare >> spare}
	case t.size == 4:
		return point(float64(math.Float32frombits(uint32(bits))))
	case t.size == 8:
		return point(math.Float64frombits(bits))
	case t.size == 1:
		return point(t.eightBitValue(byte(bits)))
	}
	// Moved into the fields of a float32, the bits are off only by the difference in bias.
	x := math.Ldexp(float64(math.Float32frombits(uint32(bits&0x7fff)<<(24-t.precision))), 127-t.bias())
	if infinity := uint64(2*t.bias()+1) << (t.precision - 1); bits&0x7fff > infinity {
		x = math.NaN()
	}
	return point(t.round(math.Copysign(x, float64(int16(bits)))))
}

func (t Type) bits(e Element) uint64 {
	switch {
	case t.kind != floating:
		return e.Int
	case t.size == 4:
		return uint64(math.Float32bits(float32(e.Lo)))
	case t.size == 8:
		return math.Float64bits(e.Lo)
	case t.size == 1:
		return t.eightBitCode(t.round(e.Lo))
	}
	single := uint64(math.Float32bits(float32(math.Ldexp(t.round(e.Lo), t.bias()-127))))
	return single>>31<<15 | single>>(24-t.precision)&0x7fff
}

func (t Type) encode(data []byte, e Element) []byte {
	if t.kind == complexPair {
		return t.part().encode(t.part().encode(data, e.re()), e.im())
	}
	switch bits := t.bits(e); t.size {
	case 1:
		return append(data, byte(bits))
	case 2:
		return binary.NativeEndian.AppendUint16(data, uint16(bits))
	case 4:
		return binary.NativeEndian.AppendUint32(data, uint32(bits))
	default:
		return binary.NativeEndian.AppendUint64(data, bits)
	}
}

func (t Type) decode(data []byte) Element {
	switch {
	case t.kind == complexPair:
		return Complex(t.part().decode(data), t.part().decode(data[t.size/2:]))
	case t.kind == logical:
		return Element{Int: uint64(data[0])} // the whole byte, as only 0 and 1 are bools
	case t.size == 1:
		return t.FromBits(uint64(data[0]))
	case t.size == 2:
		return t.FromBits(uint64(binary.NativeEndian.Uint16(data)))
	case t.size == 4:
		return t.FromBits(uint64(binary.NativeEndian.Uint32(data)))
	}
	return t.FromBits(binary.NativeEndian.Uint64(data))
}

func (t Type) format(e Element) string {
	switch {
	case t.kind == complexPair:
		return fmt.Sprintf("(%s, %s)", t.part().format(e.re()), t.part().format(e.im()))
	case t.kind == signed:
		return fmt.Sprint(int64(e.Int))
	case t.kind != floating:
		return fmt.Sprint(e.Int)
	case e.isPoint():
		return fmt.Sprint(e.Lo)
	}
	return fmt.Sprintf("%v to %v", e.Lo, e.Hi)
}

// bias returns the greatest exponent of a float type.
func (t Type) bias() int { return 1<<(8*t.size-t.precision-1) - 1 }

// round returns the nearest value of a float type, with ties to even.
func (t Type) round(x float64) float64 {
	switch {
	case t.size == 4:
		return float64(float32(x))
	case t == Float8E4M3 && math.Abs(x) > 464: // halfway from its largest number to its NaN
		return math.NaN()
	case t.size == 8 || x == 0 || !isFinite(x):
		return x
	}
	step := t.ulp(x)
	x = math.RoundToEven(x/step) * step
	if _, _, huge := t.limits(); math.Abs(x) > huge {
		return math.Copysign(math.Inf(1), x)
	}
	return x
}

// limits returns the greatest relative error of one rounding, and the least
// positive and greatest finite value of a float type.
func (t Type) limits() (roundoff, tiny, huge float64) {
	switch t.precision {
	case Float8E4M3.precision:
		return 0x1p-4, 0x1p-9, 448
	case Float8E5M2.precision:
		return 0x1p-3, 0x1p-16, 57344
	case Float16.precision:
		return 0x1p-11, 0x1p-24, 0x1.ffcp15
	case BFloat16.precision:
		return 0x1p-8, 0x1p-133, 0x1.fep127
	case Float32.precision:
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

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }
