package regalloc

import "slices"

// A step is what the allocator knows of an instruction. It is far smaller, and holds no pointer.
type step struct {
	origin     origin
	flow       Flow
	class      uint8 // of the register that it spills or reloads
	number     int32 // of its instruction or maker, or the offset of its spill slot
	label      int32
	first, end int32 // its operands
}

type origin uint8

const (
	given  origin = iota // by the caller
	remade               // from a constant's maker
	spilled
	reloaded
)

type operand struct {
	reg           Reg
	reads, writes bool
}

// virtual returns the index of a virtual register, and a negative number for a physical one.
func (o operand) virtual() int { return int(o.reg - FirstVirtual) }

func (w *workspace) operandsOf(s step) []operand { return w.operands[s.first:s.end] }

// describe makes a step of each instruction.
func (a *allocator[I]) describe() {
	a.steps, a.operands = slices.Grow(a.steps[:0], len(a.code)), slices.Grow(a.operands[:0], 3*len(a.code))
	note := func(r *Reg, reads, writes bool) { a.operands = append(a.operands, operand{*r, reads, writes}) }
	for i := range a.code {
		first := len(a.operands)
		a.Registers(&a.code[i], note)
		flow, label := a.Flow(&a.code[i])
		a.steps = append(a.steps, step{flow: flow, number: int32(i), label: int32(label), first: int32(first), end: int32(len(a.operands))})
	}
}

// copied returns the two registers of a copy.
func (w *workspace) copied(s step) (to, from Reg) {
	for _, o := range w.operandsOf(s) {
		if o.writes {
			to = o.reg
		} else {
			from = o.reg
		}
	}
	return to, from
}

// rename replaces every virtual register, and drops the copies that this makes idle.
func (w *workspace) rename(names []Reg) {
	for i, o := range w.operands {
		if v := o.virtual(); v >= 0 {
			w.operands[i].reg = names[v]
		}
	}
	w.steps = slices.DeleteFunc(w.steps, func(s step) bool {
		if s.flow != Copy {
			return false
		}
		to, from := w.copied(s)
		return to == from
	})
}

// instructions turns the steps back into code, in the memory of the caller's.
func (a *allocator[I]) instructions() []I {
	kept := 0
	for i, s := range a.steps {
		if s.origin == given {
			a.code[kept], a.steps[i].number = a.code[s.number], int32(kept)
			kept++
		}
	}
	code := slices.Grow(a.code[:kept], len(a.steps)-kept)[:len(a.steps)]
	var operands []operand
	set := func(r *Reg, _, _ bool) { *r, operands = operands[0].reg, operands[1:] }
	for i, s := range slices.Backward(a.steps) {
		switch operands = a.operandsOf(s); s.origin {
		case spilled:
			code[i] = a.Spill(operands[0].reg, a.regs.classes[s.class], int(s.number))
			continue
		case reloaded:
			code[i] = a.Reload(operands[0].reg, a.regs.classes[s.class], int(s.number))
			continue
		case remade:
			code[i] = a.makers[s.number]
		case given:
			code[i] = code[s.number]
		}
		a.Registers(&code[i], set)
	}
	return code
}
