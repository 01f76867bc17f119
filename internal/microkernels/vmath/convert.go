package vmath

import (
	"math"

	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/layouts"
)

// Convert converts between any two vector types. A mask is x ≠ 0, and becomes 0 or
// 1. A float becomes an integer by truncating and saturating, and NaN becomes 0.
// The rest is as in Go.
func Convert(b *ir.Builder, to ir.Type, x ir.Value) ir.Value {
	switch from := b.Type(x); {
	case from == to:
		return x
	case to == ir.Mask:
		return b.NotEqual(x, b.Bits(from, 0))
	case from == ir.Mask:
		return b.Select(x, b.Number(to, 1), b.Number(to, 0))
	case from.Is(layouts.Float) && to.Is(layouts.Integer):
		return floatsLike(b, x).saturate(to, x)
	case from.Is(layouts.Integer) && to.Is(layouts.Float):
		return toFloat(b, to, x)
	}
	return b.Convert(to, x)
}

// limits returns the least value of an integer type, and the one after its greatest.
func limits(t layouts.DType) (least, beyond float64) {
	count := math.Ldexp(1, 8*t.Size())
	if t.Is(layouts.Signed) {
		return -count / 2, count / 2
	}
	return 0, count
}

func (f floats) saturate(to ir.Type, x ir.Value) ir.Value {
	least, beyond := limits(layouts.DType(to))
	n := f.truncate(to, f.PickGreater(x, f.number(least)))
	n = f.Select(f.Less(x, f.number(beyond)), n, f.Number(to, beyond))
	return f.Select(f.Equal(x, x), n, f.Bits(to, 0))
}

// truncate converts a float that is in range. Only I32 converts directly on all
// targets, so the other types go by halves.
func (f floats) truncate(to ir.Type, x ir.Value) ir.Value {
	half, halfBits := ir.I32, 4*to.Size()
	switch to {
	case ir.I32:
		return f.Convert(to, x)
	case ir.I64:
		size := f.Bitcast(to, f.truncate(ir.U64, Abs(f.Builder, x)))
		return f.Select(f.Less(x, f.number(0)), Neg(f.Builder, size), size)
	case ir.U64:
		half = ir.U32
	}
	high := f.Unary(ir.Floor, f.Mul(x, f.number(math.Ldexp(1, -halfBits))))
	low := f.MulAdd(high, f.number(-math.Ldexp(1, halfBits)), x)
	high, low = f.Convert(to, f.truncate(half, high)), f.Convert(to, f.truncate(half, low))
	return f.Or(f.ShiftLeft(high, f.Bits(to, uint64(halfBits))), low)
}

// toFloat joins two halves that convert exactly, and so rounds once.
func toFloat(b *ir.Builder, to ir.Type, x ir.Value) ir.Value {
	from := b.Type(x)
	switch {
	case from == ir.I32:
		return b.Convert(to, x)
	case from == ir.U32 && to == ir.F64:
		return toFloat(b, to, b.Convert(ir.U64, x))
	case from.Size() > to.Size():
		return b.Convert(to, toFloat(b, ir.F64, fitFloat(b, x)))
	}
	// A half becomes the low bits of a float whose last place is worth 1.
	f, halfBits := floatsOfSize(b, to.Size()), 4*to.Size()
	exactly := func(half ir.Value, offset int) ir.Value {
		return f.Sub(f.Xor(f.Bitcast(to, half), f.rounder(offset)), f.rounder(offset))
	}
	sign := 0
	if from.Is(layouts.Signed) {
		sign = 1 << (halfBits - 1)
	}
	high := exactly(f.ShiftRight(f.bitsOf(x), f.integer(uint64(halfBits))), sign)
	low := exactly(f.And(f.bitsOf(x), f.integer(1<<halfBits-1)), 0)
	return f.MulAdd(high, f.number(math.Ldexp(1, halfBits)), low)
}

// fitFloat rounds a large integer to odd, so that the float of its size holds it exactly.
func fitFloat(b *ir.Builder, x ir.Value) ir.Value {
	t := b.Type(x)
	precision := floatsOfSize(b, t.Size()).fraction + 1
	return b.Select(b.Less(Abs(b, x), b.Bits(t, 1<<precision)), x, roundToOdd(b, x, 8*t.Size()-precision))
}

// roundToOdd clears the low bits of an integer, and sets the next if any was set.
// Rounding off at least two more bits then gives what it would have given at first.
func roundToOdd(b *ir.Builder, x ir.Value, bits int) ir.Value {
	t, low := b.Type(x), uint64(1)<<bits-1
	return b.And(b.Or(x, b.Add(b.And(x, b.Bits(t, low)), b.Bits(t, low))), b.Bits(t, ^low))
}
