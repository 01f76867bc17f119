package x86

import (
	"encoding/binary"
	"slices"

	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/x86/asm"
)

// constants keeps a kernel's constant pool, and the registers that hold
// constants through the innermost open loop. Each loop loads its own, just
// before it starts, so that none takes a register from another.
type constants struct {
	pool    []byte
	offsets map[string]int
	loaded  map[load]asm.Operand
	loads   []asm.Inst
}

type load struct {
	kind asm.Kind
	from asm.Operand
}

// hoisting puts the constants that body uses in front of its code.
func (s *selector) hoisting(body func()) {
	outerLoaded, outerLoads, start := s.loaded, s.loads, len(s.code)
	s.loaded, s.loads = map[load]asm.Operand{}, nil
	body()
	s.code = slices.Insert(s.code, start, s.loads...)
	s.loaded, s.loads = outerLoaded, outerLoads
}

// hoisted returns a register that holds an immediate, or memory that never changes.
func (s *selector) hoisted(kind asm.Kind, from asm.Operand) asm.Operand {
	reg, ok := s.loaded[load{kind, from}]
	if !ok {
		reg = asm.Register(kind, s.regs.Constant(s.class(kind)))
		s.loaded[load{kind, from}] = reg
		s.loads = append(s.loads, move(reg, from))
	}
	return reg
}

// pooled returns a register that holds data.
func (s *selector) pooled(kind asm.Kind, data []byte) asm.Operand {
	offset, ok := s.offsets[string(data)]
	if !ok {
		offset = (len(s.pool) + len(data) - 1) / len(data) * len(data)
		s.pool = append(append(s.pool, make([]byte, offset-len(s.pool))...), data...)
		s.offsets[string(data)] = offset
	}
	return s.hoisted(kind, asm.At(ConstantsRegister, offset))
}

// table returns a vector whose lanes, of the given size, hold what lane returns.
func (s *selector) table(kind asm.Kind, size int, lane func(i int) int64) asm.Operand {
	data := make([]byte, 0, kind.Bytes()+8)
	for i := range kind.Bytes() / size {
		data = binary.LittleEndian.AppendUint64(data, uint64(lane(i)))[:(i+1)*size]
	}
	return s.pooled(kind, data)
}

func (s *selector) splat(kind asm.Kind, size int, bits int64) asm.Operand {
	return s.table(kind, size, func(int) int64 { return bits })
}

// mask returns the mask with the given bits, for a vector with lanes of that size.
func (s *selector) mask(kind asm.Kind, size int, bits int64) asm.Operand {
	if s.avx512 {
		return s.pooled(asm.K, binary.LittleEndian.AppendUint16(nil, uint16(bits)))
	}
	return s.table(kind, size, func(i int) int64 { return -(bits >> i & 1) })
}

func (s *selector) constant(in *ir.Instr) asm.Operand {
	switch kind := s.kind(in.Type); {
	case kind == asm.GPR:
		return s.hoisted(kind, asm.Immediate(in.Imm))
	case in.Op == ir.LaneMask:
		return s.mask(s.full, s.full.Bytes()/s.fn.Lanes, in.Imm)
	case in.Op == ir.Ramp:
		return s.table(kind, in.Type.Size(), func(i int) int64 { return int64(i) * in.Imm })
	default:
		return s.splat(kind, in.Type.Size(), in.Imm)
	}
}
