package x86

import (
	"fmt"
	"math/bits"

	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/isel"
	"github.com/kiln/kiln/internal/microkernels/regalloc"
	"github.com/kiln/kiln/internal/microkernels/x86/asm"
)

// selector is the isel.Machine of x86.
type selector struct {
	Target
	*machine
	*isel.Selector[asm.Inst, asm.Operand]
	fn     *ir.Func
	packed []bool // by Value: see keptPacked
}

func newSelector(t Target, fn *ir.Func) *selector {
	s := &selector{Target: t, machine: newMachine(t), fn: fn, packed: keptPacked(fn)}
	s.Selector = isel.New(s, fn)
	return s
}

func (s *selector) emit(mnemonic string, args ...asm.Operand) {
	s.Code = append(s.Code, asm.New(mnemonic, args...))
}

func (s *selector) fresh(kind asm.Kind) asm.Operand {
	return asm.Register(kind, s.Regs.Variable(s.class(kind)))
}

// compute emits an instruction whose first operand is a new register, and returns that.
func (s *selector) compute(mnemonic string, kind asm.Kind, args ...asm.Operand) asm.Operand {
	in := asm.New(mnemonic, s.fresh(kind))
	copy(in.Args[1:], args)
	s.Code = append(s.Code, in)
	return in.Args[0]
}

// copyOf returns a new register for an instruction that overwrites an operand.
func (s *selector) copyOf(from asm.Operand) asm.Operand {
	to := s.fresh(from.Kind)
	s.Move(to, from)
	return to
}

// kind returns the register that holds a type. On AVX2 a mask is a full vector
// whose lanes are all ones or all zeros.
func (s *selector) kind(t ir.Type) asm.Kind {
	switch {
	case t == ir.Index:
		return asm.GPR
	case t == ir.Mask && s.avx512:
		return asm.K
	case t == ir.Mask:
		return s.full
	}
	return vectorOf(s.fn.Lanes * t.Size())
}

func (s *selector) typeOf(v ir.Value) ir.Type { return s.fn.Instrs[v].Type }

func (s *selector) unsupported(in *ir.Instr) asm.Operand {
	s.Err = fmt.Errorf("x86: no code for %v on %d lanes of %v", in.Op, s.fn.Lanes, in.Type)
	return s.fresh(s.kind(in.Type))
}

func (s *selector) function() {
	if bytes := s.full.Bytes(); s.fn.Lanes != bytes/4 && s.fn.Lanes != bytes/8 {
		s.Err = fmt.Errorf("x86: %d lanes do not fill a register", s.fn.Lanes)
		return
	}
	s.Function(s.copyOf(asm.Register(asm.GPR, FirstRegister)), asm.Register(asm.GPR, EndRegister))
}

func (s *selector) Select(v ir.Value) asm.Operand {
	switch in := &s.fn.Instrs[v]; {
	case in.Op.IsTile():
		s.tile(in)
		return asm.Operand{}
	case in.Op.IsMemory():
		return s.access(v)
	case (in.Op == ir.Any || in.Op == ir.LaneBits) && s.avx512:
		return s.compute("kmovq", asm.GPR, s.Register(in.Args[0]))
	case in.Op == ir.Any || in.Op == ir.LaneBits:
		return s.compute(signs[s.full.Bytes()/s.fn.Lanes], asm.GPR, s.Register(in.Args[0]))
	case in.Op == ir.Ones:
		return s.compute("popcnt", asm.GPR, s.Register(in.Args[0]))
	case in.Op == ir.LowestBit:
		return s.compute("tzcnt", asm.GPR, s.Register(in.Args[0]))
	case in.Type == ir.Index:
		return s.scalar(in)
	}
	return s.vector(v)
}

func (s *selector) Fresh(t ir.Type) asm.Operand { return s.fresh(s.kind(t)) }

func (s *selector) Number(r asm.Operand) regalloc.Reg { return r.Reg }

func (s *selector) Move(to, from asm.Operand) { s.Code = append(s.Code, move(to, from)) }

func (s *selector) Advance(counter asm.Operand, step int64) { s.emit("add", counter, s.number(step)) }

func labelled(label int) asm.Operand { return asm.Operand{Kind: asm.Label, Value: int64(label)} }

func (s *selector) Place(label int) { s.emit("label", labelled(label)) }

func (s *selector) Jump(label int) { s.emit("jmp", labelled(label)) }

func (s *selector) JumpIf(x asm.Operand, is isel.Condition, y ir.Value, label int) {
	s.emit("cmp", x, s.operand(y))
	s.emit([...]string{isel.Less: "jl", isel.Greater: "jg", isel.NotLess: "jge"}[is], labelled(label))
}

func (s *selector) Return() {
	s.releaseTiles()
	s.emit("vzeroupper")
	s.emit("ret")
}

// operand returns an index as an immediate if it can be one, and else as a register.
func (s *selector) operand(v ir.Value) asm.Operand {
	if in := &s.fn.Instrs[v]; in.Op == ir.Const {
		return s.number(in.Imm)
	}
	return s.Values[v]
}

func (s *selector) number(n int64) asm.Operand {
	if asm.FitsInt32(n) {
		return asm.Immediate(n)
	}
	return s.hoisted(asm.GPR, asm.Immediate(n))
}

func (s *selector) scalar(in *ir.Instr) asm.Operand {
	x, y := s.Register(in.Args[0]), s.operand(in.Args[1])
	switch {
	case in.Op == ir.Add && y.Kind == asm.Imm:
		return s.compute("lea", asm.GPR, asm.At(x.Reg, int(y.Value)))
	case in.Op == ir.Add:
		return s.compute("lea", asm.GPR, asm.Operand{Kind: asm.Mem, Reg: x.Reg, Index: y.Reg, Scale: 1})
	case in.Op == ir.Mul && y.Kind == asm.Imm && bits.OnesCount64(uint64(y.Value)) == 1:
		product := s.copyOf(x)
		s.emit("shl", product, asm.Immediate(int64(bits.TrailingZeros64(uint64(y.Value)))))
		return product
	case in.Op == ir.Mul:
		product := s.fresh(asm.GPR)
		s.emit("mov", product, y)
		s.emit("imul", product, x)
		return product
	}
	result := s.copyOf(x)
	switch {
	case in.Op == ir.Sub:
		s.emit("sub", result, y)
	case in.Op == ir.And:
		s.emit("and", result, y)
	case in.Op == ir.ShiftRight && y.Kind == asm.Imm:
		s.emit("sar", result, asm.Immediate(int64(min(uint64(y.Value), 63))))
	case in.Op == ir.PickGreater || in.Op == ir.PickLess:
		y = s.Register(in.Args[1])
		s.emit("cmp", y, result)
		s.emit(map[ir.Op]string{ir.PickGreater: "cmovg", ir.PickLess: "cmovl"}[in.Op], result, y)
	default:
		return s.unsupported(in)
	}
	return result
}
