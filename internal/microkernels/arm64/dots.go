package arm64

import (
	"slices"

	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/layouts"
)

// atom is an instruction that multiplies words.
type atom struct {
	words   layouts.Words
	needs   features
	name    string
	swapped string // that takes the operands the other way round
}

var atoms = []atom{
	{words: layouts.Int16Pairs},
	{layouts.SignedQuads, dotProd, "sdot", "sdot"},
	{layouts.UnsignedQuads, dotProd, "udot", "udot"},
	{layouts.ByteQuads, i8mm, "usdot", "sudot"},
	{layouts.BFloat16Pairs, bf16, "bfdot", "bfdot"},
}

// accumulate adds the product of an instruction's first two operands to its third. A
// factor that is the same in all lanes is taken from one lane, and so is never spread.
func (s *selector) accumulate(in *ir.Instr, name, swapped string) reg {
	x, y, sum := s.Register(in.Args[0]), s.Register(in.Args[1]), s.Register(in.Args[2])
	if e := s.forms[in.Args[0]].element; e.reg != 0 {
		return s.update(swapped+"/lane", sum, y, e.reg, e.index)
	}
	if e := s.forms[in.Args[1]].element; e.reg != 0 {
		return s.update(name+"/lane", sum, x, e.reg, e.index)
	}
	return s.update(name, sum, x, y)
}

// mulAdd multiplies halves as they are, if it can. Converting them first gives the same bits.
func (s *selector) mulAdd(in *ir.Instr) reg {
	x, y := s.forms[in.Args[0]].halves, s.forms[in.Args[1]].halves
	if x.index != allLanes {
		x, y = y, x
	}
	switch {
	case !s.has(fhm) || x.reg == 0 || y.reg == 0 || x.index != allLanes:
	case y.index == allLanes:
		return s.update("fmlal", s.Register(in.Args[2]), x.reg, y.reg)
	case s.Regs.Class(y.reg) == lowVectors:
		return s.update("fmlal/lane", s.Register(in.Args[2]), x.reg, y.reg, y.index)
	}
	name := "fmla" + lanesOf(in.Type)
	return s.accumulate(in, name, name)
}

func (s *selector) dotWords(in *ir.Instr) reg {
	i := slices.IndexFunc(atoms, func(a atom) bool { return a.words == in.Words() && s.has(a.needs) })
	switch {
	case i < 0:
		return s.unsupported(in)
	case atoms[i].name != "":
		return s.accumulate(in, atoms[i].name, atoms[i].swapped)
	}
	x, y := s.Register(in.Args[0]), s.Register(in.Args[1])
	return s.compute("add/4s", s.Register(in.Args[2]), s.compute("addp/4s", s.compute("smull", x, y), s.compute("smull2", x, y)))
}
