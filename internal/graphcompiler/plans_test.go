// These tests take graphs as far as verified plans, and look at the decisions.
// The conformance suite checks the results.
package graphcompiler_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/graphcompiler/quant"
	"github.com/kiln/kiln/internal/graphcompiler/fuse"
	"github.com/kiln/kiln/internal/graphcompiler/lower"
	"github.com/kiln/kiln/internal/graphcompiler/memplan"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/graphcompiler/rewrite"
	"github.com/kiln/kiln/internal/graphcompiler/schedule"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/microkernels/x86"
	"github.com/kiln/kiln/internal/microkernels/x86/asm"
	"github.com/kiln/kiln/layouts"
)

func input(g *graph.Graph, dims ...int) *graph.Node {
	return g.Parameter("p", layouts.NewShape(layouts.Float32, dims...))
}

func planFor(t *testing.T, d target.Description, threads int, outputs ...*graph.Node) *plan.Plan {
	t.Helper()
	program, err := rewrite.Run(graph.Function{Graph: outputs[0].Graph(), Outputs: outputs}, d, nil)
	if err != nil {
		t.Fatal(err)
	}
	p := fuse.Plan(program, fuse.Config{Threads: threads, Cache: d.L2})
	for _, pass := range []func(){
		func() {},
		func() {
			schedule.Propose(p, d, threads)
		},
		func() { memplan.Assign(p) },
	} {
		pass()
		if err := p.Verify(); err != nil {
			t.Fatal(err)
		}
	}
	return p
}

func planOf(t *testing.T, outputs ...*graph.Node) *plan.Plan {
	t.Helper()
	return planFor(t, x86.AVX512.Description(), 2, outputs...)
}

func TestRowwiseChainIsOneGroupWithNoArena(t *testing.T) {
	g := graph.New()
	a, b := input(g, 8, 512, 1000), input(g, 512, 1000)
	p := planOf(t, nn.Softmax(nn.LayerNorm(graph.Mul(graph.Apply(graph.OpTanh, a), b), 1e-5, 2), 2))
	if len(p.Groups()) != 1 || p.Arena != 0 {
		t.Errorf("got\n%v", p)
	}
}

func TestBiasActivationAndResidualJoinTheProduct(t *testing.T) {
	g := graph.New()
	x := input(g, 4, 50, 96)
	p := planOf(t, graph.Add(nn.Gelu(graph.Add(graph.MatMul(x, input(g, 96, 96)), input(g, 96))), x))
	if groups := p.Groups(); len(groups) != 1 || len(groups[0].Loops[0].Stores) != 1 {
		t.Errorf("got\n%v", p)
	}
}

func TestViewsCostNoCopy(t *testing.T) {
	g := graph.New()
	heads := func() *graph.Node {
		return graph.Transpose(graph.Reshape(input(g, 2, 64, 96), 2, 64, 3, 32), 0, 2, 1, 3)
	}
	p := planOf(t, graph.Dot(heads(), []int{3}, []int{0, 1}, heads(), []int{3}, []int{0, 1}))
	if len(p.Groups()) != 1 {
		t.Errorf("got\n%v", p)
	}
}

func TestALongSumOfProductsIsNotStored(t *testing.T) {
	const prime = 20011
	g := graph.New()
	p := planOf(t, graph.MatMul(input(g, 4, prime), graph.Transpose(input(g, 1000, prime), 1, 0)))
	if p.Arena > 4*4*1000*4 {
		t.Errorf("got\n%v", p)
	}
}

func TestIndependentGroupsShareAPhase(t *testing.T) {
	g := graph.New()
	x := input(g, 64, 64)
	if p := planOf(t, graph.MatMul(x, input(g, 64, 64)), graph.MatMul(x, input(g, 64, 32))); len(p.Phases) != 1 {
		t.Errorf("got\n%v", p)
	}
}

func TestTheArenaIsReused(t *testing.T) {
	g := graph.New()
	x, w := input(g, 64, 1024), input(g, 1024, 1024)
	for range 20 {
		x = nn.Relu(graph.MatMul(x, w))
	}
	if p := planOf(t, x); p.Arena != 2*x.Shape.Bytes() {
		t.Errorf("twenty layers take %d bytes", p.Arena)
	}
}

// A view that one reader folds may have to be copied for a later one.
func TestALateCopyIsNotReadByEarlierGroups(t *testing.T) {
	g := graph.New()
	turned := graph.Transpose(input(g, 400, 600), 1, 0)
	first := graph.Apply(graph.OpExp, turned)
	uneven := graph.Transpose(graph.Reshape(turned, 400, 600), 1, 0)
	p := planOf(t, first, graph.Apply(graph.OpNeg, uneven), graph.Apply(graph.OpTanh, first))
	if len(p.Phases) != 2 {
		t.Errorf("got\n%v", p)
	}
}

func TestProductsHaveShortTasksForEveryThread(t *testing.T) {
	for _, size := range [][3]int{{1, 4096, 4096}, {128, 2048, 5632}, {4096, 4096, 4096}, {100_000, 64, 64}, {500, 30_000, 500}} {
		for _, threads := range []int{2, 16} {
			g := graph.New()
			y := graph.MatMul(input(g, size[0], size[1]), input(g, size[1], size[2]))
			group := planFor(t, x86.AVX2.Description(), threads, y).Groups()[0]
			if group.Tasks() < threads || group.Schedule.Cycles > 3_000_000 {
				t.Errorf("%v on %d threads has %d tasks of %d cycles", size, threads, group.Tasks(), group.Schedule.Cycles)
			}
		}
	}
}

// Whatever the epilogue, the loop that multiplies stores nothing, and loads only its operands.
func TestDepthLoopsNeverSpill(t *testing.T) {
	for _, isa := range []x86.Target{x86.AVX2, x86.AVX512} {
		for _, rows := range []int{1, 2, 3, 5, 61} {
			for _, activation := range []func(*graph.Node) *graph.Node{nn.Relu, nn.HardSwish, nn.Gelu} {
				g, d := graph.New(), isa.Description()
				w := graph.Const(g, make([]float32, 3001*203), 3001, 203)
				y := activation(graph.Add(graph.MatMul(input(g, rows, 3001), w), input(g, 203)))
				fn, _ := lower.Group(planFor(t, d, 2, y).Groups()[0], d.Lanes(4))
				program, err := isa.Generate(fn)
				if err != nil {
					t.Fatal(err)
				}
				loops := depthLoops(program.Insts)
				if len(loops) == 0 {
					t.Fatalf("no depth loop in\n%s", asm.Listing(program.Insts))
				}
				for _, loop := range loops {
					if slices.ContainsFunc(loop, spills) {
						t.Fatalf("%s, %d rows:\n%s", d.Name, rows, asm.Listing(loop))
					}
				}
			}
		}
	}
}

func spills(in asm.Inst) bool {
	return in.Op.Name == "vmovaps" || in.Op.Name == "vmovups" && strings.Contains(in.String(), "[rsi")
}

// depthLoops returns the innermost loops that broadcast from memory.
func depthLoops(code []asm.Inst) (loops [][]asm.Inst) {
	start := 0
	for i, in := range code {
		if in.Op.Name == "label" {
			start = i
		}
		if in.Op.Name == "jl" && in.Args[0] == code[start].Args[0] &&
			slices.ContainsFunc(code[start:i], func(in asm.Inst) bool { return in.Op.Name == "vbroadcastss" }) {
			loops = append(loops, code[start:i])
		}
	}
	return loops
}

func TestTheVerifierCatchesFaults(t *testing.T) {
	for want, spoil := range map[string]func(*plan.Plan){
		"leaves its":         func(p *plan.Plan) { p.Phases[0][0].Loops[0].Stores[0].To.Offset++ },
		"before it is compl": func(p *plan.Plan) { slices.Reverse(p.Phases) },
		"do not divide":      func(p *plan.Plan) { p.Phases[0][0].Schedule.Chunks[1] = 7 },
	} {
		g := graph.New()
		x := input(g, 128, 128)
		p := planOf(t, graph.MatMul(x, graph.MatMul(x, x)))
		spoil(p)
		if err := p.Verify(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestConvolutionReadsItsWindowsInPlaceAndTakesAnEpilogue(t *testing.T) {
	for copies, order := range [][]int{{0, 3, 1, 2}, {0, 1, 2, 3}} { // of the image, to put its channels last
		g, dims := graph.New(), []int{4, 66, 66, 66}
		dims[order[1]] = 32
		c := nn.Convolution{Input: order, Kernel: []int{3, 2, 0, 1}, Output: order, Windows: make([]nn.Window, 2)}
		if p := planOf(t, nn.Relu(nn.Convolve(input(g, dims...), input(g, 3, 3, 32, 48), c))); len(p.Groups()) != 1+copies || p.Arena != copies*4*layouts.Product(dims) {
			t.Errorf("got\n%v", p)
		}
	}
}

func TestQuantisedWeightsAreDecodedInTheProduct(t *testing.T) {
	for _, rows := range []int{1, 4, 100} {
		g := graph.New()
		w := quant.Matrix{Codes: g.Parameter("w", layouts.NewShape(layouts.Uint8, 512, 16*18)), Format: layouts.GGML("Q4_0")}
		if p := planOf(t, quant.Dot(input(g, rows, 512), w, 1)); p.Arena > 512*16*4 {
			t.Errorf("more than the scales are stored:\n%v", p)
		}
	}
}

func TestPaddingStaysInTheBandOfADepthwiseConvolution(t *testing.T) {
	g, order, same := graph.New(), []int{0, 1, 2, 3}, nn.Window{Before: 1, After: 1}
	c := nn.Convolution{Input: order, Kernel: order, Output: order, Windows: []nn.Window{same, same}, ChannelGroups: 96}
	if p := planOf(t, nn.Convolve(input(g, 8, 96, 14, 14), input(g, 96, 1, 3, 3), c)); len(p.Groups()) != 1 || p.Arena != 0 {
		t.Errorf("got\n%v", p)
	}
}

func TestABlockThatCutsATileIsRefused(t *testing.T) {
	g := graph.New()
	p := planOf(t, graph.MatMul(input(g, 100, 300), input(g, 300, 500)))
	tiles := p.Groups()[0].Schedule.Tiles[0]
	p.Groups()[0].Schedule.Tiles[0].Matmul.Block = []int{tiles.Matmul.Block[0], tiles.Sizes[1] - 16}
	if err := p.Verify(); err == nil || !strings.Contains(err.Error(), "do not suit tiles") {
		t.Errorf("got %v", err)
	}
}
