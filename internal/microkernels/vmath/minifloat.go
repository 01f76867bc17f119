package vmath

import (
	"math"

	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/layouts"
)

// This file converts the floats that are smaller than a half, from their descriptions.

func isMinifloat(t layouts.DType) bool { return t.Is(layouts.Float) && t.Size() == 1 }

// fromMinifloat moves the fields to a half's places. Unlike a float32's, its
// subnormals convert at full speed on every CPU.
func fromMinifloat(b *ir.Builder, from layouts.FloatFormat, x ir.Value) ir.Value {
	f, half := floatsOfSize(b, 4), layouts.Float16.Format()
	if from.Finite {
		// The exponent is a bit shorter than a half's. Adding the sign bit again moves it up, and
		// clears the spare bit. The increment flips it for a NaN alone, which so gets that bit set.
		x = f.Add(x, f.And(f.Add(x, f.integer(1)), f.integer(from.SignBit())))
	}
	x = f.FromHalf(f.ShiftLeft(x, f.integer(uint64(half.Fraction-from.Fraction))))
	if bias := from.LeastExponent() - half.LeastExponent(); bias != 0 {
		x = f.Mul(x, f.number(math.Ldexp(1, bias)))
	}
	return x
}

// toMinifloat rounds a float32 to nearest even, by adding a power of two whose last place is the result's.
func toMinifloat(b *ir.Builder, to layouts.FloatFormat, x ir.Value) ir.Value {
	f := floatsLike(b, x)
	dropped, least := f.integer(uint64(f.fraction-to.Fraction)), f.number(math.Ldexp(1, to.LeastExponent()))
	size := f.PickLess(Abs(b, x), f.number(2*to.Largest()))
	power := f.PickGreater(f.And(size, f.number(math.Inf(1))), least)
	rounder := f.Mul(power, f.number(math.Ldexp(1, f.fraction-to.Fraction)))
	digits := f.Sub(f.bitsOf(f.Add(size, rounder)), f.bitsOf(rounder))
	bits := f.Add(f.ShiftRight(f.Sub(f.bitsOf(power), f.bitsOf(least)), dropped), digits)
	bits = f.PickLess(bits, f.integer(to.Overflow()))
	if !to.Finite {
		bits = f.Select(f.Equal(x, x), bits, f.integer(to.NaN()))
	}
	return f.Or(bits, f.ShiftRight(f.bitsOf(f.signOf(x)), f.integer(uint64(31-to.Exponent-to.Fraction))))
}
