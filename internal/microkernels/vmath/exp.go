package vmath

import (
	"math"

	"github.com/kiln/kiln/internal/microkernels/ir"
)

// reduce writes x as n · octaves · ln 2 + r with n an integer, and returns r and
// 2^(n+offset). The power is zero when its biased exponent is.
func (f floats) reduce(x ir.Value, octaves float64, offset int) (r, power ir.Value) {
	rounder := f.rounder(f.bias + offset)
	rounded := f.MulAdd(x, f.number(math.Log2E/octaves), rounder)
	n, step := f.Sub(rounded, rounder), f.constant(ln2, -octaves)
	return f.MulAdd(n, step.low, f.MulAdd(n, step.high, x)), f.toExponent(rounded)
}

// saturation returns an x beyond which e^−x is lost beside 1.
func (f floats) saturation() float64 { return float64(f.fraction+5) * math.Ln2 }

// Exp returns e^x.
func Exp(b *ir.Builder, x ir.Value) ir.Value {
	f := floatsLike(b, x)
	limit := float64(2*f.bias) * math.Ln2
	return b.Call(ir.Exp, x, f.exp(f.clamp(x, -limit, limit)))
}

// exp computes e^r · 2^n · 2^n. The two factors reach subnormals and infinity with
// one rounding, and the wider range of r costs less than splitting an odd power.
func (f floats) exp(x ir.Value) ir.Value {
	r, power := f.reduce(x, 2, 0)
	return f.Mul(f.Mul(f.MulAdd(f.series(r, expSeries), r, f.number(1)), power), power)
}

// Expm1 returns e^x − 1.
func Expm1(b *ir.Builder, x ir.Value) ir.Value {
	f := floatsLike(b, x)
	// Working on half of the result keeps the power finite.
	r, power := f.reduce(f.clamp(x, -f.saturation(), (float64(f.bias)+1.25)*math.Ln2), 1, -1)
	small := f.MulAdd(f.Mul(r, f.series(r, expm1Series)), r, r)
	half := f.MulAdd(power, small, f.Sub(power, f.number(0.5)))
	return f.Select(f.Less(Abs(b, x), f.number(0x1p-60)), x, f.Add(half, half))
}

// Logistic returns 1/(1 + e^−x).
func Logistic(b *ir.Builder, x ir.Value) ir.Value {
	// That is 2^n/(2^n + e^−r). Scaling both sides up leaves subnormals to the division,
	// and the spread keeps the divisor off the powers of two, where rounding costs most.
	const lift, spread = 64, 1.5
	f := floatsLike(b, x)
	r, power := f.reduce(f.clamp(x, -float64(f.bias+lift)*math.Ln2, f.saturation()), 1, lift)
	power = f.Mul(power, f.number(spread))
	slope := scaled(append([]float64{1}, f.coefficients(expm1Series)...), -spread*(1<<lift), -1)
	return b.Call(ir.Logistic, x, f.Div(power, f.MulAdd(f.polynomial(r, slope), r, f.Add(power, f.number(spread*(1<<lift))))))
}

// Tanh returns the hyperbolic tangent of x.
//
// With |x| = ½n · ln 2 + r, u = 2^−n and t = tanh r, it is p/(p + u·(1 − t)) where
// p = t + ½(1 − u)(1 − t). At n = 0 that is t itself, so one formula serves small
// arguments too. n rounds up only from ¾, so that little cancels in p.
func Tanh(b *ir.Builder, x ir.Value) ir.Value {
	f := floatsLike(b, x)
	size := f.PickLess(f.number(f.saturation()/2), Abs(b, x))
	rounded := f.Add(f.MulAdd(size, f.number(-2*math.Log2E), f.number(0.25)), f.rounder(f.bias))
	u := f.toExponent(rounded)
	// One word of ln 2 is enough: tanh flattens faster than the error grows.
	r := f.MulAdd(f.Sub(rounded, f.rounder(f.bias)), f.number(math.Ln2/2), size)
	z := f.Mul(r, r)
	t := f.MulAdd(f.Mul(z, r), f.series(z, tanhSeries), r)
	rest := f.Sub(f.number(1), t)
	p := f.MulAdd(f.MulAdd(u, f.number(-0.5), f.number(0.5)), rest, t)
	return b.Call(ir.Tanh, x, f.Or(f.Div(p, f.MulAdd(u, rest, p)), f.signOf(x)))
}

// Erf returns the error function of x.
func Erf(b *ir.Builder, x ir.Value) ir.Value {
	f := floatsLike(b, x)
	one, size, flat := f.number(1), Abs(b, x), 6.0
	if f.t == ir.F32 {
		flat = 4
	}
	near := f.MulAdd(f.series(f.Mul(x, x), erfSeries), x, x)
	far := f.Sub(one, f.exp(f.series(f.Sub(f.PickLess(size, f.number(flat)), one), logErfcSeries)))
	return f.Select(f.Less(one, size), f.Or(far, f.signOf(x)), near)
}
