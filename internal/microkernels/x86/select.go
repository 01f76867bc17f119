package x86

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/regalloc"
	"github.com/kiln/kiln/internal/microkernels/x86/asm"
)

// selector turns one kernel into instructions on virtual registers.
type selector struct {
	Target
	*machine
	constants
	fn     *ir.Func
	regs   regalloc.Registers
	values []asm.Operand
	packed []bool // by Value: see keptPacked
	code   []asm.Inst
	cold   []asm.Inst // goes after the return
	labels int64
	err    error
}

func newSelector(t Target, fn *ir.Func) *selector {
	return &selector{
		Target: t, machine: newMachine(t), fn: fn,
		constants: constants{offsets: map[string]int{}},
		values:    make([]asm.Operand, len(fn.Instrs)),
		code:      make([]asm.Inst, 0, 2*len(fn.Instrs)),
		packed:    keptPacked(fn),
	}
}

func (s *selector) emit(mnemonic string, args ...asm.Operand) {
	s.code = append(s.code, asm.New(mnemonic, args...))
}

func (s *selector) fresh(kind asm.Kind) asm.Operand {
	return asm.Register(kind, s.regs.Variable(s.class(kind)))
}

// compute emits an instruction whose first operand is a new register, and returns that.
func (s *selector) compute(mnemonic string, kind asm.Kind, args ...asm.Operand) asm.Operand {
	in := asm.New(mnemonic, s.fresh(kind))
	copy(in.Args[1:], args)
	s.code = append(s.code, in)
	return in.Args[0]
}

// copyOf returns a new register for an instruction that overwrites an operand.
func (s *selector) copyOf(from asm.Operand) asm.Operand {
	to := s.fresh(from.Kind)
	s.code = append(s.code, move(to, from))
	return to
}

func (s *selector) label() asm.Operand {
	s.labels++
	return asm.Operand{Kind: asm.Label, Value: s.labels}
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

// register returns the register that holds v.
func (s *selector) register(v ir.Value) asm.Operand {
	if in := &s.fn.Instrs[v]; in.Op.IsConstant() {
		return s.constant(in)
	}
	return s.values[v]
}

func (s *selector) unsupported(in *ir.Instr) asm.Operand {
	s.err = fmt.Errorf("x86: no code for %v on %d lanes of %v", in.Op, s.fn.Lanes, in.Type)
	return s.fresh(s.kind(in.Type))
}

func (s *selector) function() {
	if bytes := s.full.Bytes(); s.fn.Lanes != bytes/4 && s.fn.Lanes != bytes/8 {
		s.err = fmt.Errorf("x86: %d lanes do not fill a register", s.fn.Lanes)
		return
	}
	tasks := s.fn.Body.Params
	s.values[tasks[0]] = s.copyOf(asm.Register(asm.GPR, FirstRegister))
	s.values[tasks[1]] = asm.Register(asm.GPR, EndRegister)
	s.hoisting(func() { s.block(s.fn.Body) })
	s.emit("vzeroupper")
	s.emit("ret")
	s.code = append(s.code, s.cold...)
}

func (s *selector) block(b *ir.Block) {
	for _, v := range b.Code {
		switch in := &s.fn.Instrs[v]; {
		case in.Op == ir.For:
			s.loop(in)
		case in.Op == ir.If && s.fn.Instrs[in.Args[1]].Op == ir.Any:
			s.rareChoice(in)
		case in.Op == ir.If:
			s.choice(in)
		case in.Op.IsMemory():
			s.values[v] = s.access(v)
		case in.Op == ir.Any && s.avx512:
			s.values[v] = s.compute("kmovq", asm.GPR, s.register(in.Args[0]))
		case in.Op == ir.Any:
			s.values[v] = s.compute("vmovmskps", asm.GPR, s.register(in.Args[0]))
		case in.Type == ir.Index:
			s.values[v] = s.scalar(in)
		default:
			s.values[v] = s.vector(v)
		}
	}
}

// declare gives each value a new register.
func (s *selector) declare(values []ir.Value) {
	for _, v := range values {
		s.values[v] = s.fresh(s.kind(s.typeOf(v)))
	}
}

// assign copies values to others, as if all at once.
func (s *selector) assign(to, from []ir.Value) {
	sources := make([]asm.Operand, len(from))
	for i, v := range from {
		sources[i] = s.register(v)
		if slices.ContainsFunc(to[:i], func(t ir.Value) bool { return s.values[t].Reg == sources[i].Reg }) {
			sources[i] = s.copyOf(sources[i])
		}
	}
	for i, v := range to {
		s.code = append(s.code, move(s.values[v], sources[i]))
	}
}

func (s *selector) loop(in *ir.Instr) {
	body, top, exit := in.Blocks[0], s.label(), s.label()
	s.declare(body.Params)
	s.assign(body.Params, append([]ir.Value{in.Args[0]}, in.Inits...))
	counter, carried := s.values[body.Params[0]], body.Params[1:]
	s.emit("cmp", counter, s.operand(in.Args[1]))
	s.emit("jge", exit)
	s.hoisting(func() {
		s.emit("label", top)
		s.block(body)
		s.assign(carried, body.Yield)
		s.emit("add", counter, s.number(in.Imm))
		s.emit("cmp", counter, s.operand(in.Args[1]))
		s.emit("jl", top)
	})
	s.emit("label", exit)
	for i, v := range in.Results {
		s.values[v] = s.values[carried[i]]
	}
}

func (s *selector) choice(in *ir.Instr) {
	otherwise, done := s.label(), s.label()
	s.declare(in.Results)
	s.emit("cmp", s.register(in.Args[0]), s.operand(in.Args[1]))
	s.emit("jge", otherwise)
	s.block(in.Blocks[0])
	s.assign(in.Results, in.Blocks[0].Yield)
	s.emit("jmp", done)
	s.emit("label", otherwise)
	s.block(in.Blocks[1])
	s.assign(in.Results, in.Blocks[1].Yield)
	s.emit("label", done)
}

// rareChoice puts the first block out of line. It then lies in no loop, and so
// takes no registers from the usual path.
func (s *selector) rareChoice(in *ir.Instr) {
	rare, done := s.label(), s.label()
	s.declare(in.Results)
	s.emit("cmp", s.register(in.Args[1]), s.operand(in.Args[0]))
	s.emit("jg", rare)
	s.block(in.Blocks[1])
	s.assign(in.Results, in.Blocks[1].Yield)
	s.emit("label", done)
	start := len(s.code)
	s.emit("label", rare)
	s.hoisting(func() {
		s.block(in.Blocks[0])
		s.assign(in.Results, in.Blocks[0].Yield)
	})
	s.emit("jmp", done)
	s.code, s.cold = s.code[:start], append(s.cold, s.code[start:]...)
}

// operand returns an index as an immediate if it can be one, and else as a register.
func (s *selector) operand(v ir.Value) asm.Operand {
	if in := &s.fn.Instrs[v]; in.Op == ir.Const {
		return s.number(in.Imm)
	}
	return s.values[v]
}

func (s *selector) number(n int64) asm.Operand {
	if asm.FitsInt32(n) {
		return asm.Immediate(n)
	}
	return s.hoisted(asm.GPR, asm.Immediate(n))
}

func (s *selector) scalar(in *ir.Instr) asm.Operand {
	x, y := s.register(in.Args[0]), s.operand(in.Args[1])
	switch {
	case in.Op == ir.Add && y.Kind == asm.Imm:
		return s.compute("lea", asm.GPR, asm.At(x.Reg, int(y.Value)))
	case in.Op == ir.Add:
		return s.compute("lea", asm.GPR, asm.Operand{Kind: asm.Mem, Reg: x.Reg, Index: y.Reg, Scale: 1})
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
	case in.Op == ir.ShiftRight && y.Kind == asm.Imm:
		s.emit("sar", result, asm.Immediate(int64(min(uint64(y.Value), 63))))
	case in.Op == ir.PickGreater || in.Op == ir.PickLess:
		y = s.register(in.Args[1])
		s.emit("cmp", y, result)
		s.emit(map[ir.Op]string{ir.PickGreater: "cmovg", ir.PickLess: "cmovl"}[in.Op], result, y)
	default:
		return s.unsupported(in)
	}
	return result
}
