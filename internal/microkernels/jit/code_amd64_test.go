//go:build (unix || windows) && !ios

package jit

import "github.com/kiln/kiln/internal/microkernels/x86/asm"

func register(n int32) asm.Operand { return asm.Register(asm.GPR, n) }

// keepArguments stores the second buffer's first word, the first constant and the range of
// tasks in the scratch memory. It then overwrites every register that it may.
func keepArguments() ([]byte, error) {
	rax := register(asm.RAX)
	insts := []asm.Inst{
		asm.New("mov", rax, asm.At(asm.RDI, 8)), asm.New("mov", rax, asm.At(asm.RAX, 0)), asm.New("mov", asm.At(asm.RSI, 0), rax),
		asm.New("mov", rax, asm.At(asm.RDX, 0)), asm.New("mov", asm.At(asm.RSI, 8), rax),
		asm.New("mov", asm.At(asm.RSI, 16), register(asm.RCX)),
		asm.New("mov", asm.At(asm.RSI, 24), register(asm.R8)),
	}
	for n := range int32(16) {
		if n != asm.RSP && n != asm.RBP {
			insts = append(insts, asm.New("mov", register(n), asm.Immediate(-1)))
		}
	}
	return asm.Assemble(append(insts, asm.New("ret")), false)
}

func countTasks() ([]byte, error) {
	top, counter := asm.Operand{Kind: asm.Label}, register(asm.RCX)
	return asm.Assemble([]asm.Inst{asm.New("label", top),
		asm.New("add", counter, asm.Immediate(1)), asm.New("cmp", counter, register(asm.R8)), asm.New("jl", top), asm.New("ret")}, false)
}
