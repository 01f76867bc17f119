package x86

import (
	"math/bits"

	"github.com/kiln/kiln/internal/microkernels/x86/asm"
)

// words says where each 32-bit word of a result comes from, in two vectors laid
// end to end. Four words make a block, which shuffles by an immediate stay within
// or move whole.
type words []int

func inWords(lanes []uint8, size int) words {
	each := size / 4
	w := make(words, len(lanes)*each)
	for i := range w {
		w[i] = int(lanes[i/each])*each + i%each
	}
	return w
}

func (w words) is(source func(i int) int) bool {
	for i := range w {
		if w[i] != source(i) {
			return false
		}
	}
	return true
}

// immediate packs so many fields of a width, the first lowest.
func immediate(count, width int, field func(i int) int) asm.Operand {
	var packed int64
	for i := range count {
		packed |= int64(field(i)) << (i * width)
	}
	return asm.Immediate(packed)
}

// permute prefers the shuffles that need no table in a register.
func (s *selector) permute(x, y asm.Operand, w words) asm.Operand {
	n, kind := len(w), x.Kind
	operand := func(i int) asm.Operand { return [2]asm.Operand{x, y}[w[i]/n] }
	start := func(i int) int { return w[i] / n * n }
	wholeBlocks := w.is(func(i int) int { return w[i&^3]&^3 + i%4 })
	table := func() asm.Operand { return s.table(kind, 4, func(i int) int64 { return int64(w[i]) }) }
	switch {
	case x == y && w.is(func(i int) int { return i }):
		return x
	case w.is(func(i int) int { return start(i&2) + i&^3 + w[i%4]%4 }):
		return s.compute("vshufps", kind, operand(0), operand(2), immediate(4, 2, func(i int) int { return w[i] % 4 }))
	case wholeBlocks && kind == asm.ZMM && start(0) == start(4) && start(8) == start(12):
		return s.compute("vshuff32x4", kind, operand(0), operand(8), immediate(4, 2, func(i int) int { return w[4*i] % n / 4 }))
	case wholeBlocks && !s.avx512:
		return s.compute("vperm2f128", kind, x, y, immediate(2, 4, func(i int) int { return w[4*i] / 4 }))
	case x == y || s.avx512:
		return s.lookup(x, y, table())
	}
	return s.compute("vblendps", kind, s.permute(x, x, w.from(0)), s.permute(y, y, w.from(1)), immediate(n, 1, func(i int) int { return w[i] / n }))
}

// lookup picks words from x and y laid end to end, by the low bits of an index.
func (s *selector) lookup(x, y, index asm.Operand) asm.Operand {
	switch kind := x.Kind; {
	case x == y && kind == asm.XMM:
		return s.compute("vpermilps", kind, x, index)
	case x == y:
		return s.compute("vpermps", kind, index, x)
	case s.avx512:
		result := s.copyOf(x)
		s.emit("vpermt2ps", result, index, y)
		return result
	default:
		toSign := s.splat(kind, 4, int64(bits.LeadingZeros32(uint32(kind.Bytes()/4))))
		return s.compute("vblendvps", kind, s.lookup(x, x, index), s.lookup(y, y, index), s.compute("vpsllvd", kind, index, toSign))
	}
}

// from returns a pattern on one operand that puts its words where w wants them.
// It moves the other words as it does the first of those, which keeps it regular.
func (w words) from(operand int) words {
	n, move := len(w), 0
	for i := n - 1; i >= 0; i-- {
		if w[i]/n == operand {
			move = w[i]%n ^ i
		}
	}
	part := make(words, n)
	for i := range part {
		if part[i] = i ^ move; w[i]/n == operand {
			part[i] = w[i] % n
		}
	}
	return part
}
