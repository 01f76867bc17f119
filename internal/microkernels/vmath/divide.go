package vmath

import (
	"math"
	"math/bits"

	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/layouts"
)

// Div returns x/y. Integers truncate and wrap, and x/0 has all bits set.
func Div(b *ir.Builder, x, y ir.Value) ir.Value {
	t := b.Type(x)
	if t.Is(layouts.Float) {
		return b.Div(x, y)
	}
	f := floatsOfSize(b, t.Size())
	if divisor, known := b.KnownBits(y); known && bits.OnesCount64(divisor) == 1 && divisor != f.signBit() {
		if t.Is(layouts.Signed) {
			x = b.Add(x, b.And(signFill(b, x), b.Bits(t, divisor-1)))
		}
		return b.ShiftRight(x, b.Bits(t, uint64(bits.TrailingZeros64(divisor))))
	}
	// The quotient of small integers as float32s never rounds up to a whole number.
	const small = 1 << 23
	single := func(n ir.Value) ir.Value { return b.Convert(ir.F32, b.Convert(ir.I32, n)) }
	quotient := b.Convert(t, b.Convert(ir.I32, b.Div(single(x), single(y))))
	large := b.Less(f.integer(small-1), f.bitsOf(b.Or(Abs(b, x), Abs(b, y))))
	quotient = b.WhenAny(large, []ir.Value{quotient}, func() []ir.Value {
		size := b.Bitcast(t, f.divideUnsigned(f.bitsOf(Abs(b, x)), f.bitsOf(Abs(b, y))))
		if t.Is(layouts.Signed) {
			negative := signFill(b, b.Xor(x, y))
			size = b.Sub(b.Xor(size, negative), negative)
		}
		return []ir.Value{size}
	})[0]
	return b.Select(b.Equal(y, b.Bits(t, 0)), b.Bits(t, math.MaxUint64), quotient)
}

// signFill returns −1 for a negative integer, and otherwise 0.
func signFill(b *ir.Builder, x ir.Value) ir.Value {
	t := b.Type(x)
	return b.ShiftRight(x, b.Bits(t, uint64(8*t.Size()-1)))
}

// divideUnsigned is long division with two digits, each estimated as a float. The
// reciprocal is lowered by more than four roundings can raise it, so no estimate
// is too high, and their sum is at most 1 too low.
func (f floats) divideUnsigned(x, y ir.Value) ir.Value {
	reciprocal := f.Div(f.number(1-math.Ldexp(4, -f.fraction)), toFloat(f.Builder, f.t, y))
	quotient := f.integer(0)
	for _, place := range []int{4 * f.t.Size(), 0} {
		estimate := f.Mul(toFloat(f.Builder, f.t, x), f.Mul(reciprocal, f.number(math.Ldexp(1, -place))))
		digit := f.bitsOf(f.Xor(f.Add(f.Unary(ir.Floor, estimate), f.rounder(0)), f.rounder(0)))
		digit = f.ShiftLeft(digit, f.integer(uint64(place)))
		quotient, x = f.Add(quotient, digit), f.Sub(x, f.Mul(digit, y))
	}
	return f.Select(f.Less(x, y), quotient, f.Add(quotient, f.integer(1)))
}

// Rem returns the remainder of x/y, which has the sign of x. For floats it is
// exact, as math.Mod is. An integer's remainder by 0 is the integer itself.
func Rem(b *ir.Builder, x, y ir.Value) ir.Value {
	if !b.Type(x).Is(layouts.Float) {
		return b.Sub(x, b.Mul(Div(b, x, y), y))
	}
	f := floatsLike(b, x)
	size, divisor := Abs(b, x), Abs(b, y)
	size = f.shrink(size, divisor)
	return f.Or(f.Select(f.Less(size, divisor), size, f.remainder(size, divisor)), f.signOf(x))
}

// remainder is exact for positive operands whose quotient fits a mantissa, as
// that is then at most 1 too high.
func (f floats) remainder(x, y ir.Value) ir.Value {
	rest := f.MulAdd(Neg(f.Builder, f.Unary(ir.Floor, f.Div(x, y))), y, x)
	return f.Select(f.Less(rest, f.number(0)), f.Add(rest, y), rest)
}

// shrink takes multiples of y off x until their quotient fits a mantissa. Each
// step divides by y's mantissa at the exponent that is a mantissa below x's.
func (f floats) shrink(x, y ir.Value) ir.Value {
	width := math.Ldexp(1, f.fraction)
	lifted := f.Mul(y, f.number(width))
	return f.WhenAny(f.Less(lifted, x), []ir.Value{x}, func() []ir.Value {
		normal := f.Select(f.Less(y, f.number(1)), lifted, y)
		mantissa := f.Or(f.And(normal, f.Bits(f.t, 1<<f.fraction-1)), f.number(1))
		return f.For(f.Int(0), f.Int(2*f.bias+f.fraction), f.fraction, []ir.Value{x}, func(_ ir.Value, rest []ir.Value) []ir.Value {
			x := rest[0]
			large := f.Less(lifted, x)
			return f.WhenAny(large, rest, func() []ir.Value {
				multiple := f.Mul(f.Mul(mantissa, f.And(x, f.number(math.Inf(1)))), f.number(1/width))
				return []ir.Value{f.Select(large, f.remainder(x, multiple), x)}
			})
		})
	})[0]
}
