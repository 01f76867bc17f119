package regalloc

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kiln/kiln/internal/ints"
)

// home is where a register that has none of its own is kept.
type home struct {
	offset int32 // of a variable's slot
	maker  step  // of a constant
}

// spill replaces each failed register by a temporary in every step that has it.
func (a *allocator[I]) spill(failed []int) {
	homes := make([]home, len(failed))
	places := reuse(&a.places, a.regs.Count()) // in homes, counted from 1
	for i, v := range failed {
		if places[v] = int32(i + 1); a.regs.all[v].role == variable {
			size := a.regs.Class(FirstVirtual + Reg(v)).SpillSize
			a.end = ints.RoundUp(a.end, size)
			homes[i].offset, a.end = int32(a.end), a.end+size
		}
	}

	type standIn struct {
		operand
		of int
	}
	var stands []standIn
	steps := slices.Grow(a.spare[:0], len(a.steps)*5/4+4*len(failed))
	add := func(s step, operands ...operand) {
		s.first, s.end = int32(len(a.operands)), int32(len(a.operands)+len(operands))
		steps, a.operands = append(steps, s), append(a.operands, operands...)
	}
	for _, s := range a.steps {
		stands = stands[:0]
		for i, o := range a.operandsOf(s) {
			v := o.virtual()
			if v < 0 || places[v] == 0 {
				continue
			}
			at := slices.IndexFunc(stands, func(stand standIn) bool { return stand.of == v })
			if at < 0 {
				at, stands = len(stands), append(stands, standIn{operand{reg: a.regs.add(a.regs.Class(o.reg), temporary)}, v})
			}
			stand := &stands[at]
			a.operandsOf(s)[i].reg, stand.reads, stand.writes = stand.reg, stand.reads || o.reads, stand.writes || o.writes
		}
		if len(stands) == 1 && stands[0].writes && a.regs.all[stands[0].of].role == constant {
			a.makers = append(a.makers, a.code[s.number])
			s.origin, s.number = remade, int32(len(a.makers)-1)
			homes[places[stands[0].of]-1].maker = s
			continue
		}
		for _, stand := range stands {
			switch reg, home := a.regs.all[stand.of], homes[places[stand.of]-1]; {
			case reg.role == constant:
				add(home.maker, a.operandsOf(home.maker)...)
				made := a.operandsOf(steps[len(steps)-1])
				made[slices.IndexFunc(made, func(o operand) bool { return o.writes })].reg = stand.reg
			case stand.reads:
				add(step{origin: reloaded, class: reg.class, number: home.offset}, operand{reg: stand.reg, writes: true})
			}
		}
		steps = append(steps, s)
		for _, stand := range stands {
			if stand.writes {
				add(step{origin: spilled, class: a.regs.all[stand.of].class, number: homes[places[stand.of]-1].offset}, operand{reg: stand.reg, reads: true})
			}
		}
	}
	a.steps, a.spare = steps, a.steps
}

// dropReloads removes the steps that would give a register what it still holds from the last such step.
func (a *allocator[I]) dropReloads(assigned []Reg) {
	if !slices.ContainsFunc(a.steps, func(s step) bool { return s.origin != given }) {
		return
	}
	type place struct {
		bank *Class
		reg  Reg
	}
	holds := map[place]step{}
	a.steps = slices.DeleteFunc(a.steps, func(s step) bool {
		if s.flow == Label {
			clear(holds)
		}
		if s.origin == spilled {
			maps.DeleteFunc(holds, func(_ place, h step) bool { return h.origin == reloaded && h.number == s.number })
		}
		for _, o := range a.operandsOf(s) {
			if o.writes && o.virtual() < 0 { // its bank is not known
				clear(holds)
			}
			if !o.writes || o.virtual() < 0 {
				continue
			}
			class := a.regs.Class(o.reg)
			at := place{cmp.Or(class.Within, class), assigned[o.virtual()]}
			if s.origin == given {
				delete(holds, at)
			} else if h := holds[at]; h.origin == s.origin && h.number == s.number {
				return true
			} else {
				holds[at] = s
			}
		}
		return false
	})
}
