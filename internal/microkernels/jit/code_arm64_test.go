//go:build (unix || windows) && !ios

package jit

import "github.com/kiln/kiln/internal/microkernels/arm64/asm"

// keepArguments stores the second buffer's first word, the first constant and the range of
// tasks in the scratch memory. It then overwrites every register that it may.
func keepArguments() ([]byte, error) {
	insts := []asm.Inst{
		asm.New("ldr/x", 5, 0, 8), asm.New("ldr/x", 5, 5, 0), asm.New("str/x", 5, 1, 0),
		asm.New("ldr/x", 5, 2, 0), asm.New("str/x", 5, 1, 8),
		asm.New("str/x", 3, 1, 16), asm.New("str/x", 4, 1, 24),
	}
	for n := range int32(28) {
		if n != 18 {
			insts = append(insts, asm.New("movz", n, 1))
		}
	}
	return asm.Assemble(append(insts, asm.New("ret")))
}

func countTasks() ([]byte, error) {
	return asm.Assemble([]asm.Inst{asm.New("label", 0), asm.New("add/low", 3, 3, 1), asm.New("cmp", 3, 4), asm.New("b.lt", 0), asm.New("ret")})
}
