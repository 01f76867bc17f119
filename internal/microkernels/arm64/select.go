package arm64

import (
	"fmt"

	"github.com/kiln/kiln/internal/microkernels/arm64/asm"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/isel"
)

// selector is the isel.Machine of NEON. A mask is a full vector whose lanes are all ones
// or all zeros. In a kernel of two lanes, 32-bit values leave anything in the upper half.
type selector struct {
	Target
	machine
	*isel.Selector[asm.Inst, reg]
	fn    *ir.Func
	forms []forms          // by Value
	known map[asm.Inst]reg // see shared
}

// forms says where else a value is to be had. What no reader takes is swept away.
type forms struct {
	packed  reg    // its low 16 bits, side by side
	element lane   // its one value, if all lanes are alike
	halves  lane   // the halves that it was converted from
	lanes   []lane // where each lane comes from, if it was gathered
}

// lane is one lane of a register, or all of them.
type lane struct {
	reg   reg
	index int32
}

const allLanes = -1

func newSelector(t Target, fn *ir.Func) *selector {
	s := &selector{Target: t, fn: fn, forms: make([]forms, len(fn.Instrs)), known: map[asm.Inst]reg{}}
	s.Selector = isel.New(s, fn)
	return s
}

func (s *selector) function() {
	if s.fn.Lanes != vectorBytes/4 && s.fn.Lanes != vectorBytes/8 {
		s.Err = fmt.Errorf("arm64: %d lanes do not fill a register", s.fn.Lanes)
		return
	}
	s.Code = append(s.Code, s.loadOf(spillsRegister, int64(s.fn.Scratch)))
	s.emit("add", spillsRegister, spillsRegister, scratchRegister)
	first := s.Fresh(ir.Index)
	s.Move(first, firstRegister)
	s.Function(first, endRegister)
	s.Sweep()
}

func (s *selector) emit(name string, args ...int32) { s.Code = append(s.Code, asm.New(name, args...)) }

// into emits an instruction whose first operand is to, and returns that.
func (s *selector) into(to reg, name string, args ...int32) reg {
	in := asm.New(name, to)
	copy(in.Args[1:], args)
	s.Code = append(s.Code, in)
	return to
}

// compute emits an instruction that writes a new vector.
func (s *selector) compute(name string, args ...int32) reg {
	return s.into(s.Regs.Variable(vectors), name, args...)
}

// update emits an instruction that overwrites a copy of a vector.
func (s *selector) update(name string, x reg, args ...int32) reg {
	return s.into(s.compute("mov/v", x), name, args...)
}

// shared is into for a new register, unless the same has been computed since the last label or jump.
func (s *selector) shared(t ir.Type, name string, args ...int32) reg {
	key := asm.New(name, args...)
	result, ok := s.known[key]
	if !ok {
		result = s.into(s.Fresh(t), name, args...)
		s.known[key] = result
	}
	return result
}

func (s *selector) unsupported(in *ir.Instr) reg {
	s.Err = fmt.Errorf("arm64: no code for %v on %d lanes of %v", in.Op, s.fn.Lanes, in.Type)
	return s.Fresh(in.Type)
}

func (s *selector) Select(v ir.Value) reg {
	switch in := &s.fn.Instrs[v]; {
	case in.Type != ir.Index && in.Type != ir.Void && s.fn.Lanes*in.Type.Size() > vectorBytes:
		return s.unsupported(in)
	case in.Op.IsMemory():
		return s.access(v)
	case in.Op == ir.Any:
		return s.into(s.Fresh(ir.Index), "fmov", s.compute("umaxv", s.Register(in.Args[0])))
	case in.Type == ir.Index:
		return s.scalar(in)
	}
	return s.vector(v)
}

func (s *selector) Fresh(t ir.Type) reg {
	if t == ir.Index {
		return s.Regs.Variable(general)
	}
	return s.Regs.Variable(vectors)
}

func (s *selector) Number(r reg) reg { return r }

func (s *selector) Move(to, from reg) {
	if s.Regs.Class(to) == general {
		s.emit("mov/x", to, from)
	} else {
		s.emit("mov/v", to, from)
	}
}

func (s *selector) Advance(counter reg, step int64) {
	name, amount := s.adding(step)
	s.emit(name, counter, counter, amount)
}

func (s *selector) Place(label int) {
	clear(s.known)
	s.emit("label", int32(label))
}

func (s *selector) Jump(label int) {
	clear(s.known)
	s.emit("b", int32(label))
}

func (s *selector) JumpIf(x reg, is isel.Condition, y ir.Value, label int) {
	if n, ok := s.literal(y); ok && asm.Fits("cmp/low", n) {
		s.emit("cmp/low", x, int32(n))
	} else {
		s.emit("cmp", x, s.Register(y))
	}
	s.emit([...]string{isel.Less: "b.lt", isel.Greater: "b.gt", isel.NotLess: "b.ge"}[is], int32(label))
}

func (s *selector) Return() { s.emit("ret") }
