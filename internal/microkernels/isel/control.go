package isel

import (
	"slices"

	"github.com/kiln/kiln/internal/microkernels/ir"
)

func (s *Selector[I, R]) block(b *ir.Block) {
	for _, v := range b.Code {
		switch in := &s.fn.Instrs[v]; {
		case in.Op == ir.For:
			s.loop(in)
		case in.Op == ir.If && s.fn.Instrs[in.Args[1]].Op == ir.Any:
			s.rareChoice(in)
		case in.Op == ir.If:
			s.choice(in)
		default:
			s.Values[v] = s.machine.Select(v)
		}
	}
}

func (s *Selector[I, R]) label() int {
	s.labels++
	return s.labels
}

// declare gives each value a new register.
func (s *Selector[I, R]) declare(values []ir.Value) {
	for _, v := range values {
		s.Values[v] = s.machine.Fresh(s.fn.Instrs[v].Type)
	}
}

// assign copies values to others, as if all at once.
func (s *Selector[I, R]) assign(to, from []ir.Value) {
	m, sources := s.machine, make([]R, len(from))
	for i, v := range from {
		source := s.Register(v)
		sources[i] = source
		if slices.ContainsFunc(to[:i], func(t ir.Value) bool { return m.Number(s.Values[t]) == m.Number(source) }) {
			sources[i] = m.Fresh(s.fn.Instrs[v].Type)
			m.Move(sources[i], source)
		}
	}
	for i, v := range to {
		m.Move(s.Values[v], sources[i])
	}
}

// yield emits a block, and copies what it yields to some values.
func (s *Selector[I, R]) yield(b *ir.Block, to []ir.Value) {
	s.block(b)
	s.assign(to, b.Yield)
}

func (s *Selector[I, R]) loop(in *ir.Instr) {
	m, body, top, exit := s.machine, in.Blocks[0], s.label(), s.label()
	s.declare(body.Params)
	s.assign(body.Params, append([]ir.Value{in.Args[0]}, in.Inits...))
	counter, carried := s.Values[body.Params[0]], body.Params[1:]
	m.JumpIf(counter, NotLess, in.Args[1], exit)
	s.hoisting(func() {
		m.Place(top)
		s.yield(body, carried)
		m.Advance(counter, in.Imm)
		m.JumpIf(counter, Less, in.Args[1], top)
	})
	m.Place(exit)
	for i, v := range in.Results {
		s.Values[v] = s.Values[carried[i]]
	}
}

func (s *Selector[I, R]) choice(in *ir.Instr) {
	m, otherwise, done := s.machine, s.label(), s.label()
	s.declare(in.Results)
	m.JumpIf(s.Register(in.Args[0]), NotLess, in.Args[1], otherwise)
	s.yield(in.Blocks[0], in.Results)
	m.Jump(done)
	m.Place(otherwise)
	s.yield(in.Blocks[1], in.Results)
	m.Place(done)
}

// rareChoice puts the first block out of line. It then lies in no loop, and so
// takes no registers from the usual path.
func (s *Selector[I, R]) rareChoice(in *ir.Instr) {
	m, rare, done := s.machine, s.label(), s.label()
	s.declare(in.Results)
	m.JumpIf(s.Register(in.Args[1]), Greater, in.Args[0], rare)
	s.yield(in.Blocks[1], in.Results)
	m.Place(done)
	start := len(s.Code)
	m.Place(rare)
	s.hoisting(func() { s.yield(in.Blocks[0], in.Results) })
	m.Jump(done)
	s.Code, s.cold = s.Code[:start], append(s.cold, s.Code[start:]...)
}
