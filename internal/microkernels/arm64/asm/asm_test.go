package asm_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/kiln/kiln/internal/microkernels/arm64/asm"
	"github.com/kiln/kiln/internal/microkernels/arm64/asm/asmtest"
)

// Each operand of each form takes its extremes, and each power of two between them.
func TestEveryFormAgreesWithGNUAs(t *testing.T) {
	program := []asm.Inst{asm.New("label", 0)}
	for _, name := range slices.Sorted(maps.Keys(asm.Opcodes)) {
		op := asm.Opcodes[name]
		switch {
		case name == "label":
		case len(op.Fields) == 0 || op.Fields[0].Role == asm.Label:
			program = append(program, asm.New(name, 0), asm.New(name, 1))
		default:
			for i, field := range op.Fields {
				values := []int64{field.Min, field.Max}
				for n := field.Step; n < field.Max; n *= 2 {
					values = append(values, n)
				}
				for _, value := range values {
					in := asm.New(name)
					for j, other := range op.Fields {
						in.Args[j] = int32(max(other.Min, 0))
					}
					in.Args[i] = int32(value)
					program = append(program, in)
				}
			}
		}
	}
	asmtest.Compare(t, append(program, asm.New("label", 1), asm.New("ret")))
}

func TestBadOperandsAreRefused(t *testing.T) {
	for _, in := range []asm.Inst{
		asm.New("fadd/4s", 32, 0, 0), asm.New("fadd/4s", 0, -1, 0), asm.New("mov/x", 31, 0), asm.New("fmlal/lane", 0, 0, 16, 0),
		asm.New("fmla/2d/lane", 0, 0, 0, 2), asm.New("ldr/q", 0, 0, 8), asm.New("ldr/q", 0, 0, 1<<16), asm.New("ldur/q", 0, 0, 256),
		asm.New("ushr/4s", 0, 0, 0), asm.New("shl/4s", 0, 0, 32), asm.New("add/low", 0, 0, 1<<12), asm.New("b", 7),
	} {
		if _, err := asm.Assemble([]asm.Inst{in}); err == nil {
			t.Errorf("%v assembles", in)
		}
	}
}
