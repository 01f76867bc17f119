package vmath

import (
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/layouts"
)

// Neg returns −x. Integers wrap.
func Neg(b *ir.Builder, x ir.Value) ir.Value {
	t := b.Type(x)
	if t.Is(layouts.Float) {
		return b.Xor(x, b.Bits(t, floatsLike(b, x).signBit()))
	}
	return b.Sub(b.Bits(t, 0), x)
}

// Abs returns |x|. The least signed integer stays as it is.
func Abs(b *ir.Builder, x ir.Value) ir.Value {
	switch t := b.Type(x); {
	case t.Is(layouts.Float):
		return b.And(x, b.Bits(t, floatsLike(b, x).signBit()-1))
	case t.Is(layouts.Signed):
		return Max(b, x, Neg(b, x))
	}
	return x
}

// Sign returns −1 for a negative x, 1 for a positive one, and otherwise x.
func Sign(b *ir.Builder, x ir.Value) ir.Value {
	t := b.Type(x)
	one := b.Number(t, 1)
	switch {
	case t.Is(layouts.Float):
		return b.Select(b.Less(b.Number(t, 0), Abs(b, x)), b.Or(one, floatsLike(b, x).signOf(x)), x)
	case t.Is(layouts.Signed):
		x = Max(b, x, b.Number(t, -1))
	}
	return Min(b, x, one)
}

// Max is Go's max: NaN propagates, and +0 is above −0.
func Max(b *ir.Builder, x, y ir.Value) ir.Value {
	if !b.Type(x).Is(layouts.Float) {
		return b.PickGreater(x, y)
	}
	if bound, other, ok := floatsLike(b, x).constantFirst(x, y); ok {
		if bits, _ := b.KnownBits(bound); bits == 0 {
			return b.Add(b.PickGreater(bound, other), bound) // −0 + 0 is +0
		}
		return b.PickGreater(bound, other)
	}
	// The two orders differ only for a NaN, which Or keeps, and for unlike zeros.
	u, v := b.PickGreater(x, y), b.PickGreater(y, x)
	return b.Sub(b.Or(u, v), b.Xor(u, v))
}

// Min is Go's min: NaN propagates, and −0 is below +0.
func Min(b *ir.Builder, x, y ir.Value) ir.Value {
	if !b.Type(x).Is(layouts.Float) {
		return b.PickLess(x, y)
	}
	f := floatsLike(b, x)
	if bound, other, ok := f.constantFirst(x, y); ok {
		if bits, _ := b.KnownBits(bound); bits == f.signBit() {
			return b.Or(b.PickLess(bound, other), bound)
		}
		return b.PickLess(bound, other)
	}
	return b.Or(b.PickLess(x, y), b.PickLess(y, x))
}

// constantFirst finds an operand that is a constant other than NaN. A pick that has
// it first passes on a NaN in the other.
func (f floats) constantFirst(x, y ir.Value) (bound, other ir.Value, ok bool) {
	infinity := uint64(2*f.bias+1) << f.fraction
	for range 2 {
		if bits, known := f.KnownBits(x); known && bits&^f.signBit() <= infinity {
			return x, y, true
		}
		x, y = y, x
	}
	return 0, 0, false
}
