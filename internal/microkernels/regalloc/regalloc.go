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
	"sync"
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
	class uint8
	role  role
}

// Registers makes virtual registers.
type Registers struct {
	all     []virtual
	classes []*Class
}

// Variable returns a new register.
func (rs *Registers) Variable(class *Class) Reg { return rs.add(class, variable) }

// Constant returns a new register that one instruction writes, which may be
// repeated or moved at will.
func (rs *Registers) Constant(class *Class) Reg { return rs.add(class, constant) }

// Count returns how many registers have been made.
func (rs *Registers) Count() int { return len(rs.all) }

// Class returns the class of a virtual register.
func (rs *Registers) Class(r Reg) *Class { return rs.classes[rs.all[r-FirstVirtual].class] }

func (rs *Registers) add(class *Class, role role) Reg {
	if !slices.Contains(rs.classes, class) {
		rs.classes = append(rs.classes, class)
	}
	rs.all = append(rs.all, virtual{uint8(slices.Index(rs.classes, class)), role})
	return FirstVirtual + Reg(len(rs.all)-1)
}

type allocator[I any] struct {
	Machine[I]
	regs         *Registers
	code, makers []I
	end          int // of the spill slots
	*workspace
}

// workspace is the memory that one round, and one allocation, leaves to the next.
type workspace struct {
	steps, spare []step
	operands     []operand
	names        []Reg
	order        []uint64
	busy         []uint64
	liveness
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// reuse returns so many zeros, in the memory that it returned before if they fit.
func reuse[T any](memory *[]T, count int) []T {
	if cap(*memory) < count {
		*memory = make([]T, count, count+count/2)
	}
	*memory = (*memory)[:count]
	clear(*memory)
	return *memory
}

// Allocate overwrites code with some that has physical registers, and returns that. Spill slots
// lie at offsets from start up to end.
func Allocate[I any](m Machine[I], regs *Registers, code []I, start int) (allocated []I, end int, err error) {
	a := &allocator[I]{m, regs, code, nil, start, workspaces.Get().(*workspace)}
	defer workspaces.Put(a.workspace)
	a.describe()
	a.coalesce(regs)
	for {
		assigned, failed := a.assign(regs)
		if len(failed) == 0 {
			a.dropReloads(assigned)
			a.rename(assigned)
			return a.instructions(), a.end, nil
		}
		if slices.ContainsFunc(failed, func(v int) bool { return regs.all[v].role == temporary }) {
			return nil, 0, errors.New("regalloc: an instruction needs more registers than there are")
		}
		a.spill(failed)
	}
}

func (w *workspace) coalesce(regs *Registers) {
	lives, merged := w.findLives(regs.Count()), reuse(&w.names, regs.Count())
	for v := range merged {
		merged[v] = FirstVirtual + Reg(v)
	}
	find := func(r Reg) Reg {
		for merged[r-FirstVirtual] != r {
			merged[r-FirstVirtual] = merged[merged[r-FirstVirtual]-FirstVirtual]
			r = merged[r-FirstVirtual]
		}
		return r
	}
	for _, s := range w.steps {
		if s.flow != Copy {
			continue
		}
		to, from := w.copied(s)
		if min(to, from) < FirstVirtual {
			continue
		}
		x, y := find(to)-FirstVirtual, find(from)-FirstVirtual
		if x == y || regs.all[x].role != variable || regs.all[x] != regs.all[y] {
			continue
		}
		if union, disjoint := join(lives[x].spans, lives[y].spans); disjoint {
			lives[y].spans, merged[x] = union, merged[y]
		}
	}
	for v, r := range merged {
		merged[v] = find(r)
	}
	w.rename(merged)
}

// A claim is a register's index, under so many bits of how long it can wait.
const indexBits, densityBits = 26, 31

// byNeed returns a claim for each live register, the most urgent first.
func (w *workspace) byNeed(regs *Registers, lives []life) []uint64 {
	const deepest = 1<<(64-indexBits-densityBits) - 2
	w.order = slices.Grow(w.order[:0], len(lives))
	for v, l := range lives {
		if len(l.spans) == 0 {
			continue
		}
		urgency, density := uint64(min(l.depth, deepest))<<densityBits, uint64(l.uses)<<densityBits/uint64(l.uses+l.length())
		switch regs.all[v].role {
		case constant: // cheaper to spill, as it is never stored
			urgency += density / 2
		case variable:
			urgency += density
		case temporary:
			urgency = math.MaxUint64
		}
		w.order = append(w.order, ^urgency<<indexBits|uint64(v))
	}
	slices.Sort(w.order)
	return w.order
}

// assign gives each live register the first physical one that is free for it.
func (w *workspace) assign(regs *Registers) (assigned []Reg, failed []int) {
	lives, words := w.findLives(regs.Count()), wordsFor(2*len(w.steps))
	// Each register of each bank has a set of the positions at which it is busy.
	firsts, starts, sets := make([]int, len(regs.classes)), map[*Class]int{}, 0
	for i, class := range regs.classes {
		bank := cmp.Or(class.Within, class)
		if _, seen := starts[bank]; !seen {
			starts[bank], sets = sets, sets+len(bank.Registers)
		}
		firsts[i] = starts[bank] + len(bank.Registers) - len(class.Registers)
	}
	assigned, busy := reuse(&w.names, len(lives)), reuse(&w.busy, sets*words)
claims:
	for _, claim := range w.byNeed(regs, lives) {
		v := int(claim & (1<<indexBits - 1))
		class := regs.all[v].class
		for i, r := range regs.classes[class].Registers {
			if set := bitset(busy[(firsts[class]+i)*words:]); !set.overlaps(lives[v].spans) {
				set.fill(lives[v].spans)
				assigned[v] = r
				continue claims
			}
		}
		failed = append(failed, v)
	}
	return assigned, failed
}
