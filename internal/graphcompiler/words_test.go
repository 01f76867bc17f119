package graphcompiler_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/lower"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/microkernels/x86"
	"github.com/kiln/kiln/internal/microkernels/x86/asm"
	"github.com/kiln/kiln/layouts"
)

// Activations are read where they lie, weights are packed as words, and the depth
// loop is loads and dot instructions.
func TestNarrowProductsUseDotInstructions(t *testing.T) {
	for _, c := range []struct {
		isa         x86.Target
		left, right layouts.DType
		want        string
	}{
		{x86.AVX512BF16, layouts.BFloat16, layouts.BFloat16, "vdpbf16ps"},
		{x86.AVX512VNNI, layouts.Uint8, layouts.Int8, "vpdpbusd"},
		{x86.AVX512VNNI, layouts.Int8, layouts.Uint8, "vpdpbusd"},
		{x86.AVX512VNNI, layouts.Int16, layouts.Int16, "vpdpwssd"},
		{x86.AVXVNNI, layouts.Uint8, layouts.Int8, "{vex}vpdpbusd"},
		{x86.AVX512, layouts.Int16, layouts.Int16, "vpmaddwd"},
		{x86.AVX2, layouts.Int16, layouts.Int16, "vpmaddwd"},
	} {
		for _, rows := range []int{1, 5, 61} {
			g, d, wide := graph.New(), c.isa.Description(), layouts.Words{Left: c.left, Right: c.right}.Sum()
			x, w := g.Parameter("x", layouts.NewShape(c.left, rows, 3004)), g.FrozenParameter("w", layouts.NewShape(c.right, 3004, 203))
			p := planFor(t, d, 2, graph.MatMul(graph.Convert(x, wide), graph.Convert(w, wide)))
			dot := p.Groups()[0].Loops[0].Dot
			if len(p.Groups()) != 1 || dot.Left.Kind != plan.Read || dot.Right.Kind != plan.Read || dot.Right.From.Value.Packing == nil {
				t.Fatalf("%s, %d rows of %v:\n%v", d.Name, rows, c.left, p)
			}
			fn, _ := lower.Group(p.Groups()[0], d.Lanes(4))
			program, err := c.isa.Generate(fn)
			if err != nil {
				t.Fatal(err)
			}
			loops := depthLoops(program.Insts)
			if len(loops) == 0 || slices.ContainsFunc(loops, func(loop []asm.Inst) bool {
				return !slices.ContainsFunc(loop, func(in asm.Inst) bool { return in.Op.Name == c.want }) || slices.ContainsFunc(loop, spills)
			}) {
				t.Fatalf("%s, %d rows of %v:\n%s", d.Name, rows, c.left, asm.Listing(slices.Concat(loops...)))
			}
		}
	}
}

func TestZeroPointsMoveToTheEpilogue(t *testing.T) {
	for _, left := range []layouts.DType{layouts.Int8, layouts.Uint8} {
		g := graph.New()
		widened := func(t layouts.DType, dims ...int) *graph.Node {
			return graph.Convert(g.Parameter("p", layouts.NewShape(t, dims...)), layouts.Int32)
		}
		x, w := graph.Sub(widened(left, 3, 30, 67), widened(left, 3, 30, 1)), graph.Sub(widened(layouts.Int8, 67, 48), widened(layouts.Int8, 48))
		if p := planFor(t, x86.AVX512VNNI.Description(), 2, graph.MatMul(x, w)); strings.Count(p.String(), "dot u8×i8") != 1 ||
			!plan.HasProduct(p.Phases[len(p.Phases)-1][0].Loops) {
			t.Errorf("with %v:\n%v", left, p)
		}
	}
}
