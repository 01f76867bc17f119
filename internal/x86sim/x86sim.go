// Package x86sim lets tests run x86-64 kernels on any machine. It takes the
// instructions of an x86.Program, after register allocation, and executes them
// by Intel's definitions. Registers start as garbage, and a kernel that strays
// from its memory or writes RSP or RBP panics.
package x86sim

import (
	"fmt"
	"strings"
	"sync"
	"unsafe"

	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/microkernels/x86"
	"github.com/kiln/kiln/internal/microkernels/x86/asm"
)

// Target generates a real target's code and simulates it.
type Target struct{ real x86.Target }

// The targets, whose names start with "sim-".
var (
	AVX2       = Target{x86.AVX2}
	AVXVNNI    = Target{x86.AVXVNNI}
	AVX512     = Target{x86.AVX512}
	AVX512BF16 = Target{x86.AVX512BF16}
	AMX        = Target{x86.AMXFP16}
)

// Description is the real target's, under another name.
func (t Target) Description() target.Description {
	d := t.real.Description()
	d.Name = "sim-" + d.Name
	return d
}

// Compile implements target.Target.
func (t Target) Compile(fn *ir.Func) (target.Kernel, error) {
	p, err := t.real.Generate(fn)
	if err != nil {
		return nil, err
	}
	return load(p, fn)
}

type machine struct {
	registers
	tiles
	addressSpace
	next int // instruction

	operands                // of the current vector instruction
	loaded, computed vector // its source from outside the vector registers, and its result
}

type registers struct {
	general [16]uint64
	vectors [32]vector
	masks   [8]uint64
	flags
}

// garbage makes no valid address, and is NaN in a float of either size.
var garbage = func() (r registers) {
	const pattern = 0xfff9_d5a7_ffc3_b691
	for i := range r.general {
		r.general[i] = pattern + uint64(i)
	}
	for i := range r.masks {
		r.masks[i] = pattern + uint64(i)
	}
	for i := range r.vectors {
		for lane := range r.vectors[i] {
			r.vectors[i][lane] = pattern + uint64(8*i+lane)
		}
	}
	return r
}()

// A step is a decoded instruction.
type step func(*machine)

type kernel struct {
	program *x86.Program
	fn      *ir.Func // for the sizes of its buffers
	steps   []step
}

// returned is the next instruction after ret.
const returned = -1

func load(p *x86.Program, fn *ir.Func) (target.Kernel, error) {
	labels := map[int64]int{}
	for i, in := range p.Insts {
		if in.Op.Name == "label" {
			labels[in.Args[0].Value] = i
		}
	}
	k := &kernel{program: p, fn: fn}
	for _, in := range p.Insts {
		s := decodeScalar(in, labels)
		if op, ok := vectorOps[in.Op.Name]; ok {
			s = op.decode(in)
		} else if in.Op.IsTile() {
			s = decodeTile(in)
		}
		if s == nil {
			return nil, fmt.Errorf("x86sim: no simulation of %s", in.Op.Name)
		}
		k.steps = append(k.steps, s)
	}
	return k, nil
}

func (k *kernel) Scratch() int { return k.program.Scratch }

var machines = sync.Pool{New: func() any { return new(machine) }}

func (k *kernel) Run(buffers []unsafe.Pointer, scratch unsafe.Pointer, first, end int) {
	m := machines.Get().(*machine)
	m.registers, m.next = garbage, 0
	m.mapMemory(k, buffers, scratch)
	m.general[x86.BuffersRegister] = addressOf(tableRegion)
	m.general[x86.ScratchRegister] = addressOf(scratchRegion)
	m.general[x86.ConstantsRegister] = addressOf(constantsRegion)
	m.general[x86.FirstRegister], m.general[x86.EndRegister] = uint64(first), uint64(end)
	defer func() {
		if cause := recover(); cause != nil {
			panic(fmt.Sprintf("x86sim: instruction %d, %s: %v", m.next-1, text(k.program.Insts[m.next-1]), cause))
		}
	}()
	for m.next != returned {
		s := k.steps[m.next]
		m.next++
		s(m)
	}
	if m.configured {
		panic("a kernel must release the tiles")
	}
	clear(m.regions)
	machines.Put(m)
}

func text(in asm.Inst) string { return strings.TrimSpace(in.String()) }
