package x86

import (
	"encoding/binary"

	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/isel"
	"github.com/kiln/kiln/internal/microkernels/x86/asm"
)

// hoisted returns a register that holds an immediate, or memory that never changes.
func (s *selector) hoisted(kind asm.Kind, from asm.Operand) asm.Operand {
	return asm.Register(kind, s.Hoisted(s.class(kind), move(asm.Register(kind, 0), from)))
}

// pooled returns a register that holds data.
func (s *selector) pooled(kind asm.Kind, data []byte) asm.Operand {
	return s.hoisted(kind, asm.At(ConstantsRegister, s.Pooled(data)))
}

// table returns a vector whose lanes, of the given size, hold what lane returns.
func (s *selector) table(kind asm.Kind, size int, lane func(i int) int64) asm.Operand {
	return s.pooled(kind, isel.Table(kind.Bytes(), size, lane))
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

func (s *selector) Constant(in *ir.Instr) asm.Operand {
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
