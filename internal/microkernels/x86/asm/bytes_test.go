package asm_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kiln/kiln/internal/microkernels/x86/asm"
	"github.com/kiln/kiln/internal/microkernels/x86/asm/asmtest"
)

var ret = asm.New("ret")

func label(n int64) asm.Operand { return asm.Operand{Kind: asm.Label, Value: n} }

func isJump(op *asm.Opcode) bool { return op.Name != "label" && op.Forms[0] == "l-" }

func TestEveryFormAgreesWithGNUAs(t *testing.T) {
	asmtest.NeedBinutils(t)
	for _, avx512 := range []bool{false, true} {
		t.Run(fmt.Sprint("avx512=", avx512), func(t *testing.T) {
			t.Parallel()
			r := rand.New(rand.NewPCG(1, 2))
			var programs [][]asm.Inst
			for _, op := range asm.Opcodes() {
				count := 36
				if op.Name[0] != 'v' { // their encodings have more special cases
					count = 400
				}
				var program []asm.Inst
				for _, s := range asmtest.Samples(op, avx512, count, r) {
					if s.Args[0].Kind == asm.Label {
						continue
					}
					if _, err := asm.Assemble([]asm.Inst{s.Inst}, avx512); err == nil {
						program = append(program, s.Inst)
					} else if s.Required {
						t.Errorf("%v is refused: %v", s, err)
					}
				}
				programs = append(programs, append(program, ret))
			}
			asmtest.Compare(t, programs, avx512)
		})
	}
}

func TestJumpsAgreeWithGNUAs(t *testing.T) {
	asmtest.NeedBinutils(t)
	var programs [][]asm.Inst
	for _, op := range asm.Opcodes() {
		if !isJump(op) {
			continue
		}
		// Around 128 bytes a jump grows, which may make another one grow.
		for _, distance := range []int{0, 1, 119, 120, 121, 122, 123, 124, 125, 126, 127, 128, 129, 1000} {
			gap := slices.Repeat([]asm.Inst{ret}, distance)
			top, bottom := []asm.Inst{asm.New("label", label(1))}, []asm.Inst{asm.New("label", label(2)), ret}
			up, down := []asm.Inst{asm.New(op.Name, label(1))}, []asm.Inst{asm.New(op.Name, label(2))}
			programs = append(programs, slices.Concat(top, gap, up, bottom), slices.Concat(down, gap, bottom),
				slices.Concat(top, down, gap, up, bottom))
		}
	}
	asmtest.Compare(t, programs, false)
}
