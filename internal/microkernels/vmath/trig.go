package vmath

import (
	"math"
	"math/big"
	"math/bits"

	"github.com/kiln/kiln/internal/microkernels/ir"
)

// Sin returns the sine of x, for any finite x.
func Sin(b *ir.Builder, x ir.Value) ir.Value {
	f := floatsLike(b, x)
	return f.Xor(f.sine(Abs(b, x), 0), f.signOf(x))
}

// Cos returns the cosine of x, for any finite x.
func Cos(b *ir.Builder, x ir.Value) ir.Value { return floatsLike(b, x).sine(Abs(b, x), 1) }

// Atan2 returns the angle of the point (x, y), with the special cases of math.Atan2.
func Atan2(b *ir.Builder, y, x ir.Value) ir.Value {
	f := floatsLike(b, x)
	zero, one, rise, run := f.number(0), f.number(1), Abs(b, y), Abs(b, x)
	steep, side := f.Less(run, rise), f.Or(one, f.signOf(x))
	slope := f.Div(f.Select(steep, run, rise), f.Select(steep, rise, run))
	slope = f.Select(f.Equal(rise, run), f.Select(f.Equal(run, zero), zero, one), slope) // 0/0 and ∞/∞

	// The angle is measured from the nearest axis, which lies so many quarters round.
	slope = f.Mul(slope, f.Select(steep, Neg(b, side), side))
	quarters, quarter := f.Select(steep, one, f.Sub(one, side)), f.constant(twoPi, 0.25)
	z := f.Mul(slope, slope)
	angle := f.Add(slope, f.MulAdd(f.Mul(z, slope), f.series(z, atanSeries), f.Mul(quarters, quarter.low)))
	return f.Or(f.MulAdd(quarters, quarter.high, angle), f.signOf(y))
}

// sine returns sin(x + quarters · π/2) for an x that is not negative.
func (f floats) sine(x ir.Value, quarters uint64) ir.Value {
	quadrant, r := f.reduceAngle(x)
	z := f.Mul(r.high, r.high)
	sin := f.Add(r.high, f.MulAdd(f.Mul(z, f.series(z, sinSeries)), r.high, r.low))
	cos := f.Add(f.number(1), f.MulAdd(z, f.series(z, cosSeries), Neg(f.Builder, f.Mul(r.high, r.low))))

	quadrant = f.Add(quadrant, f.integer(quarters))
	even := f.Equal(f.And(quadrant, f.integer(1)), f.integer(0))
	sign := f.signOf(f.Bitcast(f.t, f.ShiftLeft(quadrant, f.integer(uint64(8*f.t.Size()-2)))))
	return f.Xor(f.Select(even, sin, cos), sign)
}

// reduceAngle writes x as a number of quarter turns, which is right in its low two
// bits, and a rest in radians. Three words of π/2 serve all but a huge x.
func (f floats) reduceAngle(x ir.Value) (quarters ir.Value, r pair) {
	rounded := f.MulAdd(x, f.number(2/math.Pi), f.rounder(0))
	n, words := f.Sub(rounded, f.rounder(0)), scaled(f.coefficients(quarterTurnWords), -1, 1)
	exact := f.MulAdd(n, f.number(words[0]), x)
	r.high = f.Add(exact, f.Mul(n, f.number(words[1]))) // not fused, so that the difference below is exact
	r.low = f.MulAdd(n, f.number(words[2]), f.MulAdd(n, f.number(words[1]), f.Sub(exact, r.high)))

	limit := f.number(math.Ldexp(1, 2*f.fraction/3))
	huge, usual := f.Less(limit, x), []ir.Value{f.bitsOf(rounded), r.high, r.low}
	parts := f.WhenAny(huge, usual, func() []ir.Value {
		quarters, turns := f.quarterTurns(f.PickGreater(limit, x)) // a small x would only underflow
		r := f.multiplyPairs(turns, f.constant(twoPi, 1))
		return []ir.Value{f.Select(huge, quarters, usual[0]), f.Select(huge, r.high, usual[1]), f.Select(huge, r.low, usual[2])}
	})
	return parts[0], pair{parts[1], parts[2]}
}

// quarterTurns writes x/2π as a number of quarters, which is right in its low two
// bits, and a rest of about an eighth at most. This is Payne and Hanek's reduction:
// multiply exactly by the digits of 1/2π that matter, and drop whole turns.
func (f floats) quarterTurns(x ir.Value) (quarters ir.Value, rest pair) {
	x, digits := f.window(x)
	var terms []ir.Value
	for _, digit := range digits[:windowDigits-1] {
		product := f.exactProduct(x, digit)
		terms = append(terms, product.high, product.low)
	}
	// Only the first three terms can hold whole turns, and only the first five a quarter.
	for i, term := range terms[:3] {
		terms[i] = f.Sub(term, f.Unary(ir.Round, term))
	}
	estimate := terms[0]
	for _, term := range terms[1:5] {
		estimate = f.Add(estimate, term)
	}
	rounded := f.MulAdd(estimate, f.number(4), f.rounder(0))

	last := len(terms) - 1
	rest = f.exactSum(f.Mul(f.Sub(rounded, f.rounder(0)), f.number(-0.25)), terms[0])
	for _, term := range terms[1:last] {
		rest = f.accumulate(rest, term)
	}
	rest.low = f.Add(rest.low, f.MulAdd(x, digits[windowDigits-1], terms[last]))
	return f.bitsOf(rounded), rest
}

// windowDigits leaves full precision to the float that is nearest a multiple of π/2.
const windowDigits = 5

// window returns the digits of 1/2π, each as wide as a mantissa, that follow those
// whose product with x is whole. It scales x down and the digits up to match. Lanes
// cannot index a table, so selects shift it along, by halving distances.
func (f floats) window(x ir.Value) (ir.Value, []ir.Value) {
	width := f.fraction + 1
	distance := 1 << (bits.Len(uint((f.bias+1)/width-1)) - 1)
	digits := f.turnDigits(2*distance - 1 + windowDigits)
	for ; distance > 0; distance /= 2 {
		skip := f.LessEqual(f.number(math.Ldexp(1, width*distance+f.fraction)), x)
		x = f.Mul(x, f.Select(skip, f.number(math.Ldexp(1, -width*distance)), f.number(1)))
		for i, later := range digits[distance:] {
			digits[i] = f.Select(skip, later, digits[i])
		}
		digits = digits[:len(digits)-distance]
	}
	for i, digit := range digits {
		digits[i] = f.Mul(digit, f.number(math.Ldexp(1, -width*(i+1))))
	}
	return x, digits
}

// turnDigits returns the first digits of 1/2π as whole numbers. Those beyond
// turnsPerRadian, which no finite float selects, are zero.
func (f floats) turnDigits(count int) []ir.Value {
	rest, _ := new(big.Int).SetString(turnsPerRadian, 16)
	unit := new(big.Int).Lsh(big.NewInt(1), 4*uint(len(turnsPerRadian)))
	digits := make([]ir.Value, count)
	for i := range digits {
		digit, _ := new(big.Int).QuoRem(rest.Lsh(rest, uint(f.fraction+1)), unit, rest)
		digits[i] = f.number(float64(digit.Uint64()))
	}
	return digits
}
