package backend

import (
	"runtime"
	"testing"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/internal/microkernels/jit"
	"github.com/kiln/kiln/layouts"
)

// sketch makes graphs that are only compiled.
type sketch struct{ *graph.Graph }

func (s sketch) input(dims ...int) *graph.Node {
	return s.Parameter("x", layouts.NewShape(layouts.Float32, dims...))
}

func (s sketch) indices(count int) *graph.Node {
	return s.Parameter("i", layouts.NewShape(layouts.Int32, count))
}

func (s sketch) dense(x *graph.Node, width int) *graph.Node {
	return nn.Relu(graph.MatMul(x, s.FrozenParameter("w", layouts.NewShape(layouts.Float32, x.Shape.Dims[1], width))))
}

func (s sketch) attention(heads, queries, keys int) *graph.Node {
	return nn.Attention{}.Apply(s.input(1, heads, queries, 64), s.input(1, heads, keys, 64), s.input(1, heads, keys, 64))
}

var largeGraphs = map[string]func(sketch) *graph.Node{
	"square product": func(s sketch) *graph.Node { return graph.MatMul(s.input(4096, 4096), s.input(4096, 4096)) },
	"layers":         func(s sketch) *graph.Node { return s.dense(s.dense(s.input(2048, 1024), 1024), 1024) },
	"decoding":       func(s sketch) *graph.Node { return s.dense(s.dense(s.input(1, 4096), 14336), 4096) },
	"deep product":   func(s sketch) *graph.Node { return graph.MatMul(s.input(32, 1<<20), s.input(1<<20, 32)) },
	"attention":      func(s sketch) *graph.Node { return s.attention(12, 2048, 2048) },
	"softmax":        func(s sketch) *graph.Node { return nn.Softmax(s.input(8192, 1024), 1) },
	"elementwise":    func(s sketch) *graph.Node { return nn.Gelu(s.input(1 << 24)) },
	"sum":            func(s sketch) *graph.Node { return graph.Reduce(graph.OpAdd, s.input(1<<26), 0) },
	"column sums":    func(s sketch) *graph.Node { return graph.Reduce(graph.OpAdd, s.input(1<<18, 64), 0) },
	"transpose":      func(s sketch) *graph.Node { return graph.Transpose(s.input(4096, 4096), 1, 0) },
	"segments": func(s sketch) *graph.Node {
		return graph.ReduceSegments(graph.OpAdd, graph.TakeRows(s.input(1<<17, 64), s.indices(1<<21)), s.indices(1<<17))
	},
}

func sketched(t *testing.T, build func(sketch) *graph.Node, threads int) *program {
	g := graph.New()
	e, err := Compile(g, []*graph.Node{build(sketch{g})}, Options{Threads: threads})
	if err != nil {
		t.Fatal(err)
	}
	return e.program
}

// balance returns the share of the threads' time that a program would use, by the cost model.
func (p *program) balance(threads int) float64 {
	work, span := 0, 0
	for _, ph := range p.phases {
		total, longest := 0, 0
		for _, s := range ph.steps {
			total, longest = total+s.tasks*s.cycles, max(longest, min(s.grain, s.tasks)*s.cycles)
		}
		work, span = work+total, span+max(longest, (ph.units+ph.seats-1)/ph.seats*total/ph.units)
	}
	return float64(work) / float64(span*threads)
}

func TestLargeGraphsShareOutAmongManyThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(192))
	for name, build := range largeGraphs {
		for _, threads := range []int{4, 7, 16, 64, 192} {
			p := sketched(t, build, threads)
			balance, least := p.balance(threads), 0.85
			if threads > 16 {
				least = 0.5
			}
			if name == "decoding" { // a thread takes whole tiles of a row, of up to 128 columns
				least = min(least, 4096/128/float64(threads))
			}
			t.Logf("%-15s %3d threads: %.2f", name, threads, balance)
			if p.seats > threads || balance < least {
				t.Errorf("%s takes %d of %d threads, and keeps them %.0f%% busy", name, p.seats, threads, 100*balance)
			}
		}
	}
}

func TestAttentionsGradientTakesLinearMemory(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	const length, size = 16384, 16
	for _, heads := range []int{1, 3, 4} {
		for _, dtype := range []layouts.DType{layouts.Float32, layouts.BFloat16} {
			p := sketched(t, func(s sketch) *graph.Node {
				operand := func() *graph.Node { return graph.Convert(s.input(1, heads, length, size), dtype) }
				a, query, key, value := nn.Attention{Causal: heads > 1}, operand(), operand(), operand()
				dQuery, dKey, dValue := a.Gradient(query, key, value, a.Apply(query, key, value))
				return graph.Concat(0, dQuery, dKey, dValue)
			}, 4)
			if scores := 4 * length * length; p.memory() > scores/4 || p.balance(4) < 0.85 {
				t.Errorf("%d heads of %v take %d bytes beside a head's %d of scores, and keep the threads %.0f%% busy", heads, dtype, p.memory(), scores, 100*p.balance(4))
			}
		}
	}
}

// A host may use the values' gradient before it has made the others.
func TestAttentionsGradientIsLinearInAnyOrder(t *testing.T) {
	const heads, length, size = 2, 8192, 32
	p := sketched(t, func(s sketch) *graph.Node {
		product := func(x *graph.Node, xDepth int, y *graph.Node, yDepth int) *graph.Node {
			return graph.Dot(x, []int{xDepth}, []int{0}, y, []int{yDepth}, []int{0})
		}
		query, key, value := s.input(heads, length, size), s.input(heads, length, size), s.input(heads, length, size)
		shares := nn.Softmax(product(query, 2, key, 2), 2)
		dy := nn.Gelu(product(shares, 2, value, 1))
		dShares := product(dy, 2, value, 2)
		dWeights := product(product(shares, 1, dy, 1), 1, value, 1)
		dScores := nn.SoftmaxGradient(shares, dShares, 2)
		return graph.Concat(1, dWeights, product(dScores, 2, key, 1), product(dScores, 1, query, 1))
	}, 2)
	if scores := 4 * length * length; p.memory() > scores/4 {
		t.Errorf("a run takes %d bytes, and a head's scores %d", p.memory(), scores)
	}
}

func TestTinyGraphsStayOnTheCaller(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(192))
	if p := sketched(t, func(s sketch) *graph.Node { return s.dense(s.dense(s.input(1, 32), 32), 10) }, 192); p.seats != 1 {
		t.Errorf("it takes %d threads", p.seats)
	}
}

func TestNoLongCallHoldsUpTheCollector(t *testing.T) {
	if jit.Check() != nil {
		t.Skip("portable kernels can be preempted")
	}
	for name, build := range map[string]func(sketch) *graph.Node{
		"long rows":   func(s sketch) *graph.Node { return s.attention(1, 64, 1<<19) },
		"deep layers": func(s sketch) *graph.Node { return s.dense(s.dense(s.input(4096, 1<<15), 512), 512) },
		"one segment": largeGraphs["segments"],
	} {
		for _, ph := range sketched(t, build, 2).phases {
			for _, s := range ph.steps {
				longest := min(s.stretch, s.tasks) * s.cycles
				if s.segments != nil {
					longest = s.tasks * s.cycles
				}
				if longest > longCycles && s.detached == nil {
					t.Errorf("%s has a call of %d cycles", name, longest)
				}
			}
		}
	}
}

func TestOnlyAHubDetachesSegments(t *testing.T) {
	const vertices, edges = 1 << 17, 1 << 21
	p := sketched(t, largeGraphs["segments"], 2)
	offsets := make([]int32, vertices)
	f := newFrame(p, 0, 0, nil)
	f.inputs = [][]byte{nil, nil, layouts.Bytes(offsets)}
	for _, hub := range []int{-1, 1, 77_777, vertices - 1} {
		for i := 1; i < vertices; i++ {
			if offsets[i] = offsets[i-1] + 8; i == hub {
				offsets[i] += edges / 2
			}
		}
		if got := f.hasHub(&p.phases[0]); got != (hub > 0) {
			t.Errorf("with a hub at %d, hasHub is %v", hub, got)
		}
	}
}
