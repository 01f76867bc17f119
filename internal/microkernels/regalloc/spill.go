package regalloc

import "slices"

// spill replaces each failed register by a temporary in every instruction that has it.
func (a *allocator[I]) spill(failed []int) {
	type home struct {
		offset int // of a variable's slot
		maker  I   // of a constant
	}
	homes := make([]*home, len(a.regs.all))
	for _, v := range failed {
		homes[v] = &home{}
		if reg := a.regs.all[v]; reg.role == variable {
			size := reg.class.SpillSize
			homes[v].offset = (a.end + size - 1) &^ (size - 1)
			a.end = homes[v].offset + size
		}
	}

	type operand struct {
		v             int
		stand         Reg
		reads, writes bool
	}
	var operands []operand
	replace := func(r *Reg, reads, writes bool) {
		v := int(*r - FirstVirtual)
		if v < 0 || homes[v] == nil {
			return
		}
		at := slices.IndexFunc(operands, func(o operand) bool { return o.v == v })
		if at < 0 {
			at = len(operands)
			operands = append(operands, operand{v: v, stand: a.regs.add(a.regs.all[v].class, temporary)})
		}
		o := &operands[at]
		*r, o.reads, o.writes = o.stand, o.reads || reads, o.writes || writes
	}
	code := slices.Grow(a.spare[:0], len(a.code)*5/4+4*len(failed))
	for i := range a.code {
		in := &a.code[i]
		operands = operands[:0]
		a.Registers(in, replace)
		if len(operands) == 1 && operands[0].writes && a.regs.all[operands[0].v].role == constant {
			homes[operands[0].v].maker = *in
			continue
		}
		for _, o := range operands {
			switch reg := a.regs.all[o.v]; {
			case reg.role == constant:
				code = append(code, homes[o.v].maker)
				a.virtuals(&code[len(code)-1], func(_ int, r *Reg, _, _ bool) { *r = o.stand })
			case o.reads:
				code = append(code, a.Reload(o.stand, reg.class, homes[o.v].offset))
			}
		}
		code = append(code, *in)
		for _, o := range operands {
			if o.writes {
				code = append(code, a.Spill(o.stand, a.regs.all[o.v].class, homes[o.v].offset))
			}
		}
	}
	a.code, a.spare = code, a.code
}
