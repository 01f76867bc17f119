package ir

import "github.com/kiln/kiln/layouts"

// MaxDisplacement bounds the constant part of an address, in elements, so that
// it fits an instruction.
const MaxDisplacement = 1 << 26

// LaneType returns the type as which the buffer's elements are read and written.
func (m Memory) LaneType() Type {
	if m.DType == layouts.Bool {
		return U32
	}
	return TypeOf(m.DType)
}

// Load reads count consecutive elements, starting at index.
func (b *Builder) Load(buffer Buffer, index Value, count int) Value {
	return b.access(Instr{Op: Load, Type: b.fn.Buffers[buffer].LaneType(), Count: uint8(count)}, buffer, index)
}

// LoadWords reads count consecutive 32-bit words, starting at an element of at most that size.
func (b *Builder) LoadWords(buffer Buffer, index Value, count int) Value {
	return b.access(Instr{Op: LoadWords, Type: U32, Count: uint8(count)}, buffer, index)
}

// LoadSplat reads one element into every lane.
func (b *Builder) LoadSplat(buffer Buffer, index Value) Value {
	return b.access(Instr{Op: LoadSplat, Type: b.fn.Buffers[buffer].LaneType(), Count: 1}, buffer, index)
}

// LoadIndex reads one Int32 or Int64 as an index.
func (b *Builder) LoadIndex(buffer Buffer, index Value) Value {
	return b.access(Instr{Op: LoadIndex, Type: Index, Count: 1}, buffer, index)
}

// Store writes the first count lanes of x, starting at index.
func (b *Builder) Store(buffer Buffer, index, x Value, count int) {
	b.access(Instr{Op: Store, Args: [3]Value{1: x}, Count: uint8(count)}, buffer, index)
}

// Prefetch asks for the cache line that holds an element.
func (b *Builder) Prefetch(buffer Buffer, index Value) { b.access(Instr{Op: Prefetch}, buffer, index) }

// PrefetchSoon is Prefetch for a line that is wanted so soon that it may go to L1, where the target can.
func (b *Builder) PrefetchSoon(buffer Buffer, index Value) {
	b.access(Instr{Op: Prefetch, Count: 2}, buffer, index)
}

// PrefetchToWrite is Prefetch that also takes the line from other cores, where the target can.
func (b *Builder) PrefetchToWrite(buffer Buffer, index Value) {
	b.access(Instr{Op: Prefetch, Count: 1}, buffer, index)
}

func (b *Builder) access(in Instr, buffer Buffer, index Value) Value {
	variable, constant := b.terms(index)
	if constant > MaxDisplacement || constant < -MaxDisplacement {
		variable, constant = index, 0
	}
	in.Buffer, in.Args[0], in.Imm = buffer, variable, int64(constant)
	return b.here(in)
}
