package graphcompiler_test

import (
	"slices"
	"testing"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/quant"
	"github.com/kiln/kiln/internal/graphcompiler/lower"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/microkernels/x86"
	"github.com/kiln/kiln/internal/microkernels/x86/asm"
	"github.com/kiln/kiln/layouts"
)

// One kernel reads the weights, scales and all, from a copy of their own size.
func TestBlocksArePackedAsTheyAre(t *testing.T) {
	const depth, columns = 768, 128
	for _, c := range []struct {
		format string
		isa    x86.Target
		dot    func(*graph.Node, quant.Matrix, int) *graph.Node
		want   string
	}{
		{"Q4_K", x86.AVX512VNNI, quant.DotRounded, "vpdpbusd"},
		{"Q6_K", x86.AVX2, quant.DotRounded, "vpmaddwd"},
		{"Q4_0", x86.AVX2, quant.DotRounded, "vpmaddubsw"},
		{"Q4_0", x86.AVX512, quant.Dot, "vpermps"},
		{"Q8_0", x86.AVXVNNI, quant.DotRounded, "{vex}vpdpbusd"},
	} {
		for _, rows := range []int{1, 50} {
			g, f, d := graph.New(), layouts.GGML(c.format), c.isa.Description()
			blocks := g.FrozenParameter("w", layouts.NewShape(layouts.Uint8, columns, depth/f.Codes.Count*f.Bytes))
			p := planFor(t, d, 2, c.dot(input(g, rows, depth), quant.Matrix{Codes: blocks, Format: f}, 1))
			packed, bytes := map[*plan.Value]bool{}, 0
			for _, group := range p.Groups() {
				for _, v := range group.Needs() {
					if v.Frozen && !packed[v] {
						packed[v], bytes = true, bytes+v.Size*v.DType.Size()
					}
				}
			}
			if bytes != blocks.Shape.Bytes() {
				t.Fatalf("%s, %d rows: the kernels read %d bytes for %v:\n%v", c.format, rows, bytes, blocks.Shape, p)
			}
			fn, _ := lower.Group(p.Groups()[len(p.Groups())-1], d.Lanes(4))
			program, err := c.isa.Generate(fn)
			if err != nil || !slices.ContainsFunc(program.Insts, func(in asm.Inst) bool { return in.Op.Name == c.want }) {
				t.Errorf("%s, %d rows on %s: no %s: %v", c.format, rows, d.Name, c.want, err)
			}
		}
	}
}

// However many tiles a block of rows has, between them they fetch one period ahead, and one of them decodes it.
func TestTilesShareAPeriod(t *testing.T) {
	const depth, columns = 1024, 4096
	f, isa := layouts.GGML("Q3_K"), x86.AVX512VNNI
	for _, rows := range []int{6, 18} {
		g := graph.New()
		blocks := g.FrozenParameter("w", layouts.NewShape(layouts.Uint8, columns, depth/f.Codes.Count*f.Bytes))
		groups := planFor(t, isa.Description(), 2, quant.DotRounded(input(g, rows, depth), quant.Matrix{Codes: blocks, Format: f}, 1)).Groups()
		product := groups[len(groups)-1]
		words := f.Bytes / 4 * product.Schedule.Tiles[0].Matmul.Panel
		s := product.Loops[0].Dot.Groups.Streams[0]
		if fetched := s.Early + rows*s.EachRow; fetched < words || fetched >= words+rows {
			t.Errorf("%d rows fetch %d words for a period of %d", rows, fetched, words)
		}
		fn, _ := lower.Group(product, 16)
		program, err := isa.Generate(fn)
		if err != nil {
			t.Fatal(err)
		}
		if !slices.ContainsFunc(program.Insts, func(in asm.Inst) bool { return in.Op.Name == "prefetcht0" }) {
			t.Errorf("%d rows: nothing is fetched into L1", rows)
		}
		// A word of codes joins two fields, and would join four if the record's words straddled them.
		joins := slices.DeleteFunc(program.Insts, func(in asm.Inst) bool { return in.Op.Name != "vorps" })
		if len(joins) > 128 {
			t.Errorf("%d rows: %d fields are joined", rows, len(joins))
		}
	}
}

func TestParametersAlongTheColumnsAreZipped(t *testing.T) {
	const depth, columns = 256, 128
	g := graph.New()
	w := quant.Matrix{Codes: g.Parameter("w", layouts.NewShape(layouts.Int8, depth, columns)),
		Scale: quant.Grid{Values: input(g, depth/32, columns), Block: [2]int{32, 1}}}
	p := planFor(t, x86.AVX512VNNI.Description(), 1, quant.DotRounded(input(g, 20, depth), w, 0))
	fn, _ := lower.Group(p.Groups()[len(p.Groups())-1], 16)
	program, err := x86.AVX512VNNI.Generate(fn)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"vpunpcklbw", "vpdpbusd"} {
		if !slices.ContainsFunc(program.Insts, func(in asm.Inst) bool { return in.Op.Name == want }) {
			t.Errorf("no %s:\n%v", want, p)
		}
	}
}
