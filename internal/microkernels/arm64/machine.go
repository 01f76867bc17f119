package arm64

import (
	"github.com/kiln/kiln/internal/microkernels/arm64/asm"
	"github.com/kiln/kiln/internal/microkernels/regalloc"
)

type reg = regalloc.Reg

// A kernel is a leaf that is called with the first five of these. It keeps X18, which
// macOS and Windows reserve, X28, which holds Go's goroutine, and X29, X30 and SP.
const (
	buffersRegister reg = iota // the address of the buffers' addresses
	scratchRegister
	constantsRegister
	firstRegister
	endRegister
	farRegister    reg = 16 // see reachFar
	spillsRegister reg = 17
)

var (
	// firstRegister is copied before any other is written, and is free from then on.
	general = &regalloc.Class{SpillSize: 8, Registers: []reg{5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 19, 20, 21, 22, 23, 24, 25, 26, 27, firstRegister}}
	// The low vectors are taken last, as only they can give FMLAL a lane.
	vectors    = &regalloc.Class{SpillSize: vectorBytes, Registers: descending(32)}
	lowVectors = &regalloc.Class{SpillSize: vectorBytes, Registers: descending(16), Within: vectors}
)

func descending(count reg) []reg {
	var regs []reg
	for n := range count {
		regs = append(regs, count-1-n)
	}
	return regs
}

// machine describes instructions to the allocator.
type machine struct{}

func (machine) Registers(in *asm.Inst, visit func(r *reg, reads, writes bool)) {
	for i := range in.Op.Fields {
		if role := in.Op.Fields[i].Role; role&asm.Updated != 0 {
			visit(&in.Args[i], role&asm.Read != 0, role&asm.Written != 0)
		}
	}
}

func (machine) Flow(in *asm.Inst) (regalloc.Flow, int) {
	switch label := int(in.Args[0]); in.Op.Name {
	case "label":
		return regalloc.Label, label
	case "b":
		return regalloc.Jump, label
	case "b.lt", "b.gt", "b.ge":
		return regalloc.Branch, label
	case "mov/x", "mov/v":
		return regalloc.Copy, 0
	}
	return regalloc.Next, 0
}

func (machine) Spill(r reg, class *regalloc.Class, offset int) asm.Inst {
	return asm.New("str/"+whole(class), r, spillsRegister, int32(offset))
}

func (machine) Reload(r reg, class *regalloc.Class, offset int) asm.Inst {
	return asm.New("ldr/"+whole(class), r, spillsRegister, int32(offset))
}

func whole(class *regalloc.Class) string {
	if class == general {
		return "x"
	}
	return "q"
}

// reachFar lets an access go beyond the reach of its offset. The allocator
// needs a spill or the load of a constant to be one instruction.
func reachFar(code []asm.Inst) []asm.Inst {
	reached := make([]asm.Inst, 0, len(code))
	for _, in := range code {
		switch offset := in.Args[2]; in.Op.Name {
		case "ldr/x", "ldr/q", "str/x", "str/q":
			if int64(offset) > in.Op.Fields[2].Max {
				reached = append(reached, asm.New("add/high", farRegister, in.Args[1], offset>>12))
				in.Args[1], in.Args[2] = farRegister, offset&lowBits
			}
		}
		reached = append(reached, in)
	}
	return reached
}
