package x86sim

import (
	"fmt"
	"strings"
	"testing"
	"unsafe"

	"github.com/kiln/kiln/internal/guard"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/x86"
	"github.com/kiln/kiln/internal/microkernels/x86/asm"
	"github.com/kiln/kiln/layouts"
)

func TestFaults(t *testing.T) {
	b := ir.NewBuilder(8)
	b.Argument(layouts.Float32, 3)
	b.Scratch(layouts.Float32, 3)
	fn := b.Finish()

	rax, rbx := general(asm.RAX), general(asm.RBX)
	xmm, ymm, signs := asm.Register(asm.XMM, 0), asm.Register(asm.YMM, 0), asm.Register(asm.YMM, 1)
	buffer := func(offset int) asm.Operand { return asm.At(asm.RAX, offset) }
	pool := func(offset int) asm.Operand { return asm.At(x86.ConstantsRegister, offset) }
	masked := func(in asm.Inst) asm.Inst { in.Mask = 1; return in }
	// Both kinds of mask hold the first three lanes.
	constants := append(append([]byte(strings.Repeat("\xff", 12)), make([]byte, 20)...), 0b111, 0)
	prologue := []asm.Inst{
		asm.New("mov", rax, asm.At(x86.BuffersRegister, 0)),
		asm.New("vmovups", signs, pool(0)),
		asm.New("kmovw", asm.Register(asm.K, 1), pool(32)),
	}
	for fault, insts := range map[string][]asm.Inst{
		"<nil>": {
			asm.New("vmovss", xmm, buffer(8)),
			asm.New("vbroadcastss", ymm, buffer(8)),
			asm.New("vmaskmovps", ymm, signs, buffer(0)),
			asm.New("vmaskmovps", buffer(0), signs, ymm),
			masked(asm.New("vmovups", ymm, buffer(0))),
			masked(asm.New("vmovups", buffer(0), ymm)),
			masked(asm.New("vpmovzxbd", ymm, buffer(9))),
			masked(asm.New("vpmovdb", buffer(9), ymm)),
			asm.New("prefetcht1", asm.At(asm.RBX, 0)),
			asm.New("mov", slot(4), rax),
			asm.New("mov", slot(fn.Scratch), rax),
		},
		"out of bounds in buffer 0": {
			asm.New("vmovss", xmm, buffer(9)),
			asm.New("vmovss", buffer(-1), xmm),
			asm.New("vmovups", xmm, buffer(0)),
			asm.New("movsxd", rbx, buffer(9)),
			asm.New("vmaskmovps", ymm, signs, buffer(1)),
			masked(asm.New("vmovups", buffer(1), ymm)),
			masked(asm.New("vpmovdb", buffer(10), ymm)),
		},
		"out of bounds in the scratch memory": {asm.New("mov", slot(5), rax), asm.New("mov", slot(fn.Scratch+1), rax)},
		"out of bounds in the buffer table":   {asm.New("mov", rax, asm.At(x86.BuffersRegister, 8))},
		"out of bounds in the constant pool":  {asm.New("mov", rax, pool(32))},
		"read-only":                           {asm.New("mov", pool(0), rax), asm.New("mov", asm.At(x86.BuffersRegister, 0), rax)},
		"wild address":                        {asm.New("mov", rax, asm.At(asm.RBX, 0)), asm.New("mov", asm.At(asm.RSP, -8), rax)},
		"keep RSP and RBP":                    {asm.New("sub", general(asm.RSP), rax), asm.New("mov", general(asm.RBP), rax)},
		"flags are undefined":                 {asm.New("cmovl", rax, rbx)},
	} {
		for _, in := range insts {
			k, err := load(&x86.Program{Insts: append(prologue, in, asm.New("ret")), Constants: constants, Scratch: fn.Scratch + 8}, fn)
			if err != nil {
				t.Fatal(err)
			}
			var data, scratch [256]byte // more than the kernel may touch
			err = guard.Catch(func() error {
				k.Run([]unsafe.Pointer{unsafe.Pointer(&data[64])}, unsafe.Pointer(&scratch), 0, 1)
				return nil
			})
			if first, _, _ := strings.Cut(fmt.Sprint(err), "\n"); !strings.Contains(first, fault) {
				t.Errorf("%s: got %q, want %q", text(in), first, fault)
			}
		}
	}
}

func TestACompileErrorPassesThrough(t *testing.T) {
	b := ir.NewBuilder(8)
	data := b.Argument(layouts.Int64, 8)
	b.Store(data, b.Int(0), b.Load(data, b.Int(0), 8), 8)
	if _, err := AVX2.Compile(b.Finish()); err == nil {
		t.Error("a vector of 64 bytes compiled for AVX2")
	}
}
