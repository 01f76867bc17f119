package x86

import (
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/x86/asm"
	"github.com/kiln/kiln/layouts"
)

// This file moves elements of one and two bytes between 32-bit lanes and their
// packed form, in which they lie side by side as they do in memory.

var (
	zeroExtend = map[int]string{1: "vpmovzxbd", 2: "vpmovzxwd"}
	signExtend = map[int]string{1: "vpmovsxbd", 2: "vpmovsxwd"}
	truncate   = map[int]string{1: "vpmovdb", 2: "vpmovdw"}
)

// keptPacked finds the 16-bit values that need never be spread into lanes, since
// they are both made and used packed: by memory, or by a conversion of halves.
func keptPacked(fn *ir.Func) []bool {
	movesPairs := func(in *ir.Instr) bool {
		return in.Op.IsMemory() && in.Op != ir.LoadWords && fn.Buffers[in.Buffer].DType.Size() == 2
	}
	packedUses := make([]int32, len(fn.Instrs))
	for v := range fn.Instrs {
		if in := &fn.Instrs[v]; in.Op == ir.FromHalf && fn.Uses[v] > 0 {
			packedUses[in.Args[0]]++
		} else if in.Op == ir.Store && movesPairs(in) {
			packedUses[in.Args[1]]++
		}
	}
	packed := make([]bool, len(fn.Instrs))
	for v := range fn.Instrs {
		in := &fn.Instrs[v]
		packed[v] = (in.Op == ir.ToHalf || movesPairs(in)) && int(packedUses[v]) == fn.Uses[v]
	}
	return packed
}

// pack returns the low bytes of each of v's lanes, side by side.
func (s *selector) pack(v ir.Value, size int) asm.Operand {
	x := s.Register(v)
	switch {
	case s.packed[v]:
		return x
	case s.avx512:
		return s.compute(truncate[size], x.Kind.Half(), x)
	}
	// Each 16 bytes are packed apart, and then joined.
	x = s.compute("vpshufb", x.Kind, x, s.table(x.Kind, 1, func(i int) int64 { return int64(i/size%4*4 + i%size) }))
	if x.Kind == asm.YMM {
		x = s.compute("vpermps", x.Kind, s.table(x.Kind, 4, func(i int) int64 { return int64(i/size*4 + i%size) }), x)
	}
	return x.As(asm.XMM)
}

func (s *selector) fromHalf(halves ir.Value) asm.Operand {
	return s.compute("vcvtph2ps", s.kind(ir.F32), s.folded(halves, s.pack(halves, 2)))
}

func (s *selector) toHalf(v ir.Value, x asm.Operand) asm.Operand {
	const nearestEven = 0
	halves := s.compute("vcvtps2ph", x.Kind.Half(), x, asm.Immediate(nearestEven))
	if s.packed[v] {
		return halves
	}
	return s.compute(zeroExtend[2], x.Kind, halves)
}

func (s *selector) loadNarrow(v ir.Value, at asm.Operand, t layouts.DType) asm.Operand {
	in, size := &s.fn.Instrs[v], t.Size()
	kind, count, extend := s.kind(in.Type), int(in.Count), zeroExtend[size]
	if t.Is(layouts.Signed) {
		extend = signExtend[size]
	}
	switch {
	case in.Op == ir.LoadSplat && s.packed[v]:
		return s.compute(broadcast[size], kind.Half(), at)
	case in.Op == ir.LoadSplat:
		copies := s.compute(broadcast[size], kind, at)
		return s.compute(direct[ir.ShiftRight][in.Type], kind, copies, s.splat(kind, 4, int64(32-8*size)))
	case s.packed[v]:
		return s.loadBytes(at, kind.Half(), count*size)
	case count == s.fn.Lanes:
		return s.compute(extend, kind, at)
	case !s.avx512:
		return s.compute(extend, kind, s.loadBytes(at, asm.XMM, count*size))
	}
	x := s.compute(extend, kind, at)
	s.maskLast(s.firstWords(kind, 4*count), true)
	return x
}

func (s *selector) storeNarrow(at asm.Operand, v ir.Value, size, count int) {
	last, x := &s.Code[len(s.Code)-1], s.Register(v)
	switch {
	case last.Op.Name == "vcvtps2ph" && last.Args[0] == x && s.fn.Uses[v] == 1 && count == s.fn.Lanes:
		last.Args[0] = at
	case size*count == 1: // a load of it would wait long for a masked store
		s.emit("vpextrb", at, x.As(asm.XMM), asm.Immediate(0))
	case s.avx512 && !s.packed[v]:
		s.emit(truncate[size], at, x)
		if count < s.fn.Lanes {
			s.maskLast(s.firstWords(x.Kind, 4*count), false)
		}
	default:
		s.storeBytes(at, s.pack(v, size), count*size)
	}
}

// loadBytes is load for any number of bytes.
func (s *selector) loadBytes(at asm.Operand, kind asm.Kind, bytes int) asm.Operand {
	whole := bytes &^ 3
	if whole == bytes {
		return s.load(at, kind, bytes)
	}
	if s.avx512 {
		x := s.compute("vmovdqu16", kind, at)
		s.maskLast(s.mask(kind, 2, 1<<(bytes/2)-1), true)
		return x
	}
	x := s.splat(kind, 4, 0)
	if whole > 0 {
		x = s.load(at, kind, whole)
	}
	for i := whole; i < bytes; i++ {
		x = s.compute("vpinsrb", kind, x, displaced(at, i), asm.Immediate(int64(i)))
	}
	return x
}

// storeBytes is store for any number of bytes.
func (s *selector) storeBytes(at, x asm.Operand, bytes int) {
	whole := bytes &^ 3
	if s.avx512 && whole < bytes {
		s.emit("vmovdqu16", at, x)
		s.maskLast(s.mask(x.Kind, 2, 1<<(bytes/2)-1), false)
		return
	}
	if whole > 0 {
		s.store(at, x, whole)
	}
	for i := whole; i < bytes; i++ {
		s.emit("vpextrb", displaced(at, i), x, asm.Immediate(int64(i)))
	}
}

func displaced(at asm.Operand, bytes int) asm.Operand {
	at.Value += int64(bytes)
	return at
}
