// Package isel is the part of instruction selection that all native targets share.
// It walks a kernel's loop IR, lays out its loops and branches, and keeps its virtual
// registers and constant pool. A Machine chooses the instructions.
package isel

import (
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/regalloc"
)

// Machine is an instruction set, with instructions of type I and register operands of type R.
type Machine[I, R any] interface {
	regalloc.Machine[I]
	// Fresh returns a new virtual register for a type.
	Fresh(t ir.Type) R
	// Number returns an operand's virtual or physical register.
	Number(r R) regalloc.Reg
	// Constant returns a register that holds a constant.
	Constant(in *ir.Instr) R
	// Select emits an instruction other than For and If, and returns its result.
	Select(v ir.Value) R

	// Move emits a copy.
	Move(to, from R)
	// Advance emits an addition to a loop's counter.
	Advance(counter R, step int64)
	// Place emits a label.
	Place(label int)
	// Jump emits a jump.
	Jump(label int)
	// JumpIf emits a jump that is taken if two indices compare so.
	JumpIf(x R, is Condition, y ir.Value, label int)
	// Return emits the end of the kernel.
	Return()
}

// Condition is a comparison of signed indices.
type Condition uint8

// The conditions.
const (
	Less Condition = iota
	Greater
	NotLess
)

// Selector turns one kernel into instructions on virtual registers.
type Selector[I comparable, R any] struct {
	Code   []I
	Values []R // by Value
	Regs   regalloc.Registers
	Pool   []byte // of constants
	Err    error

	machine Machine[I, R]
	fn      *ir.Func
	cold    []I // goes after the return
	labels  int
	constants[I]
}

// New starts a kernel.
func New[I comparable, R any](m Machine[I, R], fn *ir.Func) *Selector[I, R] {
	return &Selector[I, R]{
		Code: roomFor[I](len(fn.Instrs)), Values: make([]R, len(fn.Instrs)),
		machine: m, fn: fn, constants: constants[I]{offsets: map[string]int{}, loadedIn: make([]int32, len(fn.Instrs))},
	}
}

// Function emits the kernel, given the registers that hold its range of tasks.
func (s *Selector[I, R]) Function(first, end R) {
	tasks := s.fn.Body.Params
	s.Values[tasks[0]], s.Values[tasks[1]] = first, end
	s.hoisting(func() { s.block(s.fn.Body) })
	s.machine.Return()
	s.Code = append(s.Code, s.cold...)
}

// Allocate returns the code with physical registers. Spill slots lie at offsets from start up to end.
func (s *Selector[I, R]) Allocate(start int) (code []I, end int, err error) {
	if s.Err != nil {
		return nil, 0, s.Err
	}
	return regalloc.Allocate(s.machine, &s.Regs, s.Code, start)
}

// Register returns the register that holds v.
func (s *Selector[I, R]) Register(v ir.Value) R {
	if in := &s.fn.Instrs[v]; in.Op.IsConstant() && s.loadedIn[v] != s.current.number {
		s.Values[v], s.loadedIn[v] = s.machine.Constant(in), s.current.number
	}
	return s.Values[v]
}
