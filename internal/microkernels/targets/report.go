package targets

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/klauspost/cpuid/v2"

	"github.com/kiln/kiln/internal/microkernels/arm64"
	arm64asm "github.com/kiln/kiln/internal/microkernels/arm64/asm"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/jit"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/microkernels/x86"
	x86asm "github.com/kiln/kiln/internal/microkernels/x86/asm"
)

// CPU names the processor. Its model is part of that, as virtual machines often have one name for many.
func CPU() string {
	name := strings.Join(strings.Fields(strings.ReplaceAll(cpuid.CPU.BrandName, "#", " ")), " ")
	return fmt.Sprintf("%s (%s %d/%d)", cmp.Or(name, "CPU"), runtime.GOARCH, cpuid.CPU.Family, cpuid.CPU.Model)
}

// Verdict says why a target is used or is not.
type Verdict struct{ Name, Why string }

// Verdicts explains the choice of a target, for each of this architecture's, the fastest first.
func Verdicts(chosen string) []Verdict {
	var verdicts []Verdict
	passed := false
	for _, e := range slices.Backward(builtin) {
		if foreign(e.Target) {
			continue
		}
		v := Verdict{Name: e.Description().Name}
		switch native, isNative := e.Target.(interface{ Runs() bool }); {
		case v.Name == chosen:
			v.Why, passed = "chosen: the fastest that is left", true
		case isNative && jit.Check() != nil:
			v.Why = fmt.Sprint("generated code cannot run here: ", jit.Check())
		case isNative && !native.Runs():
			v.Why = "the CPU or the system lacks its instructions"
		case passed:
			v.Why = "it runs here, but is slower"
		case !e.runs():
			v.Why = "it fails its self-check"
		default:
			v.Why = "it runs here, but is above the limit that the isa option sets"
		}
		verdicts = append(verdicts, v)
	}
	return verdicts
}

// Assembly returns a kernel's instructions, or nothing if the target generates none.
func Assembly(t target.Target, fn *ir.Func) (string, error) {
	switch t := t.(type) {
	case x86.Target:
		p, err := t.Generate(fn)
		if err != nil {
			return "", err
		}
		return x86asm.Listing(p.Insts), nil
	case arm64.Target:
		p, err := t.Generate(fn)
		if err != nil {
			return "", err
		}
		return arm64asm.Listing(p.Insts), nil
	}
	return "", nil
}
