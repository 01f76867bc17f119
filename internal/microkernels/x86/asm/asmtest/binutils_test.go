package asmtest

import (
	"strings"
	"testing"
)

func TestOnlyTheEncodingMayDiffer(t *testing.T) {
	NeedBinutils(t)
	for _, c := range []struct{ ours, theirs, problem string }{
		{"mov r9d, 5; 1: jl 1b", "mov r9, 5; 1: {disp32} jl 1b", ""},
		{"mov eax, -1", "mov rax, -1", "instruction 0"},
		{"xor eax, eax", "mov rax, 0", "instruction 0"},
		{"jl 1f; ret; 1: ret", "jl 1f; 1: ret; ret", "instruction 0"},
		{"ret; vmovups ymm0, [rax+32]", "ret; vmovups ymm0, [rax+64]", "instruction 1"},
		{"{evex} vaddps ymm0, ymm1, ymm2", "vaddps ymm0, ymm1, ymm2", "EVEX"},
		{"ret", "ret; ret", "1 instructions"},
	} {
		decoded := disassemble(t, ".intel_syntax noprefix\nours: "+c.ours+"\ntheirs: "+c.theirs+"\n")
		got := difference(decoded["ours"], decoded["theirs"], false)
		if !strings.Contains(got, c.problem) || (got == "") != (c.problem == "") {
			t.Errorf("%q against %q: got %q, want %q", c.ours, c.theirs, got, c.problem)
		}
	}
}
