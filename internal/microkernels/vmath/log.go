package vmath

import (
	"math"

	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/layouts"
)

// split writes a positive, finite x as 2^k · (1 + m), with 1 + m between √½ and √2.
func (f floats) split(x ir.Value) (k, m ir.Value) {
	subnormal := f.Less(x, f.number(math.Ldexp(1, 1-f.bias)))
	x = f.Select(subnormal, f.Mul(x, f.number(math.Ldexp(1, f.fraction))), x)
	one, least := layouts.DType(f.t).Bits(1), layouts.DType(f.t).Bits(math.Sqrt2/2)
	bits := f.Add(f.bitsOf(x), f.integer(one-least))
	exponent := f.Or(f.Bitcast(f.t, f.ShiftRight(bits, f.integer(uint64(f.fraction)))), f.rounder(0))
	mantissa := f.Add(f.And(bits, f.integer(1<<f.fraction-1)), f.integer(least))
	return f.Sub(exponent, f.Select(subnormal, f.rounder(f.bias+f.fraction), f.rounder(f.bias))),
		f.Sub(f.Bitcast(f.t, mantissa), f.number(1))
}

// logEdges returns log if x is positive and finite, and otherwise ln x.
func (f floats) logEdges(x, log ir.Value) ir.Value {
	zero := f.number(0)
	log = f.Select(f.Less(x, f.number(math.Inf(1))), log, x)
	log = f.Select(f.Less(x, zero), f.number(math.NaN()), log)
	return f.Select(f.Equal(x, zero), f.number(math.Inf(-1)), log)
}

// log returns ln x + correction, where the correction is small. It uses
// ln(1 + m) = 2 atanh s with s = m/(2 + m), and 2s = m − s·m, whose main term is exact.
func (f floats) log(x, correction ir.Value) ir.Value {
	k, m := f.split(x)
	s := f.Div(m, f.Add(m, f.number(2)))
	z, octave := f.Mul(s, s), f.constant(ln2, 1)
	curve := f.MulAdd(f.series(z, atanhSeries), z, f.number(twoThirds.high))
	rest := f.MulAdd(s, f.MulAdd(curve, z, Neg(f.Builder, m)), f.MulAdd(k, octave.low, correction))
	return f.logEdges(x, f.MulAdd(k, octave.high, f.Add(m, rest)))
}

// Log returns the natural logarithm of x.
func Log(b *ir.Builder, x ir.Value) ir.Value {
	f := floatsLike(b, x)
	return f.log(x, f.number(0))
}

// Log1p returns ln(1 + x).
func Log1p(b *ir.Builder, x ir.Value) ir.Value {
	f := floatsLike(b, x)
	one := f.number(1)
	sum := f.orderedSum(one, x)
	return f.Select(f.Equal(sum.high, one), x, f.log(sum.high, f.Div(sum.low, sum.high)))
}

// Pow returns x^y, with the special cases of math.Pow. It works in pairs, since
// the exponential magnifies the error of y · ln x.
func Pow(b *ir.Builder, x, y ir.Value) ir.Value {
	f := floatsLike(b, x)
	zero, half, one, size := f.number(0), f.number(0.5), f.number(1), Abs(b, x)
	power := f.expOfPair(f.scalePair(f.logAsPair(size), y))
	power = f.Select(f.Or(f.Equal(y, zero), f.Equal(size, one)), one, power)

	halfY := f.Mul(Abs(b, y), half)
	odd := f.Equal(f.Sub(halfY, f.Unary(ir.Floor, halfY)), half)
	power = f.Select(odd, f.Or(power, f.signOf(x)), power)
	negative := f.And(f.Less(x, zero), f.Less(f.number(math.Inf(-1)), x))
	return f.Select(f.And(negative, f.NotEqual(f.Unary(ir.Floor, y), y)), f.number(math.NaN()), power)
}

func (f floats) logAsPair(x ir.Value) pair {
	k, m := f.split(x)
	zero, two := f.number(0), f.number(2)
	divisor := f.orderedSum(two, m)
	s := pair{high: f.Div(m, divisor.high)}
	minusS := Neg(f.Builder, s.high)
	s.low = f.Div(f.MulAdd(minusS, divisor.low, f.MulAdd(minusS, divisor.high, m)), divisor.high)

	z := f.multiplyPairs(s, s)
	curve := f.addPairs(f.constant(twoThirds, 1), f.scalePair(z, f.series(z.high, atanhSeries)))
	log := f.multiplyPairs(s, f.addPairs(pair{two, zero}, f.multiplyPairs(z, curve)))
	log = f.addPairs(f.scalePair(f.constant(ln2, 1), k), log)
	return pair{f.logEdges(x, log.high), log.low}
}

// expOfPair errs by well under half a unit before its last rounding, so a power
// that is a float, such as 3², comes out exactly.
func (f floats) expOfPair(x pair) ir.Value {
	limit := 1.5 * float64(f.bias) * math.Ln2
	high := f.clamp(x.high, -limit, limit)
	low := f.Select(f.Equal(high, x.high), x.low, f.number(0))
	n, step := f.Unary(ir.Round, f.Mul(high, f.number(math.Log2E))), f.constant(ln2, -1)
	r := f.exactSum(f.MulAdd(n, step.high, high), f.MulAdd(n, step.low, low))

	linear := f.orderedSum(f.number(1), r.high)
	rest := f.MulAdd(f.Mul(r.high, r.high), f.series(r.high, expm1Series), f.MulAdd(r.low, linear.high, linear.low))
	rounder := f.rounder(f.bias)
	first := f.MulAdd(n, f.number(0.5), rounder)
	second := f.Add(f.Sub(n, f.Sub(first, rounder)), rounder)
	return f.Mul(f.Mul(f.Add(linear.high, rest), f.toExponent(first)), f.toExponent(second))
}
