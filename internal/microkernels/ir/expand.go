package ir

// Ones returns how many bits of an index are set.
func (b *Builder) Ones(x Value) Value { return b.pure(Instr{Op: Ones, Type: Index, Args: [3]Value{x}}) }

// Expand builds Expand, on units of so many bytes.
func (b *Builder) Expand(x, bits Value, unit int) Value {
	return b.pure(Instr{Op: Expand, Type: b.Type(x), Args: [3]Value{x, bits}, Imm: int64(unit)})
}
