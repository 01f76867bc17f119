package asm_test

import (
	"bytes"
	"errors"
	"math"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/kiln/kiln/internal/microkernels/x86/asm"
)

var (
	rax, k1          = asm.Register(asm.GPR, asm.RAX), asm.Register(asm.K, 1)
	xmm0, ymm0, zmm0 = asm.Register(asm.XMM, 0), asm.Register(asm.YMM, 0), asm.Register(asm.ZMM, 0)
	ymm16            = asm.Register(asm.YMM, 16)
	memory           = asm.At(asm.RAX, 0)
)

func masked(in asm.Inst, mask int32, zero bool) asm.Inst {
	in.Mask, in.Zero = mask, zero
	return in
}

func indexed(index int32, scale uint8) asm.Operand {
	return asm.Operand{Kind: asm.Mem, Index: index, Scale: scale}
}

func TestTrapsAreRefused(t *testing.T) {
	for trap, insts := range map[string][]asm.Inst{
		"zeroing without a mask": {masked(asm.New("vaddps", zmm0, zmm0, zmm0), 0, true)},
		"zeroing what is not a vector": {
			masked(asm.New("vmovups", memory, zmm0), 1, true),
			masked(asm.New("vcmpps", k1, zmm0, zmm0, asm.Immediate(0)), 1, true),
		},
		"a number that would wrap": {
			asm.New("add", rax, asm.Immediate(math.MaxInt32+1)),
			asm.New("cmp", rax, asm.Immediate(math.MinInt32-1)),
			asm.New("sar", rax, asm.Immediate(256)),
			asm.New("vshufps", ymm0, ymm0, ymm0, asm.Immediate(-1)),
			asm.New("mov", rax, asm.At(asm.RAX, math.MaxInt32+1)),
		},
		"a missing label": {asm.New("jmp", label(7)), asm.New("jl", label(7)), asm.New("jge")},
		"no such register": {
			asm.New("mov", rax, asm.Register(asm.GPR, 16)),
			asm.New("mov", rax, asm.Register(asm.GPR, -1)),
			asm.New("vmovaps", zmm0, asm.Register(asm.ZMM, 32)),
			asm.New("kmovw", k1, asm.Register(asm.K, 8)),
			masked(asm.New("vmovaps", zmm0, zmm0), 8, false),
		},
		"no such address": {
			asm.New("lea", rax, asm.At(16, 0)),
			asm.New("lea", rax, indexed(16, 1)),
			asm.New("lea", rax, indexed(asm.RSP, 1)),
			asm.New("lea", rax, indexed(asm.RBX, 3)),
		},
		"no such form": {
			asm.New("mov", memory, memory),
			asm.New("ret", rax),
			asm.New("vaddps", ymm0, ymm0),
			asm.New("vaddps", ymm0, ymm0, xmm0),
			asm.New("vaddps", memory, ymm0, ymm0),
			asm.New("vcvtps2pd", ymm0, ymm0),
			asm.New("vpermps", xmm0, xmm0, xmm0),
			asm.New("vblendvps", zmm0, zmm0, zmm0, zmm0),
			asm.New("vmaskmovps", ymm16, ymm0, memory),
		},
		"a mask where there can be none": {
			masked(asm.New("add", rax, rax), 1, false),
			masked(asm.New("vmaskmovps", ymm0, ymm0, memory), 1, false),
			masked(asm.New("vmovq", xmm0, rax), 1, false),
			masked(asm.New("vpinsrb", xmm0, xmm0, memory, asm.Immediate(0)), 1, false),
			masked(asm.New("vpextrb", memory, xmm0, asm.Immediate(0)), 1, false),
			masked(asm.New("kmovw", k1, k1), 1, false),
			masked(asm.New("kandw", k1, k1, k1), 1, false),
		},
	} {
		for _, in := range insts {
			code, err := asm.Assemble([]asm.Inst{in, ret}, true)
			if err == nil || !strings.Contains(strings.ToLower(err.Error()), in.Op.Name) {
				t.Errorf("%s: %v gave % x and the error %v", trap, in, code, err)
			}
		}
	}
	if _, err := asm.Assemble(nil, true); err == nil {
		t.Error("an empty program is accepted")
	}
}

func TestAVX2CodeIsNeverSilentlyEVEX(t *testing.T) {
	for _, in := range []asm.Inst{
		asm.New("vaddps", zmm0, zmm0, zmm0),
		asm.New("vaddps", ymm0, ymm0, ymm16),
		masked(asm.New("vaddps", ymm0, ymm0, ymm0), 1, false),
		asm.New("vpmullq", ymm0, ymm0, ymm0),
		asm.New("vcvtudq2ps", xmm0, xmm0),
		asm.New("vcmpps", k1, ymm0, ymm0, asm.Immediate(0)),
		asm.New("kmovw", k1, memory),
	} {
		if _, err := asm.Assemble([]asm.Inst{in}, false); !errors.Is(err, asm.ErrNeedsAVX512) {
			t.Errorf("%v on AVX2: %v", in, err)
		}
		if _, err := asm.Assemble([]asm.Inst{in}, true); err != nil {
			t.Errorf("%v on AVX-512: %v", in, err)
		}
	}
}

func TestConcurrentFirstUse(t *testing.T) {
	const fresh = "KILN_TEST_FRESH_PROCESS"
	if os.Getenv(fresh) == "" { // other tests may have used the assembler already
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), fresh+"=1")
		if output, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	var all sync.WaitGroup
	start := make(chan struct{})
	for range 16 {
		all.Go(func() {
			<-start
			code, err := asm.Assemble([]asm.Inst{asm.New("vaddps", ymm0, ymm0, ymm0), ret}, false)
			if err != nil || !bytes.Equal(code, []byte{0xc5, 0xfc, 0x58, 0xc0, 0xc3}) {
				t.Errorf("got % x, %v", code, err)
			}
		})
	}
	close(start)
	all.Wait()
}
