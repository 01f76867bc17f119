package rewrite

import (
	"math"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// In the comments of this file, z is a + bi.

var complexUnary = map[graph.Op]func(pair) pair{
	graph.OpSign:     pair.sign,
	graph.OpSqrt:     pair.sqrt,
	graph.OpExp:      pair.exp,
	graph.OpExpm1:    pair.expm1,
	graph.OpLog:      pair.log,
	graph.OpLog1p:    pair.log1p,
	graph.OpLogistic: pair.logistic,
	graph.OpTanh:     pair.tanh,
	graph.OpSin:      pair.sin,
	graph.OpCos:      pair.cos,
}

var complexBinary = map[graph.Op]func(x, y pair) pair{
	graph.OpMul: func(x, y pair) pair { return product(x, y, part.mul) },
	graph.OpDiv: pair.div,
	graph.OpPow: pair.pow,
}

// product multiplies complex numbers, given how to multiply their parts.
func product(x, y pair, mul func(a, b part) part) pair {
	return pair{mul(x.re, y.re).sub(mul(x.im, y.im)), mul(x.re, y.im).add(mul(x.im, y.re))}
}

// rescaled returns z × scale, and the scale. Where z's exponent is beyond ±limit,
// it moves shift towards zero. Both are in eighths of the type's range.
func (z pair) rescaled(limit, shift int) (scaled pair, scale part) {
	power := func(eighths int) float64 { return math.Ldexp(1, eighths*z.re.octaves()/8) }
	size := z.re.abs().apply(graph.OpMax, z.im.abs())
	scale = size.constant(1).but(power(-shift), size.above(power(limit))).but(power(shift), size.below(power(-limit)))
	return z.each(scale.mul), scale
}

// norm returns z × scale and the square of its modulus, which neither overflows nor underflows.
func (z pair) norm() (scaled pair, square, scale part) {
	w, scale := z.rescaled(3, 6)
	return w, w.re.mul(w.re).add(w.im.mul(w.im)).but(math.Inf(1), z.isInf()), scale
}

func (z pair) abs() part {
	_, square, scale := z.norm()
	return square.apply(graph.OpSqrt).div(scale)
}

func (z pair) sign() pair {
	w, square, _ := z.norm()
	modulus := square.apply(graph.OpSqrt).but(1, square.is(0))
	return pair{w.re.div(modulus), w.im.div(modulus)}
}

// div is Smith's method, which divides through by the divisor's larger part.
func (z pair) div(divisor pair) pair {
	x, xScale := z.rescaled(6, 3)
	y, yScale := divisor.rescaled(6, 3)
	steep := y.re.abs().apply(graph.OpLess, y.im.abs())
	x, y = steep.choosePair(pair{x.im, x.re.neg()}, x), steep.choosePair(pair{y.im, y.re.neg()}, y)
	diagonal := y.re.apply(graph.OpSign).mul(y.im.apply(graph.OpSign)) // spares 0/0 and ∞/∞
	slope := y.re.abs().equal(y.im.abs()).choose(diagonal, y.im.div(y.re))
	length := y.re.add(y.im.mul(slope)).abs().flipped(y.re)
	return pair{x.re.add(x.im.mul(slope)), x.im.sub(x.re.mul(slope))}.each(func(p part) part {
		return p.div(length).mul(yScale.div(xScale))
	})
}

// sqrt finds the larger part of the root first, as √((|a| + |z|)/2), which cannot cancel.
func (z pair) sqrt() pair {
	w, square, scale := z.norm()
	steep := z.im.isInf()
	large := w.re.abs().add(square.apply(graph.OpSqrt)).times(0.5).apply(graph.OpSqrt).div(scale.apply(graph.OpSqrt)).but(math.Inf(1), z.isInf())
	small := z.im.abs().div(large.times(2)).but(0, large.is(0)).but(math.Inf(1), steep)
	root := z.re.below(0).choosePair(pair{small, large}, pair{large, small})
	return pair{root.re, root.im.flipped(z.im)}
}

func (z pair) log() pair {
	a, b := z.re.abs(), z.im.abs()
	large, small := a.apply(graph.OpMax, b), a.apply(graph.OpMin, b)
	return z.logGiven(large.plus(-1).mul(large.plus(1)).add(small.mul(small)))
}

func (z pair) log1p() pair {
	return pair{z.re.plus(1), z.im}.logGiven(z.re.mul(z.re.plus(2)).add(z.im.mul(z.im)))
}

// logGiven takes |z|² − 1, which near the unit circle is more exact than z itself.
func (z pair) logGiven(excess part) pair {
	_, square, scale := z.norm()
	far := square.apply(graph.OpLog).times(0.5).sub(scale.apply(graph.OpLog))
	return pair{excess.abs().below(0.5).choose(excess.apply(graph.OpLog1p).times(0.5), far), z.im.apply(graph.OpAtan2, z.re)}
}

// Beyond this, eˣ is taken as two equal factors, so that a product with a small
// sine overflows only if it must. By then e⁻ˣ is lost beside 1.
const halvedAbove = 40

func (z pair) exp() pair {
	large := z.re.above(halvedAbove)
	first := large.choose(z.re.times(0.5), z.re).apply(graph.OpExp)
	second := large.choose(first, first.constant(1))
	angle := z.angleAt(first)
	return pair{angle.apply(graph.OpCos), angle.apply(graph.OpSin)}.each(func(p part) part { return p.scaling(first).scaling(second) })
}

// angleAt returns b as the angle of a point at some radius. At radius 0 any angle
// will do, so one that is not finite is replaced.
func (z pair) angleAt(radius part) part {
	return z.im.but(0, radius.is(0).and(z.im.abs().below(math.Inf(1)).apply(graph.OpNot)))
}

// expm1 has the real part (eᵃ − 1) cos b − 2 sin²(b/2).
func (z pair) expm1() pair {
	w, sin := z.exp(), z.im.times(0.5).apply(graph.OpSin)
	versine := sin.mul(sin).times(2)
	near := z.re.apply(graph.OpExpm1).mul(versine.neg().plus(1)).sub(versine)
	return pair{z.re.abs().below(1).choose(near, w.re.plus(-1)), w.im}
}

// pow multiplies the logarithm's error by the exponent, so it works in the widest type.
func (z pair) pow(exponent pair) pair {
	wide := func(p part) part { return p.convert(layouts.Float64) }
	x, y := z.each(wide), exponent.each(wide)
	zero := x.re.constant(0)
	ofZero := pair{zero.apply(graph.OpPow, y.re), zero}
	return x.isZero().choosePair(ofZero, product(y, x.log(), part.scaling).exp()).each(func(p part) part { return p.convert(z.re.Shape.DType) })
}

// hyperbolic returns p cosh x + iq sinh x.
func hyperbolic(p, q, x part) pair {
	large := x.abs().above(halvedAbove)
	excess := large.choose(x.abs().times(0.5), x.abs()).apply(graph.OpExpm1)
	grown := excess.plus(1)
	cosh := grown.add(grown.constant(1).div(grown)).times(0.5)
	sinh := large.choose(cosh, excess.add(excess.div(grown)).times(0.5)).flipped(x)
	second := large.choose(grown, grown.constant(1))
	return pair{p.scaling(cosh).scaling(second), q.scaling(sinh).scaling(second)}
}

func (z pair) sin() pair { return hyperbolic(z.re.apply(graph.OpSin), z.re.apply(graph.OpCos), z.im) }

func (z pair) cos() pair {
	return hyperbolic(z.re.apply(graph.OpCos), z.re.apply(graph.OpSin).neg(), z.im)
}

// damped holds the terms of tanh z in which nothing overflows or cancels.
type damped struct {
	q, gap      part // e^(−2|a|), and 1 − q
	cos2, sin2  part // 2 cos² b, and sin 2b
	denominator part // |1 + q e^(2bi)|²
}

func (z pair) damped() damped {
	decay := z.re.abs().times(-2)
	q, gap := decay.apply(graph.OpExp), decay.apply(graph.OpExpm1).neg()
	angle := z.angleAt(q)
	cos := angle.apply(graph.OpCos)
	cos2 := cos.mul(cos).times(2)
	return damped{q, gap, cos2, angle.apply(graph.OpSin).mul(cos).times(2), gap.mul(gap).add(q.mul(cos2).times(2))}
}

func (z pair) tanh() pair {
	d := z.damped()
	return pair{d.gap.mul(d.q.plus(1)).div(d.denominator).flipped(z.re), d.q.mul(d.sin2).times(2).div(d.denominator)}
}

// logistic is (1 + tanh(z/2))/2, with the sum worked out.
func (z pair) logistic() pair {
	d := z.each(z.re.constant(0.5).mul).damped()
	re := z.re.below(0).choose(d.q.mul(d.cos2.sub(d.gap)), d.gap.add(d.q.mul(d.cos2)))
	return pair{re.div(d.denominator), d.q.mul(d.sin2).div(d.denominator)}
}
