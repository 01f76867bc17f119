// Package x86 holds the AVX2, AVX-512 and AMX targets. It turns loop IR into
// instructions, has regalloc give them registers, and has asm encode them.
package x86

import (
	"github.com/klauspost/cpuid/v2"
	"golang.org/x/sys/cpu"

	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/isel"
	"github.com/kiln/kiln/internal/microkernels/jit"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/microkernels/x86/asm"
	"github.com/kiln/kiln/layouts"
)

// Target is an x86-64 instruction set.
type Target struct {
	name               string
	avx512, vnni, bf16 bool
	amx, fp16          bool
}

// The targets.
var (
	AVX2       = Target{name: "avx2"} // with FMA and F16C
	AVXVNNI    = Target{name: "avxvnni", vnni: true}
	AVX512     = Target{name: "avx512", avx512: true} // F, DQ, BW and VL
	AVX512VNNI = Target{name: "avx512vnni", avx512: true, vnni: true}
	AVX512BF16 = Target{name: "avx512bf16", avx512: true, vnni: true, bf16: true}
	AMX        = Target{name: "amx", avx512: true, vnni: true, bf16: true, amx: true} // TILE, INT8 and BF16
	AMXFP16    = Target{name: "amxfp16", avx512: true, vnni: true, bf16: true, amx: true, fp16: true}

	// Targets is in order from the slowest to the fastest.
	Targets = []Target{AVX2, AVXVNNI, AVX512, AVX512VNNI, AVX512BF16, AMX, AMXFP16}
)

// The registers that a kernel is called with. It is a leaf, keeps RSP and RBP,
// and may overwrite any other register.
const (
	BuffersRegister   = asm.RDI // the address of the buffers' addresses
	ScratchRegister   = asm.RSI
	ConstantsRegister = asm.RDX
	FirstRegister     = asm.RCX
	EndRegister       = asm.R8
)

// Description describes the target.
func (t Target) Description() target.Description {
	atoms := []layouts.Words{layouts.Int16Pairs}
	if t.vnni {
		atoms = append(atoms, layouts.ByteQuads)
	}
	if t.bf16 {
		atoms = append(atoms, layouts.BFloat16Pairs)
	}
	d := target.Describe(t.name, 32, 16, atoms...)
	if d.ShortSums, d.LoadsKeepUp = true, true; t.avx512 {
		d.VectorBytes, d.Registers = 64, 32
		copy(d.TileAtoms[:], t.tileWords())
		if d.Expands = 4; t.vnni && cpu.X86.HasAVX512VBMI2 {
			d.Expands = 1
		}
	}
	return d
}

// Runs reports whether this machine can run the target's code.
func (t Target) Runs() bool {
	has := &cpu.X86
	if jit.Check() != nil || !has.HasAVX2 || !has.HasFMA || !cpuid.CPU.Has(cpuid.F16C) {
		return false
	}
	if !t.avx512 {
		return !t.vnni || cpuid.CPU.Has(cpuid.AVXVNNI)
	}
	return has.HasAVX512F && has.HasAVX512DQ && has.HasAVX512BW && has.HasAVX512VL &&
		(!t.vnni || has.HasAVX512VNNI) && (!t.bf16 || cpuid.CPU.Has(cpuid.AVX512BF16)) && (!t.amx || t.hasTiles())
}

// Program is a finished kernel.
type Program = isel.Program[asm.Inst]

// Generate compiles a kernel on any machine.
func (t Target) Generate(fn *ir.Func) (*Program, error) {
	s := newSelector(t, fn)
	s.function()
	insts, scratch, err := s.Allocate(fn.Scratch)
	if err != nil {
		return nil, err
	}
	code, err := asm.Assemble(insts, t.avx512)
	if err != nil {
		return nil, err
	}
	return &Program{Insts: insts, Code: code, Constants: s.Pool, Scratch: scratch}, nil
}

// Compile generates a kernel and makes it executable.
func (t Target) Compile(fn *ir.Func) (target.Kernel, error) { return isel.Load(t.Generate(fn)) }
