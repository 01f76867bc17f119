package graphcompiler_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/lower"
	"github.com/kiln/kiln/internal/microkernels/x86"
	"github.com/kiln/kiln/internal/microkernels/x86/asm"
	"github.com/kiln/kiln/layouts"
)

// productOnAMX returns the one kernel of a product with frozen weights.
func productOnAMX(t *testing.T, words layouts.Words, m, n, k int) []asm.Inst {
	g, d := graph.New(), x86.AMXFP16.Description()
	d.L1, d.L2 = 48<<10, 2<<20 // as on Sapphire Rapids
	x, w := g.Parameter("x", layouts.NewShape(words.Left, m, k)), g.FrozenParameter("w", layouts.NewShape(words.Right, k, n))
	p := planFor(t, d, 1, graph.MatMul(graph.Convert(x, words.Sum()), graph.Convert(w, words.Sum())))
	if len(p.Groups()) != 1 {
		t.Fatalf("%v:\n%v", words, p)
	}
	fn, _ := lower.Group(p.Groups()[0], d.Lanes(4))
	program, err := x86.AMXFP16.Generate(fn)
	if err != nil {
		t.Fatal(err)
	}
	return program.Insts
}

func census(code []asm.Inst) map[string]int {
	counts := map[string]int{}
	for _, in := range code {
		counts[in.Op.Name]++
	}
	return counts
}

// docs/architecture.md gives these counts.
func TestInstructionsOfATileStep(t *testing.T) {
	for words, dot := range map[layouts.Words]string{
		layouts.BFloat16Pairs: "tdpbf16ps", layouts.Float16Pairs: "tdpfp16ps", layouts.ByteQuads: "tdpbusd",
		layouts.ByteQuads.Swapped(): "tdpbsud", layouts.SignedQuads: "tdpbssd", layouts.UnsignedQuads: "tdpbuud",
	} {
		code := productOnAMX(t, words, 128, 256, 512)
		start := slices.IndexFunc(code, func(in asm.Inst) bool { return in.Op.Name == dot })
		if start < 0 {
			t.Fatalf("%v has no %s", words, dot)
		}
		for code[start-1].Op.Name != "label" {
			start--
		}
		step := code[start : start+1+slices.IndexFunc(code[start:], func(in asm.Inst) bool { return in.Op.Name == "jl" })]
		want := map[string]int{dot: 4, "tileloadd": 2, "tileloaddt1": 2, "lea": 6, "mov": 1, "shl": 1, "add": 1, "cmp": 1, "jl": 1}
		if !maps.Equal(census(step), want) {
			t.Errorf("%v:\n%s", words, asm.Listing(step))
		}
		// A panel is two sets of 2×2 tiles.
		for name, want := range map[string]int{"ldtilecfg": 1, "tilezero": 8, dot: 8, "tilestored": 8, "tilerelease": 1} {
			if got := census(code)[name]; got != want {
				t.Errorf("%v: the kernel has %d of %s, want %d", words, got, name, want)
			}
		}
	}
}

func TestFewRowsStayInVectors(t *testing.T) {
	for _, words := range []layouts.Words{layouts.BFloat16Pairs, layouts.ByteQuads, layouts.Float16Pairs} {
		for rows, want := range map[int]bool{1: false, 5: false, 6: true} {
			if got := strings.Contains(asm.Listing(productOnAMX(t, words, rows, 256, 512)), "tile"); got != want {
				t.Errorf("%d rows of %v: tiles are used is %v", rows, words, got)
			}
		}
	}
}
