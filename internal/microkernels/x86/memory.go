package x86

import (
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/x86/asm"
	"github.com/kiln/kiln/layouts"
)

func (s *selector) address(in *ir.Instr) asm.Operand {
	buffer := s.fn.Buffers[in.Buffer]
	size := buffer.DType.Size()
	at := asm.At(ScratchRegister, buffer.At)
	if !buffer.Scratch {
		at = asm.At(s.hoisted(asm.GPR, asm.At(BuffersRegister, 8*buffer.At)).Reg, 0)
	}
	at.Value += in.Imm * int64(size)
	if in.Args[0] != 0 {
		at.Index, at.Scale = s.Register(in.Args[0]).Reg, uint8(size)
	}
	return at
}

func (s *selector) access(v ir.Value) (loaded asm.Operand) {
	in := &s.fn.Instrs[v]
	at, t, count := s.address(in), s.fn.Buffers[in.Buffer].DType, int(in.Count)
	switch {
	case in.Op == ir.Prefetch:
		s.emit([...]string{"prefetcht1", "prefetchw", "prefetcht0"}[count], at)
	case in.Op == ir.LoadIndex && t == layouts.Int32:
		return s.compute("movsxd", asm.GPR, at)
	case in.Op == ir.LoadIndex:
		return s.compute("mov", asm.GPR, at)
	case in.Op == ir.LoadWords:
		return s.load(at, s.kind(in.Type), 4*count)
	case in.Op == ir.Store && t.Size() < 4:
		s.storeNarrow(at, in.Args[1], t.Size(), count)
	case in.Op == ir.Store:
		s.store(at, s.Register(in.Args[1]), count*t.Size())
	case s.kind(in.Type) > s.full:
		return s.unsupported(in)
	case t.Size() < 4:
		return s.loadNarrow(v, at, t)
	case in.Op == ir.Load:
		return s.load(at, s.kind(in.Type), count*t.Size())
	default:
		return s.compute(broadcast[t.Size()], s.kind(in.Type), at)
	}
	return asm.Operand{}
}

// wholeMoves holds the sizes that move without a mask. Such a load zeroes the
// rest of its register.
var wholeMoves = map[int]string{4: "vmovss", 8: "vmovsd", 16: "vmovups", 32: "vmovups", 64: "vmovups"}

// firstWords returns the mask of a vector's first bytes, in 32-bit lanes.
func (s *selector) firstWords(kind asm.Kind, bytes int) asm.Operand {
	return s.mask(kind, 4, 1<<(bytes/4)-1)
}

func (s *selector) load(at asm.Operand, kind asm.Kind, bytes int) asm.Operand {
	part := vectorOf(bytes)
	switch {
	case wholeMoves[bytes] != "":
		return s.compute(wholeMoves[bytes], part, at).As(kind)
	case !s.avx512:
		return s.compute("vmaskmovps", part, s.firstWords(part, bytes), at).As(kind)
	}
	x := s.compute("vmovups", part, at)
	s.maskLast(s.firstWords(part, bytes), true)
	return x.As(kind)
}

func (s *selector) store(at, x asm.Operand, bytes int) {
	x = x.As(vectorOf(bytes))
	switch {
	case wholeMoves[bytes] != "":
		s.emit(wholeMoves[bytes], at, x)
	case !s.avx512:
		s.emit("vmaskmovps", at, s.firstWords(x.Kind, bytes), x)
	default:
		s.emit("vmovups", at, x)
		s.maskLast(s.firstWords(x.Kind, bytes), false)
	}
}
