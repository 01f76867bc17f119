package reference

import (
	"math"
	"sort"
)

// eightBitValue follows the formulas of OCP's 8-bit floating point specification.
func (t Type) eightBitValue(code byte) float64 {
	steps := 1 << (t.precision - 1)
	exponent, fraction := int(code&0x7f)/steps, float64(int(code)%steps)/float64(steps)
	x := math.Ldexp(1+fraction, exponent-t.bias())
	switch {
	case code&0x7f == 0x7f, t == Float8E5M2 && exponent == 31 && fraction > 0:
		return math.NaN()
	case exponent == 31:
		x = math.Inf(1)
	case exponent == 0:
		x = math.Ldexp(fraction, 1-t.bias())
	}
	return math.Copysign(x, float64(int8(code)))
}

// eightBitCode finds a value among the codes, which rise with their magnitudes and end in NaN.
func (t Type) eightBitCode(x float64) uint64 {
	if math.IsNaN(x) {
		return 0x7f
	}
	code := sort.Search(0x7f, func(code int) bool { return !(t.eightBitValue(byte(code)) < math.Abs(x)) })
	return math.Float64bits(x)>>63<<7 | uint64(code)
}
