package arm64_test

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kiln/kiln/conformance"
	"github.com/kiln/kiln/internal/microkernels/arm64"
	"github.com/kiln/kiln/internal/microkernels/arm64/asm"
	"github.com/kiln/kiln/internal/microkernels/arm64/asm/asmtest"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/portable"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/microkernels/targets"
)

// recorder keeps the code that a target generates, and runs the kernels portably.
type recorder struct {
	arm64.Target
	mu       sync.Mutex
	programs [][]asm.Inst
}

var recorders = map[arm64.Target]*recorder{}

func init() {
	for _, t := range arm64.Targets {
		recorders[t] = &recorder{Target: t}
		targets.Register(recorders[t])
	}
}

// Description has the caches of a Neoverse N1, whatever the host's are.
func (r *recorder) Description() target.Description {
	d := r.Target.Description()
	d.Name, d.L1, d.L2 = "recorded-"+d.Name, 64<<10, 1<<20
	return d
}

func (r *recorder) Compile(fn *ir.Func) (target.Kernel, error) {
	p, err := r.Generate(fn)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.programs = append(r.programs, p.Insts)
	return portable.Target{}.Compile(fn)
}

// record returns the new kernels that work compiles for a target.
func record(t arm64.Target, work func(isa string)) [][]asm.Inst {
	r := recorders[t]
	r.programs = nil
	work(r.Description().Name)
	return r.programs
}

func count(code []asm.Inst, name string) (n int) {
	for _, in := range code {
		if in.Op.Name == name {
			n++
		}
	}
	return n
}

func TestKernelsAgreeWithGNUAs(t *testing.T) {
	const stride, maxCost = 17, 50_000
	programs := record(arm64.NEONBF16, func(isa string) {
		for i, c := range conformance.Cases() {
			if (i%stride == 0 || strings.HasPrefix(c.Name, "words/nn/[13,")) && c.Cost() <= maxCost {
				if err := c.Check(conformance.Single, isa)[0]; err != nil {
					t.Fatal(err)
				}
			}
		}
	})
	all := slices.Concat(programs...)
	for _, name := range []string{"fmla/4s/lane", "fdiv/4s", "fmax/4s", "sdot/lane", "udot/lane", "bfdot/lane", "smull2", "tbl", "b.lt"} {
		if count(all, name) == 0 {
			t.Errorf("none of the %d kernels has %s", len(programs), name)
		}
	}
	asmtest.Compare(t, programs...)
}
