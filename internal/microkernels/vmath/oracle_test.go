package vmath_test

import (
	"math"
	"math/big"
	"sync"
)

// The true values of the functions, to far more than a float64's precision. Go's
// math package cannot judge float64 results: it errs by a unit or two itself, and
// by many in Pow and near the zeros of Sin and Cos.

const (
	precision     = 128
	widePrecision = 1300 // enough to reduce the greatest float64 by π
)

func exact(x float64) *big.Float { return big.NewFloat(x).SetPrec(precision) }

// These have the greater precision of their operands.
func add(x, y *big.Float) *big.Float { return new(big.Float).Add(x, y) }
func sub(x, y *big.Float) *big.Float { return new(big.Float).Sub(x, y) }
func mul(x, y *big.Float) *big.Float { return new(big.Float).Mul(x, y) }
func quo(x, y *big.Float) *big.Float { return new(big.Float).Quo(x, y) }

// sumSeries adds terms, of which the nth is the one before times x · ratio(n).
func sumSeries(term, x *big.Float, ratio func(n float64) (above, below float64)) *big.Float {
	sum := term
	for n := 1.0; term.Sign() != 0 && term.MantExp(nil) > sum.MantExp(nil)-int(sum.Prec()); n++ {
		above, below := ratio(n)
		term = quo(mul(mul(term, x), exact(above)), exact(below))
		sum = add(sum, term)
	}
	return sum
}

var pi = sync.OnceValue(func() *big.Float {
	return sumSeries(exact(2).SetPrec(widePrecision), exact(1), func(n float64) (float64, float64) { return n, 2*n + 1 })
})

// trueExpm1 halves x until its series is short, and doubles back. It saturates
// well outside the range of a float64.
func trueExpm1(x *big.Float) *big.Float {
	if x.MantExp(nil) > 11 {
		x = exact(1024 * float64(x.Sign()))
	}
	if x.Sign() == 0 || x.MantExp(nil) < -4 {
		return sumSeries(x, x, func(n float64) (float64, float64) { return 1, n + 1 })
	}
	half := trueExpm1(mul(x, exact(0.5)))
	return mul(half, add(half, exact(2)))
}

func trueExp(x *big.Float) *big.Float {
	if x.Sign() < 0 {
		return quo(exact(1), trueExp(sub(exact(0), x)))
	}
	return add(trueExpm1(x), exact(1))
}

// trueLog takes a step of Newton's method from Go's answer.
func trueLog(x *big.Float) *big.Float {
	mantissa := new(big.Float)
	exponent := x.MantExp(mantissa)
	m, _ := mantissa.Float64()
	guess := exact(math.Log(m) + float64(exponent)*math.Ln2)
	if exponent == 1 {
		guess = exact(math.Log(2 * m))
	}
	return add(guess, sub(quo(x, trueExp(guess)), exact(1)))
}

func trueLog1p(x *big.Float) *big.Float {
	if x.MantExp(nil) < -4 {
		return sumSeries(x, x, func(n float64) (float64, float64) { return -n, n + 1 })
	}
	return trueLog(add(x, exact(1)))
}

func trueLogistic(x *big.Float) *big.Float {
	e := trueExp(x)
	return quo(e, add(e, exact(1)))
}

func trueTanh(x *big.Float) *big.Float {
	e := trueExpm1(add(x, x))
	return quo(e, add(e, exact(2)))
}

func trueErf(x *big.Float) *big.Float {
	if x.MantExp(nil) > 3 {
		return exact(float64(x.Sign()))
	}
	square := mul(x, x)
	sum := sumSeries(add(x, x), square, func(n float64) (float64, float64) { return 2, 2*n + 1 })
	return quo(sum, mul(trueExp(square), exact(0).Sqrt(pi())))
}

func trueSin(x *big.Float) *big.Float {
	halfTurns, _ := quo(x, pi()).Int(nil)
	r := exact(0).Sub(x, mul(new(big.Float).SetInt(halfTurns), pi()))
	if halfTurns.Bit(0) == 1 {
		r.Neg(r)
	}
	return sumSeries(r, mul(r, r), func(n float64) (float64, float64) { return -1, 2 * n * (2*n + 1) })
}

func trueCos(x *big.Float) *big.Float { return trueSin(add(x, mul(pi(), exact(0.5)))) }

// trueAtan2 takes a step of Newton's method from Go's answer, which has the wrong
// sign if y/x underflows.
func trueAtan2(y, x *big.Float) *big.Float {
	rise, _ := y.Float64()
	run, _ := x.Float64()
	guess := exact(math.Copysign(math.Atan2(rise, run), rise))
	sin, cos := trueSin(guess), trueCos(guess)
	return add(guess, quo(sub(mul(y, cos), mul(x, sin)), add(mul(x, cos), mul(y, sin))))
}
