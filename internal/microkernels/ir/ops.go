package ir

import (
	"slices"

	"github.com/kiln/kiln/layouts"
)

// Bits returns a vector with the same bit pattern in every lane.
func (b *Builder) Bits(t Type, bits uint64) Value {
	if t == Mask {
		return b.LaneMask(func(int) bool { return bits != 0 })
	}
	return b.pure(Instr{Op: Const, Type: t, Imm: int64(bits << (64 - 8*t.Size()) >> (64 - 8*t.Size()))})
}

// Element returns a vector that holds an element with the given bits in every lane.
func (b *Builder) Element(t layouts.DType, bits uint64) Value {
	if spare := 64 - 8*t.Size(); t.Is(layouts.Signed) {
		bits = uint64(int64(bits<<spare) >> spare)
	}
	return b.Bits(TypeOf(t), bits)
}

// Number returns a vector with the element nearest to x in every lane.
func (b *Builder) Number(t Type, x float64) Value { return b.Bits(t, layouts.DType(t).Bits(x)) }

// KnownBits returns the bit pattern in every lane of a vector that Bits or Number made.
func (b *Builder) KnownBits(v Value) (bits uint64, ok bool) {
	in := &b.fn.Instrs[v]
	return uint64(in.Imm), in.Op == Const
}

// Ramp returns the integer vector 0, step, 2·step, ….
func (b *Builder) Ramp(t Type, step int) Value {
	return b.pure(Instr{Op: Ramp, Type: t, Imm: int64(step)})
}

// LaneMask returns the mask of the lanes for which holds is true.
func (b *Builder) LaneMask(holds func(lane int) bool) Value {
	var bits int64
	for lane := range b.fn.Lanes {
		if holds(lane) {
			bits |= 1 << lane
		}
	}
	return b.pure(Instr{Op: LaneMask, Type: Mask, Imm: bits})
}

// Unary applies Sqrt, Floor, Ceil or Round.
func (b *Builder) Unary(op Op, x Value) Value {
	return b.pure(Instr{Op: op, Type: b.Type(x), Args: [3]Value{x}})
}

// Binary applies an operation to two values of one type.
func (b *Builder) Binary(op Op, x, y Value) Value {
	t := b.Type(x)
	switch {
	case t == Index:
		return b.indexOp(op, x, y)
	case op >= Equal && op <= LessEqual:
		t = Mask
	}
	return b.pure(Instr{Op: op, Type: t, Args: [3]Value{x, y}})
}

// Add builds Add.
func (b *Builder) Add(x, y Value) Value { return b.Binary(Add, x, y) }

// Sub builds Sub.
func (b *Builder) Sub(x, y Value) Value { return b.Binary(Sub, x, y) }

// Mul builds Mul.
func (b *Builder) Mul(x, y Value) Value { return b.Binary(Mul, x, y) }

// Div builds Div.
func (b *Builder) Div(x, y Value) Value { return b.Binary(Div, x, y) }

// And builds And.
func (b *Builder) And(x, y Value) Value { return b.Binary(And, x, y) }

// Or builds Or.
func (b *Builder) Or(x, y Value) Value { return b.Binary(Or, x, y) }

// Xor builds Xor.
func (b *Builder) Xor(x, y Value) Value { return b.Binary(Xor, x, y) }

// ShiftLeft builds ShiftLeft.
func (b *Builder) ShiftLeft(x, y Value) Value { return b.Binary(ShiftLeft, x, y) }

// ShiftRight builds ShiftRight.
func (b *Builder) ShiftRight(x, y Value) Value { return b.Binary(ShiftRight, x, y) }

// PickGreater builds PickGreater.
func (b *Builder) PickGreater(x, y Value) Value { return b.Binary(PickGreater, x, y) }

// PickLess builds PickLess.
func (b *Builder) PickLess(x, y Value) Value { return b.Binary(PickLess, x, y) }

// Equal builds Equal.
func (b *Builder) Equal(x, y Value) Value { return b.Binary(Equal, x, y) }

// NotEqual builds NotEqual.
func (b *Builder) NotEqual(x, y Value) Value { return b.Binary(NotEqual, x, y) }

// Less builds Less.
func (b *Builder) Less(x, y Value) Value { return b.Binary(Less, x, y) }

// LessEqual builds LessEqual.
func (b *Builder) LessEqual(x, y Value) Value { return b.Binary(LessEqual, x, y) }

// MulAdd returns x·y + z, rounded once.
func (b *Builder) MulAdd(x, y, z Value) Value { return b.mulAdd(x, y, z, 0) }

// AddProduct is a MulAdd that may round twice. It is the dot atom of the float types.
func (b *Builder) AddProduct(x, y, z Value) Value { return b.mulAdd(x, y, z, 1) }

func (b *Builder) mulAdd(x, y, z Value, loose int64) Value {
	if !b.Type(x).Is(layouts.Float) {
		return b.Add(b.Mul(x, y), z)
	}
	return b.pure(Instr{Op: MulAdd, Type: b.Type(x), Args: [3]Value{x, y, z}, Imm: loose})
}

// DotWords builds DotWords, the dot atom of the narrow types. Integer sums wrap. Float
// ones round as the target likes, and may take subnormals as zero.
func (b *Builder) DotWords(words layouts.Words, x, y, sum Value) Value {
	if words == layouts.ByteQuads.Swapped() {
		words, x, y = layouts.ByteQuads, y, x
	}
	return b.pure(Instr{Op: DotWords, Type: b.Type(sum), Args: [3]Value{x, y, sum}, Imm: immediateOf(words)})
}

// DotHalves builds DotHalves from the operands of a DotWords of bytes.
func (b *Builder) DotHalves(words layouts.Words, x, y, sum Value) Value {
	if words != layouts.ByteQuads {
		x, y = y, x
	}
	return b.pure(Instr{Op: DotHalves, Type: I32, Args: [3]Value{x, y, sum}})
}

// Not inverts a mask, or every bit of a vector.
func (b *Builder) Not(x Value) Value { return b.Xor(x, b.Bits(b.Type(x), ^uint64(0))) }

// Select returns x in the lanes of mask, and y in the others.
func (b *Builder) Select(mask, x, y Value) Value {
	if b.Type(x) == Mask {
		return b.Xor(y, b.And(mask, b.Xor(x, y)))
	}
	return b.pure(Instr{Op: Select, Type: b.Type(x), Args: [3]Value{mask, x, y}})
}

// Convert builds Convert.
func (b *Builder) Convert(t Type, x Value) Value { return b.retype(Convert, t, x) }

// Bitcast builds Bitcast.
func (b *Builder) Bitcast(t Type, x Value) Value { return b.retype(Bitcast, t, x) }

// FromHalf builds FromHalf.
func (b *Builder) FromHalf(x Value) Value { return b.retype(FromHalf, F32, x) }

// ToHalf builds ToHalf.
func (b *Builder) ToHalf(x Value) Value { return b.retype(ToHalf, U32, x) }

func (b *Builder) retype(op Op, t Type, x Value) Value {
	if b.Type(x) == t {
		return x
	}
	return b.pure(Instr{Op: op, Type: t, Args: [3]Value{x}})
}

// Permute returns the vector whose lanes come from where source says, in x and y
// laid end to end. A vector that gives no lane is not an operand.
func (b *Builder) Permute(x, y Value, source func(lane int) int) Value {
	lanes := b.Lanes()
	pattern, operands := make([]uint8, lanes), [2]Value{x, y}
	for lane := range pattern {
		pattern[lane] = uint8(source(lane))
	}
	if x == y || int(slices.Min(pattern)) >= lanes || int(slices.Max(pattern)) < lanes {
		only := operands[int(pattern[0])/lanes]
		operands = [2]Value{only, only}
		moves := false
		for lane := range pattern {
			pattern[lane] %= uint8(lanes)
			moves = moves || int(pattern[lane]) != lane
		}
		if !moves {
			return only
		}
	}
	number, ok := b.patterns[string(pattern)]
	if !ok {
		number = len(b.fn.Patterns)
		b.patterns[string(pattern)], b.fn.Patterns = number, append(b.fn.Patterns, pattern)
	}
	return b.pure(Instr{Op: Permute, Type: b.Type(x), Args: [3]Value{operands[0], operands[1]}, Imm: int64(number)})
}

// Lookup returns the vector whose lane i is entry index[i] of a table, which is
// vectors laid end to end. The index is in range, and all lanes have 32 bits.
func (b *Builder) Lookup(table []Value, index Value) Value {
	index = b.Bitcast(I32, index)
	last := (len(table) - 1) &^ 1 // the start of the last pair
	found := b.pure(Instr{Op: Lookup, Type: b.Type(table[0]), Args: [3]Value{table[last], table[len(table)-1], index}})
	if last == 0 {
		return found
	}
	return b.Select(b.Less(index, b.Number(I32, float64(last*b.Lanes()))), b.Lookup(table[:last], index), found)
}

// Zip builds ZipLow and ZipHigh, for units of one or two bytes.
func (b *Builder) Zip(x, y Value, unit int) (low, high Value) {
	in := Instr{Op: ZipLow, Type: U32, Args: [3]Value{x, y}, Imm: int64(unit)}
	low, in.Op = b.pure(in), ZipHigh
	return low, b.pure(in)
}

// Swap returns the vector whose lane i is x's lane i^distance.
func (b *Builder) Swap(x Value, distance int) Value {
	return b.Permute(x, x, func(lane int) int { return lane ^ distance })
}

// Splat builds Splat.
func (b *Builder) Splat(t Type, index Value) Value {
	if n, ok := b.Known(index); ok {
		return b.Bits(t, uint64(n))
	}
	return b.pure(Instr{Op: Splat, Type: t, Args: [3]Value{index}})
}
