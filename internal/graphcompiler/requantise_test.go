package graphcompiler_test

import (
	"slices"
	"testing"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/graphcompiler/quant"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/microkernels/x86"
	"github.com/kiln/kiln/layouts"
)

func TestRequantisingTakesOneOffsetAndOneScale(t *testing.T) {
	g := graph.New()
	of := func(t layouts.DType, dims ...int) *graph.Node { return g.Parameter("p", layouts.NewShape(t, dims...)) }
	x := quant.Matrix{Codes: of(layouts.Uint8, 100, 64), Scale: quant.Grid{Values: input(g)}, Zero: quant.Grid{Values: of(layouts.Uint8)}}
	w := quant.Matrix{Codes: of(layouts.Int8, 64, 96), Scale: quant.Grid{Values: input(g, 96), Block: [2]int{0, 1}}}
	y := quant.Quantize(quant.DotQuantized(x, w, 0, of(layouts.Int32, 96)), quant.Grid{Values: input(g)}, quant.Grid{Values: of(layouts.Uint8)}, layouts.Uint8)
	p := planFor(t, x86.AVX512VNNI.Description(), 2, y)
	var epilogue []graph.Op
	for _, group := range p.Groups() {
		for _, l := range group.Loops {
			if l.Dot != nil {
				// The sums' way to the output follows first operands.
				for term := l.Stores[0].Term; term.Kind == plan.Apply; term = term.Args[0] {
					epilogue = slices.Insert(epilogue, 0, term.Op)
				}
			}
		}
	}
	if want := []graph.Op{graph.OpAdd, graph.OpConvert, graph.OpMul, graph.OpRound, graph.OpAdd, graph.OpConvert}; !slices.Equal(epilogue, want) {
		t.Errorf("the epilogue is %v, want %v, in\n%v", epilogue, want, p)
	}
}

// Dynamic quantisation takes the range of all of attention's results, which no band has.
func TestAttentionKeepsItsThreadsBeforeARange(t *testing.T) {
	g := graph.New()
	heads := func() *graph.Node { return input(g, 2, 12, 128, 32) }
	y := nn.Attention{Mask: g.Parameter("mask", layouts.NewShape(layouts.Bool, 128, 128))}.Apply(heads(), heads(), heads())
	y = graph.Transpose(y, 0, 2, 1, 3)
	p := planOf(t, graph.Sub(y, graph.Reduce(graph.OpMin, y, 0, 1, 2, 3)))
	for _, group := range p.Groups() {
		if plan.HasProduct(group.Loops) && group.Tasks() < 2 {
			t.Errorf("attention has one task:\n%v", p)
		}
	}
}
