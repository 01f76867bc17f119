package x86_test

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/conformance"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/portable"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/microkernels/targets"
	"github.com/kiln/kiln/internal/microkernels/x86"
	"github.com/kiln/kiln/internal/microkernels/x86/asm"
	"github.com/kiln/kiln/internal/microkernels/x86/asm/asmtest"
	"github.com/kiln/kiln/layouts"
)

// recorder keeps the code that a target generates, and runs the kernels portably.
type recorder struct {
	x86.Target
	expected []string // instructions
	mu       sync.Mutex
	programs [][]asm.Inst
}

var recorders = []*recorder{
	{Target: x86.AVX2, expected: []string{"vdivps", "vpmaddwd"}},
	{Target: x86.AVXVNNI, expected: []string{"{vex}vpdpbusd", "{vex}vpdpwssd"}},
	{Target: x86.AVX512BF16, expected: []string{"vdivps", "vpdpbusd", "vpdpwssd", "vdpbf16ps"}},
	{Target: x86.AMXFP16, expected: []string{"ldtilecfg", "tilezero", "tileloadd", "tileloaddt1", "tilestored", "tilerelease",
		"tdpbf16ps", "tdpfp16ps", "tdpbssd", "tdpbsud", "tdpbusd", "tdpbuud"}},
}

func init() {
	for _, r := range recorders {
		targets.Register(r)
	}
}

func (r *recorder) Description() target.Description {
	d := r.Target.Description()
	d.Name = "recorded-" + d.Name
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

func TestKernelsAgreeWithGNUAs(t *testing.T) {
	asmtest.NeedBinutils(t)
	const stride, maxCost = 11, 100_000
	var cases []conformance.Case
	for i, c := range conformance.Cases() {
		if (i%stride == 0 || strings.HasPrefix(c.Name, "words/nn/[13,") || strings.HasPrefix(c.Name, "words/tiles/[17,")) && c.Cost() <= maxCost {
			cases = append(cases, c)
		}
	}
	for _, r := range recorders {
		isa := r.Description().Name
		t.Run(isa, func(t *testing.T) {
			t.Parallel()
			for _, c := range cases {
				if (r.Target == x86.AVXVNNI || r.Target == x86.AMXFP16) && c.Family() != "words" { // the others are as on AVX2 or AVX-512
					continue
				}
				if err := c.Run(isa); err != nil {
					t.Fatal(err)
				}
			}
			compileLargeProducts(t, isa)
			for _, name := range append([]string{"vfmadd231ps", "prefetcht1", "jl"}, r.expected...) {
				if !slices.ContainsFunc(r.programs, func(insts []asm.Inst) bool {
					return slices.ContainsFunc(insts, func(in asm.Inst) bool { return in.Op.Name == name })
				}) {
					t.Errorf("none of the %d kernels has %s", len(r.programs), name)
				}
			}
			asmtest.Compare(t, r.programs, r.Description().VectorBytes == 64)
		})
	}
}

// compileLargeProducts adds kernels that would be slow to run.
func compileLargeProducts(t *testing.T, isa string) {
	for _, rows := range []int{1, 29, 512} {
		g := graph.New()
		x := g.Parameter("x", layouts.NewShape(layouts.Float32, rows, 4099))
		w := g.Parameter("w", layouts.NewShape(layouts.Float32, 4099, 11011))
		if _, err := backend.Compile(g, []*graph.Node{graph.MatMul(x, w)}, backend.Options{ISA: isa, Threads: 2}); err != nil {
			t.Fatal(err)
		}
	}
}
