package graphcompiler_test

import (
	"slices"
	"testing"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/internal/graphcompiler/fuse"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/layouts"
)

func products(g *plan.Group) []*plan.Loop {
	return slices.DeleteFunc(slices.Clone(g.Loops), func(l *plan.Loop) bool { return l.Dot == nil })
}

func TestAttentionStoresNoScores(t *testing.T) {
	for _, length := range []int{100, 384, 1000, 16384, 40000} {
		for name, attend := range map[string]func(q, k, v *graph.Node) *graph.Node{
			"fused":  nn.Attention{}.Apply,
			"causal": nn.Attention{Causal: true}.Apply,
			"primitive": func(q, k, v *graph.Node) *graph.Node {
				heads := []int{0, 1}
				scores := graph.Dot(q, []int{3}, heads, k, []int{3}, heads)
				shares := nn.Softmax(graph.Add(scores, graph.Apply(graph.OpNeg, input(q.Graph(), length))), 3)
				return graph.Dot(shares, []int{3}, heads, graph.MatMul(v, input(q.Graph(), 64, 64)), []int{2}, heads)
			},
		} {
			g := graph.New()
			q := input(g, 1, 4, length, 64)
			if p := planOf(t, attend(q, input(g, 1, 4, length, 64), input(g, 1, 4, length, 64))); p.Arena > q.Shape.Bytes()*5/4 {
				t.Errorf("%s attention over %d positions:\n%v", name, length, p)
			}
		}
	}
}

func TestEveryLoopOverTheKeysSkipsTheMaskedOnes(t *testing.T) {
	const keys = 4096
	for _, size := range [][3]int{{8, 8, 1}, {9, 3, 1}, {8, 1, 1}, {8, 2, 5}, {4, 4, 100}, {8, 2, 100}} {
		g := graph.New()
		heads, keyHeads, queries := size[0], size[1], size[2]
		cache := func() *graph.Node { return graph.Transpose(input(g, 1, keys, keyHeads, 64), 0, 2, 1, 3) }
		mask := g.Parameter("mask", layouts.NewShape(layouts.Bool, queries, keys))
		lengths := g.Parameter("lengths", layouts.NewShape(layouts.Int32, 1))
		for _, a := range []nn.Attention{{Mask: mask}, {KeyLengths: lengths}} {
			p := planOf(t, a.Apply(input(g, 1, heads, queries, 64), cache(), cache()))
			last := p.Groups()[len(p.Groups())-1]
			if p.Arena >= heads*queries*keys*2 || slices.ContainsFunc(last.Loops, func(l *plan.Loop) bool { return slices.Contains(l.Space, keys) && l.Skip.Unit == 0 }) {
				t.Errorf("%v:\n%v", size, p)
			}
		}
	}
}

func TestAStackOfSmallLayersIsOneGroup(t *testing.T) {
	g := graph.New()
	x := nn.LayerNorm(input(g, 4000, 64), 1e-5, 1)
	for _, width := range []int{256, 100, 10} {
		x = nn.Relu(graph.MatMul(x, input(g, x.Shape.Dims[1], width)))
	}
	if p := planOf(t, nn.Softmax(x, 1)); len(p.Groups()) != 1 {
		t.Errorf("got\n%v", p)
	}
}

func TestGateAndUpShareTheirTasks(t *testing.T) {
	g := graph.New()
	x := input(g, 1, 2048)
	gate, up := graph.MatMul(x, graph.Const(g, make([]float32, 2048*512), 2048, 512)), graph.MatMul(x, graph.Const(g, make([]float32, 2048*512), 2048, 512))
	if p := planOf(t, graph.Mul(nn.Gelu(gate), up)); len(p.Groups()) != 1 || len(products(p.Groups()[0])) != 2 || p.Groups()[0].Tasks() < 2 {
		t.Errorf("got\n%v", p)
	}
}

func TestSiblingsReadTheirOperandOnce(t *testing.T) {
	g := graph.New()
	x := input(g, 1000, 1000)
	p := planOf(t, graph.Reduce(graph.OpAdd, x, 1), graph.Reduce(graph.OpMax, x, 1), graph.Apply(graph.OpExp, x))
	if groups := p.Groups(); len(groups) != 1 || len(groups[0].Loops) != 1 || len(groups[0].Loops[0].Reads()) != 1 {
		t.Errorf("got\n%v", p)
	}
}

func TestVerticalFusionLeavesSiblingsApart(t *testing.T) {
	g := graph.New()
	x := input(g, 1000, 1000)
	f := graph.Function{Graph: g, Outputs: []*graph.Node{graph.Reduce(graph.OpAdd, x, 1), graph.Reduce(graph.OpMax, x, 1)}}
	if p := fuse.Plan(f, fuse.Config{Threads: 2, Vertical: true}); len(p.Phases) != 2 {
		t.Errorf("got\n%v", p)
	}
}

func TestAProductWritesItsResultsTransposed(t *testing.T) {
	g, heads := graph.New(), []int{0, 1}
	y := graph.Dot(input(g, 2, 6, 50, 50), []int{3}, heads, input(g, 2, 6, 50, 32), []int{2}, heads)
	if p := planOf(t, graph.Transpose(y, 0, 2, 1, 3)); len(p.Groups()) != 1 || len(p.Groups()[0].Loops) != 1 {
		t.Errorf("got\n%v", p)
	}
}

func TestNormsJoinTheProductsOnBothSides(t *testing.T) {
	for name, norm := range map[string]func(*graph.Node) *graph.Node{
		"layer":   func(x *graph.Node) *graph.Node { return nn.LayerNorm(x, 1e-5, 1) },
		"rms":     func(x *graph.Node) *graph.Node { return nn.RMSNorm(x, 1e-5, 1) },
		"softmax": func(x *graph.Node) *graph.Node { return nn.Softmax(x, 1) },
		"group": func(x *graph.Node) *graph.Node {
			return graph.Reshape(nn.LayerNorm(graph.Reshape(x, 2000, 8, 32), 1e-5, 2), 2000, 256)
		},
	} {
		g := graph.New()
		if p := planOf(t, graph.MatMul(norm(graph.MatMul(input(g, 2000, 64), input(g, 64, 256))), input(g, 256, 64))); len(p.Groups()) != 1 {
			t.Errorf("%s:\n%v", name, p)
		}
	}
}

func TestAChainOfMatricesAndVectorsHasFewKindsOfKernel(t *testing.T) {
	kinds := map[[32]byte]bool{}
	for steps := 3; steps < 20; steps++ {
		g := graph.New()
		h := input(g, 64, 1)
		for range steps {
			h = graph.Apply(graph.OpTanh, graph.MatMul(input(g, 64, 64), h))
		}
		for _, group := range planOf(t, h).Groups() {
			likeness, _ := group.Likeness()
			kinds[likeness] = true
		}
	}
	if len(kinds) > 3 {
		t.Errorf("there are %d", len(kinds))
	}
	if p := planOf(t, nn.Softmax(input(graph.New(), 1, 4096), 1)); len(p.Groups()) != 1 {
		t.Errorf("a softmax, whose loops pass whole rows on, is\n%v", p)
	}
}
