package x86

import (
	"github.com/kiln/kiln/internal/microkernels/regalloc"
	"github.com/kiln/kiln/internal/microkernels/x86/asm"
)

// machine describes registers and instructions to the allocator.
type machine struct {
	general, vectors, masks *regalloc.Class
	full                    asm.Kind // the widest vector
}

func newMachine(t Target) *machine {
	d := t.Description()
	return &machine{
		// FirstRegister is copied by the first instruction, and is free from then on.
		general: &regalloc.Class{SpillSize: 8, Registers: []regalloc.Reg{
			asm.RAX, asm.RBX, asm.R9, asm.R10, asm.R11, asm.R12, asm.R13, asm.R14, asm.R15, FirstRegister}},
		vectors: &regalloc.Class{SpillSize: d.VectorBytes, Registers: numbers(0, d.Registers)},
		masks:   &regalloc.Class{SpillSize: 8, Registers: numbers(1, 8)}, // k0 cannot mask
		full:    vectorOf(d.VectorBytes),
	}
}

func numbers(first, end int) []regalloc.Reg {
	var regs []regalloc.Reg
	for n := first; n < end; n++ {
		regs = append(regs, regalloc.Reg(n))
	}
	return regs
}

// vectorOf returns the narrowest register that holds so many bytes.
func vectorOf(bytes int) asm.Kind {
	kind := asm.XMM
	for kind.Bytes() < bytes {
		kind++
	}
	return kind
}

func (m *machine) class(kind asm.Kind) *regalloc.Class {
	switch kind {
	case asm.GPR:
		return m.general
	case asm.K:
		return m.masks
	}
	return m.vectors
}

// move returns the instruction that copies between registers, or a register and memory.
func move(to, from asm.Operand) asm.Inst {
	switch {
	case to.Kind == asm.GPR || from.Kind == asm.GPR:
		return asm.New("mov", to, from)
	case to.Kind == asm.K || from.Kind == asm.K:
		return asm.New("kmovw", to, from)
	case to.Kind == asm.Mem || from.Kind == asm.Mem:
		return asm.New("vmovups", to, from)
	}
	return asm.New("vmovaps", to, from)
}

// Registers relies on masked writes to a register always setting every lane.
func (m *machine) Registers(in *asm.Inst, visit func(r *regalloc.Reg, reads, writes bool)) {
	for i := range in.Args {
		switch arg := &in.Args[i]; {
		case arg.Kind == asm.Mem:
			visit(&arg.Reg, true, false)
			if arg.Scale != 0 {
				visit(&arg.Index, true, false)
			}
		case arg.Kind.IsRegister():
			visit(&arg.Reg, i > 0 || in.Op.Effect != asm.Writes, i == 0 && in.Op.Effect != asm.Reads)
		}
	}
	if in.Mask != 0 {
		visit(&in.Mask, true, false)
	}
}

func (m *machine) Flow(in *asm.Inst) (regalloc.Flow, int) {
	label := int(in.Args[0].Value)
	switch in.Op.Name {
	case "label":
		return regalloc.Label, label
	case "jmp":
		return regalloc.Jump, label
	case "jl", "jg", "jge":
		return regalloc.Branch, label
	case "mov", "kmovw", "vmovaps":
		if in.Args[0].Kind == in.Args[1].Kind {
			return regalloc.Copy, 0
		}
	}
	return regalloc.Next, 0
}

func (m *machine) Spill(r regalloc.Reg, class *regalloc.Class, offset int) asm.Inst {
	return move(asm.At(ScratchRegister, offset), m.whole(r, class))
}

func (m *machine) Reload(r regalloc.Reg, class *regalloc.Class, offset int) asm.Inst {
	return move(m.whole(r, class), asm.At(ScratchRegister, offset))
}

func (m *machine) whole(r regalloc.Reg, class *regalloc.Class) asm.Operand {
	switch class {
	case m.general:
		return asm.Register(asm.GPR, r)
	case m.masks:
		return asm.Register(asm.K, r)
	}
	return asm.Register(m.full, r)
}
