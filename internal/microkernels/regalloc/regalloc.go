// Package regalloc assigns physical registers to the virtual ones of any
// target's instruction list.
//
// It computes live ranges, merges the two sides of each copy that do not
// overlap, and hands out registers in order of need: values in the deepest loops
// first, so that an inner loop never pays for the code around it. A value that
// finds no register is spilled everywhere, or remade where it is used if it is a
// constant, and the assignment starts again.
package regalloc

import (
	"cmp"
	"errors"
	"math"
	"slices"
)

// Reg is a register number. Those below FirstVirtual are physical, and the
// allocator leaves them alone.
type Reg = int32

// FirstVirtual is the number of the first virtual register.
const FirstVirtual Reg = 64

// Class is a bank of registers.
type Class struct {
	Registers []Reg  // the physical ones that may be used
	SpillSize int    // in bytes, a power of two
	Within    *Class // the bank whose last registers these are, if only they fit some instruction
}

// Flow says how an instruction passes control on.
type Flow uint8

// The kinds of flow.
const (
	Next   Flow = iota
	Copy        // as Next; it only copies the register that it reads to the one that it writes
	Label       // a target of jumps
	Jump        // always to its label
	Branch      // to its label, or to the next instruction; only one of these closes a loop
)

// Machine describes a target's instructions, of type I.
type Machine[I any] interface {
	// Registers visits each register of an instruction.
	Registers(in *I, visit func(r *Reg, reads, writes bool))
	Flow(in *I) (flow Flow, label int)
	Spill(r Reg, class *Class, offset int) I
	Reload(r Reg, class *Class, offset int) I
}

type role uint8

const (
	constant  role = iota // written once, by an instruction that reads no virtual register
	variable              //
	temporary             // carries a spilled value through one instruction
)

type virtual struct {
	class *Class
	role  role
}

// Registers makes virtual registers.
type Registers struct{ all []virtual }

// Variable returns a new register.
func (rs *Registers) Variable(class *Class) Reg { return rs.add(class, variable) }

// Constant returns a new register that one instruction writes, which may be
// repeated or moved at will.
func (rs *Registers) Constant(class *Class) Reg { return rs.add(class, constant) }

// Count returns how many registers have been made.
func (rs *Registers) Count() int { return len(rs.all) }

// Class returns the class of a virtual register.
func (rs *Registers) Class(r Reg) *Class { return rs.all[r-FirstVirtual].class }

func (rs *Registers) add(class *Class, role role) Reg {
	rs.all = append(rs.all, virtual{class, role})
	return FirstVirtual + Reg(len(rs.all)-1)
}

type allocator[I any] struct {
	Machine[I]
	regs        *Registers
	code, spare []I
	end         int // of the spill slots
	*workspace
}

// Allocate returns code with physical registers. Spill slots lie at offsets from
// start up to end.
func Allocate[I any](m Machine[I], regs *Registers, code []I, start int) (allocated []I, end int, err error) {
	a := &allocator[I]{m, regs, code, nil, start, workspaces.Get().(*workspace)}
	defer workspaces.Put(a.workspace)
	a.coalesce()
	for {
		assigned, failed := a.assign(a.liveness())
		if len(failed) == 0 {
			a.rename(func(v int) Reg { return assigned[v] })
			return a.code, a.end, nil
		}
		if slices.ContainsFunc(failed, func(v int) bool { return regs.all[v].role == temporary }) {
			return nil, 0, errors.New("regalloc: an instruction needs more registers than there are")
		}
		a.spill(failed)
	}
}

// virtuals visits the virtual registers of an instruction, by their index.
func (a *allocator[I]) virtuals(in *I, visit func(v int, r *Reg, reads, writes bool)) {
	a.Registers(in, func(r *Reg, reads, writes bool) {
		if *r >= FirstVirtual {
			visit(int(*r-FirstVirtual), r, reads, writes)
		}
	})
}

// copied returns the two registers of a copy.
func (a *allocator[I]) copied(in *I) (to, from Reg, ok bool) {
	if flow, _ := a.Flow(in); flow != Copy {
		return 0, 0, false
	}
	a.Registers(in, func(r *Reg, _, writes bool) {
		if writes {
			to = *r
		} else {
			from = *r
		}
	})
	return to, from, true
}

// rename replaces every virtual register, and drops the copies that this makes idle.
func (a *allocator[I]) rename(name func(v int) Reg) {
	kept := a.code[:0]
	var to, from Reg
	visit := func(r *Reg, _, writes bool) { // made once, as each closure is an allocation
		if *r >= FirstVirtual {
			*r = name(int(*r - FirstVirtual))
		}
		if writes {
			to = *r
		} else {
			from = *r
		}
	}
	for i := range a.code {
		in := &a.code[i]
		a.Registers(in, visit)
		if flow, _ := a.Flow(in); flow != Copy || to != from {
			kept = append(kept, *in)
		}
	}
	a.code = kept
}

func (a *allocator[I]) coalesce() {
	lives := a.liveness()
	merged := make([]int, len(lives))
	for v := range merged {
		merged[v] = v
	}
	find := func(v int) int {
		for merged[v] != v {
			merged[v] = merged[merged[v]]
			v = merged[v]
		}
		return v
	}
	for i := range a.code {
		to, from, ok := a.copied(&a.code[i])
		if !ok || min(to, from) < FirstVirtual {
			continue
		}
		x, y := find(int(to-FirstVirtual)), find(int(from-FirstVirtual))
		if x == y || a.regs.all[x].role != variable || a.regs.all[x] != a.regs.all[y] {
			continue
		}
		if union, disjoint := join(lives[x].spans, lives[y].spans); disjoint {
			lives[y].spans, merged[x] = union, y
		}
	}
	a.rename(func(v int) Reg { return FirstVirtual + Reg(find(v)) })
}

// assign gives each live register the first physical one that is free for it.
func (a *allocator[I]) assign(lives []life) (assigned []Reg, failed []int) {
	type claim struct {
		urgency float64
		v       int
	}
	order := make([]claim, 0, len(lives))
	for v, l := range lives {
		if len(l.spans) == 0 {
			continue
		}
		urgency, density := math.Inf(1), float64(l.uses)/float64(l.uses+l.length())
		switch a.regs.all[v].role {
		case constant: // cheaper to spill, as it is never stored
			urgency = float64(l.depth) + density/2
		case variable:
			urgency = float64(l.depth) + density
		}
		order = append(order, claim{urgency, v})
	}
	slices.SortFunc(order, func(x, y claim) int {
		if x.urgency == y.urgency {
			return x.v - y.v
		}
		return cmp.Compare(y.urgency, x.urgency)
	})

	assigned = make([]Reg, len(lives))
	busy := map[*Class][]bitset{}
	for _, c := range order {
		v := c.v
		class := a.regs.all[v].class
		bank := cmp.Or(class.Within, class)
		for len(busy[bank]) < len(bank.Registers) {
			busy[bank] = append(busy[bank], newBitset(2*len(a.code)))
		}
		candidates := busy[bank][len(bank.Registers)-len(class.Registers):]
		free := slices.IndexFunc(candidates, func(b bitset) bool { return !b.overlaps(lives[v].spans) })
		if free < 0 {
			failed = append(failed, v)
			continue
		}
		candidates[free].fill(lives[v].spans)
		assigned[v] = class.Registers[free]
	}
	return assigned, failed
}
