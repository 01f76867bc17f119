package layouts

import "math"

// F16 is the bit pattern of an IEEE 754 half-precision number.
type F16 uint16

// BF16 is the bit pattern of a bfloat16: the upper half of a float32.
type BF16 uint16

// E4M3 is the bit pattern of OCP's 8-bit float with four bits of exponent. It
// reaches 448 and has no infinities: what would be one is NaN.
type E4M3 uint8

// E5M2 is the bit pattern of OCP's 8-bit float with five bits of exponent: the upper half of an F16.
type E5M2 uint8

// NewF16 rounds x to nearest, with ties to even.
func NewF16(x float64) F16 { return F16(Float16.Bits(x)) }

// NewBF16 rounds x to nearest, with ties to even.
func NewBF16(x float64) BF16 { return BF16(BFloat16.Bits(x)) }

// NewE4M3 rounds x to nearest, with ties to even.
func NewE4M3(x float64) E4M3 { return E4M3(Float8E4M3.Bits(x)) }

// NewE5M2 rounds x to nearest, with ties to even.
func NewE5M2(x float64) E5M2 { return E5M2(Float8E5M2.Bits(x)) }

// Float returns the number's exact value.
func (x F16) Float() float64 { return Float16.Format().decode(uint64(x)) }

// Float returns the number's exact value.
func (x BF16) Float() float64 { return BFloat16.Format().decode(uint64(x)) }

// Float returns the number's exact value.
func (x E4M3) Float() float64 { return Float8E4M3.Format().decode(uint64(x)) }

// Float returns the number's exact value.
func (x E5M2) Float() float64 { return Float8E5M2.Format().decode(uint64(x)) }

// FloatFormat is a binary floating-point format, given by the widths of its fields.
type FloatFormat struct {
	Exponent, Fraction int
	// Finite says that the greatest exponent holds numbers too, unlike IEEE 754's.
	// There are then no infinities, and only a magnitude of all ones is NaN.
	Finite bool
}

// Format describes a float type.
func (t DType) Format() FloatFormat {
	return FloatFormat{8*t.Size() - 1 - dtypes[t].fraction, dtypes[t].fraction, t == Float8E4M3}
}

// Greatest returns what stands for +∞ in a type: itself, unless the type is a float that would take it as NaN.
func (t DType) Greatest() float64 {
	if t.Is(Float) && t.Format().Finite {
		return t.Format().Largest()
	}
	return math.Inf(1)
}

// SignBit returns the bits of −0.
func (f FloatFormat) SignBit() uint64 { return 1 << (f.Exponent + f.Fraction) }

// Overflow returns the bits that follow those of the largest finite number: +∞, or else NaN.
func (f FloatFormat) Overflow() uint64 {
	if f.Finite {
		return f.SignBit() - 1
	}
	return (1<<f.Exponent - 1) << f.Fraction
}

// NaN returns the bits of a quiet NaN.
func (f FloatFormat) NaN() uint64 { return f.Overflow() | 1<<(f.Fraction-1) }

// Largest returns the largest finite number.
func (f FloatFormat) Largest() float64 { return f.decode(f.Overflow() - 1) }

// LeastExponent returns the exponent of the least normal number, which the subnormal ones share.
func (f FloatFormat) LeastExponent() int { return 2 - 1<<(f.Exponent-1) }

func (f FloatFormat) encode(x float64) uint64 {
	var sign uint64
	if math.Signbit(x) {
		sign = f.SignBit()
	}
	switch {
	case math.IsNaN(x):
		return sign | f.NaN()
	case math.IsInf(x, 0):
		return sign | f.Overflow()
	}
	// The leading digit, and a carry from rounding, add to the exponent's field.
	exponent := max(math.Ilogb(x), f.LeastExponent())
	digits := uint64(math.RoundToEven(math.Ldexp(math.Abs(x), f.Fraction-exponent)))
	return sign | min(uint64(exponent-f.LeastExponent())<<f.Fraction+digits, f.Overflow())
}

func (f FloatFormat) decode(bits uint64) float64 {
	x, magnitude := math.NaN(), bits&^f.SignBit()
	switch {
	case magnitude == f.Overflow() && !f.Finite:
		x = math.Inf(1)
	case magnitude < f.Overflow():
		steps := max(magnitude>>f.Fraction, 1) - 1
		x = math.Ldexp(float64(magnitude-steps<<f.Fraction), int(steps)+f.LeastExponent()-f.Fraction)
	}
	if bits != magnitude {
		return -x
	}
	return x
}
