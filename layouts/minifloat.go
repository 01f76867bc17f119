package layouts

import "math"

// F16 is the bit pattern of an IEEE 754 half-precision number.
type F16 uint16

// BF16 is the bit pattern of a bfloat16: the upper half of a float32.
type BF16 uint16

// NewF16 rounds x to nearest, with ties to even.
func NewF16(x float64) F16 { return F16(Float16.Bits(x)) }

// NewBF16 rounds x to nearest, with ties to even.
func NewBF16(x float64) BF16 { return BF16(BFloat16.Bits(x)) }

// Float returns the number's exact value.
func (x F16) Float() float64 { return Float16.format().decode(uint64(x)) }

// Float returns the number's exact value.
func (x BF16) Float() float64 { return BFloat16.format().decode(uint64(x)) }

// format is an IEEE 754 binary format, given by the widths of its fields.
type format struct{ exponent, fraction int }

func (t DType) format() format {
	return format{8*t.Size() - 1 - dtypes[t].fraction, dtypes[t].fraction}
}

func (f format) infinity() uint64 { return (1<<f.exponent - 1) << f.fraction }

func (f format) signBit() uint64 { return 1 << (f.exponent + f.fraction) }

// least returns the exponent of the least normal number, which the subnormal ones share.
func (f format) least() int { return 2 - 1<<(f.exponent-1) }

func (f format) encode(x float64) uint64 {
	var sign uint64
	if math.Signbit(x) {
		sign = f.signBit()
	}
	switch {
	case math.IsNaN(x):
		return sign | f.infinity() | 1<<(f.fraction-1)
	case math.IsInf(x, 0):
		return sign | f.infinity()
	}
	// The leading digit, and a carry from rounding, add to the exponent's field.
	exponent := max(math.Ilogb(x), f.least())
	digits := uint64(math.RoundToEven(math.Ldexp(math.Abs(x), f.fraction-exponent)))
	return sign | min(uint64(exponent-f.least())<<f.fraction+digits, f.infinity())
}

func (f format) decode(bits uint64) float64 {
	x, magnitude := math.NaN(), bits&^f.signBit()
	switch {
	case magnitude == f.infinity():
		x = math.Inf(1)
	case magnitude < f.infinity():
		steps := max(magnitude>>f.fraction, 1) - 1
		x = math.Ldexp(float64(magnitude-steps<<f.fraction), int(steps)+f.least()-f.fraction)
	}
	if bits != magnitude {
		return -x
	}
	return x
}
