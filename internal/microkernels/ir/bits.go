package ir

// LaneBits returns the index whose bit i is set if lane i of a mask holds.
func (b *Builder) LaneBits(mask Value) Value {
	return b.pure(Instr{Op: LaneBits, Type: Index, Args: [3]Value{mask}})
}

// Ones returns how many bits of an index are set.
func (b *Builder) Ones(x Value) Value { return b.pure(Instr{Op: Ones, Type: Index, Args: [3]Value{x}}) }

// LowestBit returns the place of the lowest bit that is set in an index, which is not zero.
func (b *Builder) LowestBit(x Value) Value {
	return b.pure(Instr{Op: LowestBit, Type: Index, Args: [3]Value{x}})
}

// Expand builds Expand, on units of so many bytes.
func (b *Builder) Expand(x, bits Value, unit int) Value {
	return b.pure(Instr{Op: Expand, Type: b.Type(x), Args: [3]Value{x, bits}, Imm: int64(unit)})
}
