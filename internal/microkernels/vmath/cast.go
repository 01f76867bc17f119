package vmath

import (
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/layouts"
)

// Cast converts between any two real element types, each held as ir.TypeOf says.
// The rules are those of Convert.
func Cast(b *ir.Builder, to, from layouts.DType, x ir.Value) ir.Value {
	switch {
	case to == from:
		return x
	case isMinifloat(from) && to == layouts.BFloat16: // which holds it exactly
		return b.ShiftRight(b.Bitcast(ir.U32, fromMinifloat(b, from.Format(), x)), b.Bits(ir.U32, 16))
	case isMinifloat(from):
		return Cast(b, to, layouts.Float32, fromMinifloat(b, from.Format(), x))
	case from == layouts.Float16:
		return Cast(b, to, layouts.Float32, b.FromHalf(x))
	case from == layouts.BFloat16:
		return Cast(b, to, layouts.Float32, b.Bitcast(ir.F32, b.ShiftLeft(x, b.Bits(ir.U32, 16))))
	case isMinifloat(to):
		return toMinifloat(b, to.Format(), nearlyFloat32(b, from, x))
	case to == layouts.Float16:
		return b.ToHalf(nearlyFloat32(b, from, x))
	case to == layouts.BFloat16:
		return toBFloat16(b, nearlyFloat32(b, from, x))
	case to == to.Wide() || from == layouts.Bool:
		return Convert(b, ir.TypeOf(to), x)
	case from.Is(layouts.Float):
		return floatsLike(b, x).saturateNarrow(to, x)
	}
	x = b.Convert(ir.TypeOf(to), x)
	if from.Size() < to.Size() && (from.Is(layouts.Unsigned) || to.Is(layouts.Signed)) {
		return x
	}
	return wrap(b, to, x)
}

// wrap extends the low bits of each lane as a load of a narrow integer does.
func wrap(b *ir.Builder, to layouts.DType, x ir.Value) ir.Value {
	if to.Is(layouts.Unsigned) {
		return b.And(x, b.Bits(ir.U32, 1<<(8*to.Size())-1))
	}
	spare := b.Bits(ir.I32, uint64(32-8*to.Size()))
	return b.ShiftRight(b.ShiftLeft(x, spare), spare)
}

func (f floats) saturateNarrow(to layouts.DType, x ir.Value) ir.Value {
	least, beyond := limits(to)
	if to.Is(layouts.Signed) { // otherwise NaN becomes the least, which is 0
		x = f.Select(f.Equal(x, x), x, f.number(0))
	}
	x = f.PickLess(f.PickGreater(x, f.number(least)), f.number(beyond-1))
	return f.Bitcast(ir.TypeOf(to), f.Convert(ir.I32, x))
}

// nearlyFloat32 returns a float32 that rounds to the same narrow float as x does.
func nearlyFloat32(b *ir.Builder, from layouts.DType, x ir.Value) ir.Value {
	if from.Is(layouts.Integer) && from.Size() >= 4 {
		x = Convert(b, floatsOfSize(b, from.Size()).t, fitFloat(b, x))
	}
	if b.Type(x) == ir.F64 {
		// Twelve bits are two more than a half has, and so few that a float32 holds
		// them even where a bfloat16 is subnormal.
		x = b.Bitcast(ir.F64, roundToOdd(b, b.Bitcast(ir.U64, x), 52-12))
	}
	return Convert(b, ir.F32, x)
}

func toBFloat16(b *ir.Builder, x ir.Value) ir.Value {
	const quietNaN = 0x7fc0
	f := floatsLike(b, x)
	bits, dropped := f.bitsOf(x), f.integer(16)
	odd := f.And(f.ShiftRight(bits, dropped), f.integer(1))
	rounded := f.ShiftRight(f.Add(f.Add(bits, f.integer(1<<15-1)), odd), dropped)
	return f.Select(f.Equal(x, x), rounded, f.integer(quietNaN))
}
