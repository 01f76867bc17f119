package isel

import (
	"slices"

	"github.com/kiln/kiln/internal/microkernels/regalloc"
)

// Sweep drops the instructions whose results nothing reads. A machine may then
// emit a value in several forms, and leave each reader to take the one that suits it.
func (s *Selector[I, R]) Sweep() {
	readers, change, dead := make([]int32, regalloc.FirstVirtual+regalloc.Reg(s.Regs.Count())), int32(1), false
	count := func(r *regalloc.Reg, _, writes bool) {
		if !writes {
			readers[*r] += change
		}
	}
	judge := func(r *regalloc.Reg, _, writes bool) {
		dead = dead || writes && *r >= regalloc.FirstVirtual && readers[*r] == 0
	}
	for i := range s.Code {
		s.machine.Registers(&s.Code[i], count)
	}
	first := len(s.Code)
	for i := range slices.Backward(s.Code) {
		change, dead = -1, false
		if s.machine.Registers(&s.Code[i], judge); dead {
			s.machine.Registers(&s.Code[i], count)
		} else {
			first--
			s.Code[first] = s.Code[i]
		}
	}
	s.Code = s.Code[first:]
}
