package x86sim

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/jit"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/microkernels/x86"
	"github.com/kiln/kiln/internal/microkernels/x86/asm"
	"github.com/kiln/kiln/internal/microkernels/x86/asm/asmtest"
)

func TestEveryOpcodeIsSimulated(t *testing.T) {
	for _, op := range asm.Opcodes() {
		in := asmtest.Samples(op, true, 1, rand.New(rand.NewPCG(1, 1)))[0].Inst
		if _, err := load(&x86.Program{Insts: []asm.Inst{in}}, &ir.Func{}); err != nil {
			t.Error(err)
		}
	}
}

// A probe runs one instruction between loading its registers from the scratch
// memory and storing them there. That memory is a row of 64-byte slots.
const (
	operandSlots = iota * 4 * 64 // one for each operand
	otherSlots                   // the mask, the two numbers that set the flags, and the outcomes
	memorySlots                  // where a memory operand points
	probeBytes

	maskSlot, flagsSlot, outcomeSlot = otherSlots, otherSlots + 64, otherSlots + 128
)

func slot(offset int) asm.Operand { return asm.At(x86.ScratchRegister, offset) }

func general(n int32) asm.Operand { return asm.Register(asm.GPR, n) }

// tame keeps an instruction off the registers that the probe needs, and points
// it at the probe's memory. It returns the code that prepares the address.
func tame(in *asm.Inst, r *rand.Rand) (setup []asm.Inst) {
	free := func(n *int32) {
		if slices.Contains([]int32{asm.RSP, asm.RBP, x86.ScratchRegister, asm.R13, asm.R14, asm.R15}, *n) {
			*n = asm.RAX
		}
	}
	for i := range in.Args {
		switch arg := &in.Args[i]; arg.Kind {
		case asm.GPR:
			free(&arg.Reg)
		case asm.Mem:
			index := r.Int64N(200) - 100
			setup = append(setup, asm.New("mov", general(asm.R15), asm.Immediate(index)))
			arg.Index = asm.R15
			if in.Op.Name == "lea" { // the scratch memory's address is not the simulator's
				arg.Reg = asm.R14
			} else {
				arg.Reg, arg.Value = x86.ScratchRegister, memorySlots+8*r.Int64N(16)-index*int64(arg.Scale)
			}
		}
	}
	return setup
}

func probe(in asm.Inst, widest asm.Kind, r *rand.Rand) []asm.Inst {
	before, after := tame(&in, r), []asm.Inst{}
	keep := func(register asm.Operand, offset int) {
		name := map[asm.Kind]string{asm.GPR: "mov", asm.K: "kmovw", widest: "vmovups"}[register.Kind]
		before = append(before, asm.New(name, register, slot(offset)))
		after = append(after, asm.New(name, slot(offset), register))
	}
	for i, arg := range in.Args {
		if arg.Kind.IsVector() {
			arg = arg.As(widest)
		}
		if arg.Kind.IsRegister() {
			keep(arg, operandSlots+64*i)
		}
	}
	if in.Mask != 0 {
		keep(asm.Register(asm.K, in.Mask), maskSlot)
	}
	if in.Op.Name == "vzeroupper" {
		keep(asm.Register(widest, r.Int32N(int32(widest.Bytes()/2))), operandSlots)
	}
	x, y := general(asm.R13), general(asm.R14)
	keep(x, flagsSlot)
	keep(y, flagsSlot+8)
	before = append(before, asm.New("cmp", x, y), in, asm.New("mov", slot(outcomeSlot), x)) // a jump skips the last
	if in.Op.Name != "label" {
		before = append(before, asm.New("label", asm.Operand{Kind: asm.Label, Value: 1}))
	}
	if !slices.Contains([]string{"imul", "sar", "shl", "tzcnt"}, in.Op.Name) { // these leave flags undefined
		for i, name := range []string{"cmovl", "cmovg"} {
			after = append(after, asm.New("mov", x, asm.Immediate(1)), asm.New("mov", y, asm.Immediate(2)),
				asm.New(name, x, y), asm.New("mov", slot(outcomeSlot+8+8*i), x))
		}
	}
	return slices.Concat(before, after, []asm.Inst{asm.New("vzeroupper"), asm.New("ret")})
}

// pools returns runs of lanes of each type: special values, ordinary ones and random bits.
func pools(r *rand.Rand) [][]byte {
	floats := []float64{0, 0.5, 1, 1.5, 2.5, 0.3, 1 + 0x1p-12, 0x1p-60, 1 + 0x1p-23, 0x1p-149, 0x1p-126, 5e-324,
		0x1p31, 0x1p31 + 0.5, 0x1p31 - 128, 0x1p32, 0x1p32 - 0.5, 0x1p63, 0x1p64, math.MaxFloat32, math.MaxFloat64, math.Inf(1), math.NaN()}
	integers := []int64{0, 1, 2, 31, 32, 33, 63, 64, 127, 128, 32767, 32768, 1<<24 + 1, 1 << 31, 1 << 32, 1<<53 + 1,
		1<<62 + 1<<38 + 1, math.MaxInt64, math.MinInt64, math.MinInt64 + 1<<39 + 1, 0x7f80_0001, 0x7ff0_0000_0000_0001}
	sign := func() int64 { return 2*r.Int64N(2) - 1 }
	special := func() float64 { return floats[r.IntN(len(floats))] * float64(sign()) }
	ordinary := func() float64 { return math.Ldexp(r.NormFloat64(), r.IntN(12)) }
	// (1 + 2⁻¹²)² lies just between two float32s, so a tiny addend decides its rounding.
	tie := func() float64 { return []float64{1 + 0x1p-12, 1 + 0x1p-12, 0x1p-60}[r.IntN(3)] * float64(sign()) }
	whole := func() int64 { return integers[r.IntN(len(integers))] * sign() }
	var all [][]byte
	for _, draw := range []func() any{
		func() any { return float32(special()) }, func() any { return special() },
		func() any { return float32(ordinary()) }, func() any { return ordinary() },
		func() any { return int32(whole()) }, func() any { return whole() },
		func() any { return float32(tie()) }, func() any { return r.Int64N(3) }, func() any { return r.Uint64() },
	} {
		var pool []byte
		for len(pool) < 64*probeBytes {
			pool, _ = binary.Append(pool, binary.LittleEndian, draw())
		}
		all = append(all, pool)
	}
	return all
}

var extensions = map[string]x86.Target{
	"{vex}vpdpbusd": x86.AVXVNNI, "{vex}vpdpwssd": x86.AVXVNNI,
	"vpdpbusd": x86.AVX512VNNI, "vpdpwssd": x86.AVX512VNNI, "vdpbf16ps": x86.AVX512BF16,
}

func TestEveryFormAgreesWithTheCPU(t *testing.T) {
	for widest, real := range map[asm.Kind]x86.Target{asm.YMM: x86.AVX2, asm.ZMM: x86.AVX512} {
		t.Run(real.Description().Name, func(t *testing.T) {
			if !real.Runs() {
				t.Skip("this machine cannot run it")
			}
			t.Parallel()
			r := rand.New(rand.NewPCG(3, 4))
			data := pools(r)
			for _, op := range asm.Opcodes() {
				if needs, ok := extensions[op.Name]; ok && !needs.Runs() || op.IsTile() {
					continue
				}
				if (op.Name == "vpexpandb" || op.Name == "vpexpandw") && !cpu.X86.HasAVX512VBMI2 {
					continue
				}
				count := 6
				if op.Name[0] != 'v' || strings.Contains(op.Forms[0], "b") {
					count = 48 // for their many immediates
				}
				for _, s := range asmtest.Samples(op, widest == asm.ZMM, count, r) {
					insts := probe(s.Inst, widest, r)
					code, err := asm.Assemble(insts, widest == asm.ZMM)
					if err != nil && !s.Required {
						continue
					}
					if err == nil {
						err = compareWithCPU(&x86.Program{Insts: insts, Code: code, Scratch: probeBytes}, data, r)
					}
					if err != nil {
						t.Errorf("%s: %v", text(s.Inst), err)
						break
					}
				}
			}
		})
	}
}

func compareWithCPU(p *x86.Program, pools [][]byte, r *rand.Rand) error {
	native, err := jit.Load(p.Code, nil, p.Scratch)
	if err != nil {
		return err
	}
	simulated, err := load(p, &ir.Func{})
	if err != nil {
		return err
	}
	for trial := range 4 * len(pools) {
		pool := pools[trial%len(pools)]
		start := [probeBytes]byte(pool[8*r.IntN((len(pool)-probeBytes)/8):])
		binary.LittleEndian.PutUint64(start[maskSlot:], r.Uint64())
		want, got := start, start
		for result, k := range map[*[probeBytes]byte]target.Kernel{&want: native, &got: simulated} {
			k.Run(nil, unsafe.Pointer(result), 0, 0)
		}
		for at := 0; at < probeBytes; at += 64 {
			if !bytes.Equal(got[at:at+64], want[at:at+64]) {
				return fmt.Errorf("slot %d is\n%x, and the CPU makes it\n%x, from the operands\n%x\n%x\n%x",
					at/64, got[at:at+64], want[at:at+64], start[:64], start[64:128], start[128:192])
			}
		}
	}
	return nil
}
