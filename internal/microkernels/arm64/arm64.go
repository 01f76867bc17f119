// Package arm64 holds the NEON targets. It turns loop IR into instructions, has
// regalloc give them registers, and has asm encode them.
package arm64

import (
	"runtime"

	"github.com/kiln/kiln/internal/microkernels/arm64/asm"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/isel"
	"github.com/kiln/kiln/internal/microkernels/jit"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/layouts"
)

// features is a set of the architecture's extensions.
type features uint8

const (
	dotProd features = 1 << iota // SDOT and UDOT
	fhm                          // FMLAL
	i8mm                         // USDOT
	bf16                         // BFDOT
)

// Target is NEON with some extensions.
type Target struct {
	name  string
	needs features
}

// The targets.
var (
	NEON     = Target{"neon", 0}
	NEONDot  = Target{"neondot", dotProd}
	NEONFHM  = Target{"neonfhm", dotProd | fhm}
	NEONI8MM = Target{"neoni8mm", dotProd | fhm | i8mm}
	NEONBF16 = Target{"neonbf16", dotProd | fhm | i8mm | bf16}

	// Targets is in order from the slowest to the fastest.
	Targets = []Target{NEON, NEONDot, NEONFHM, NEONI8MM, NEONBF16}
)

const vectorBytes = 16

func (t Target) has(f features) bool { return t.needs&f == f }

// Description describes the target.
func (t Target) Description() target.Description {
	var words []layouts.Words
	for _, a := range atoms {
		if t.has(a.needs) {
			words = append(words, a.words)
		}
	}
	d := target.Describe(t.name, vectorBytes, 32, words...)
	d.Halves = t.has(fhm)
	return d
}

// Runs reports whether this machine can run the target's code.
func (t Target) Runs() bool {
	return runtime.GOARCH == "arm64" && jit.Check() == nil && t.needs&^detect() == 0
}

// Untried is true, as these targets have only been run under emulation.
func (Target) Untried() bool { return true }

// Program is a finished kernel.
type Program = isel.Program[asm.Inst]

// Generate compiles a kernel on any machine.
func (t Target) Generate(fn *ir.Func) (*Program, error) {
	s := newSelector(t, fn)
	s.function()
	insts, spills, err := s.Allocate(0)
	if err != nil {
		return nil, err
	}
	insts = reachFar(insts)
	code, err := asm.Assemble(insts)
	if err != nil {
		return nil, err
	}
	return &Program{Insts: insts, Code: code, Constants: s.Pool, Scratch: fn.Scratch + spills}, nil
}

// Compile generates a kernel and makes it executable.
func (t Target) Compile(fn *ir.Func) (target.Kernel, error) { return isel.Load(t.Generate(fn)) }
