package backend_test

import (
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/layouts"
)

// wantAsUnfused compares some outputs with those of a kernel for each node, and returns the bytes of their arena.
func wantAsUnfused(t *testing.T, outputs ...*graph.Node) int {
	t.Helper()
	var inputs []*backend.Buffer
	for i, p := range outputs[0].Graph().Parameters() {
		inputs = append(inputs, must(backend.Wrap(normal(uint64(i), p.Shape.Size()), p.Shape.Dims...)))
	}
	wanted := must(must(compileWith("fusion=off", outputs...)).Run(inputs...))
	var exe *backend.Executable
	for _, options := range []string{"isa=avx2,schedules=random:3", "threads=2"} {
		exe = must(compileWith(options, outputs...))
		for i, got := range must(exe.Run(inputs...)) {
			wantErrorWithin(t, got, must(backend.Data[float32](wanted[i])), 0, 1e-5)
		}
	}
	return exe.Stats().ArenaBytes
}

func TestAttentionsGradientKeepsNoScores(t *testing.T) {
	const batch, heads, length, size = 4, 4, 260, 4
	for _, a := range []nn.Attention{{}, {Causal: true}} {
		g := graph.New()
		operand := func() *graph.Node { return g.Parameter("x", f32(batch, heads, length, size)) }
		query, key, value := operand(), operand(), operand()
		y := a.Apply(query, key, value)
		dQuery, dKey, dValue := a.Gradient(query, key, value, graph.Mul(y, y))
		if arena, scores := wantAsUnfused(t, dQuery, dKey, dValue), 4*batch*heads*length*length; arena > scores/4 {
			t.Errorf("causal=%v: the arena takes %d bytes, and the scores %d", a.Causal, arena, scores)
		}
	}
}

func TestAttentionsGradientInBands(t *testing.T) {
	for _, c := range []struct{ heads, keyHeads, queries, keys, size int }{{1, 1, 800, 800, 5}, {3, 3, 391, 203, 20}, {4, 2, 170, 450, 70}} {
		for _, masked := range []bool{false, true} {
			g, a := graph.New(), nn.Attention{Causal: masked}
			if masked { // a window, so that bands skip keys at both ends
				at := layouts.NewShape(layouts.Int32, c.queries, c.keys)
				back := graph.Sub(g.Iota(at, 0), g.Iota(at, 1))
				a.Mask = graph.Apply(graph.OpLess, back, graph.ScalarLike(back, 100))
			}
			query := g.Parameter("q", f32(1, c.heads, c.queries, c.size))
			key, value := g.Parameter("k", f32(1, c.keyHeads, c.keys, c.size)), g.Parameter("v", f32(1, c.keyHeads, c.keys, c.size))
			dQuery, dKey, dValue := a.Gradient(query, key, value, a.Apply(query, key, value))
			wantAsUnfused(t, dQuery, graph.Transpose(dKey, 0, 2, 1, 3), graph.Apply(graph.OpTanh, dValue))
		}
	}
}

func TestSharedWeightsGetOneGradient(t *testing.T) {
	const steps, batch, width = 20, 4, 100
	g := graph.New()
	sum := g.Parameter("w", f32(width, width))
	for range steps {
		sum = graph.Add(sum, graph.Dot(g.Parameter("x", f32(batch, width)), []int{0}, nil, g.Parameter("dy", f32(batch, width)), []int{0}, nil))
	}
	if arena := wantAsUnfused(t, sum); arena > 3*4*steps*batch*width {
		t.Errorf("the arena takes %d bytes, for a result of %d", arena, sum.Shape.Bytes())
	}
}

func TestIndependentBranchesTakeTurnsWithTheArena(t *testing.T) {
	const branches, side = 8, 2048
	g := graph.New()
	var totals []*graph.Node
	for range branches {
		large := graph.Barrier(graph.Mul(g.Parameter("x", f32(side, 1)), g.Parameter("y", f32(1, side))))
		totals = append(totals, graph.Reduce(graph.OpMax, large, 1))
	}
	if arena, one := compile(totals...).Stats().ArenaBytes, 4*side*side; arena > 5*one {
		t.Errorf("the arena takes %d bytes, and one branch's value %d", arena, one)
	}
}

// The weights' last reader comes after their update in the graph.
func TestAnUpdateWaitsToWriteOverItsWeights(t *testing.T) {
	const size = 200
	g := graph.New()
	x, w, u := g.Parameter("x", f32(size, size)), g.Parameter("w", f32(size, size)), g.Parameter("u", f32(size, size))
	next := graph.Sub(w, graph.MatMul(x, x))
	exe := compile(next, graph.MatMul(graph.MatMul(u, u), w), graph.Add(u, graph.Transpose(w, 1, 0)))
	inputs := []*backend.Buffer{filled(1, size, size), filled(2, size, size), filled(0.5, size, size)}
	place := &inputs[1].Bytes()[0]
	outputs := must(exe.RunDonating(inputs, []bool{false, true, true}))
	wantAll(t, outputs[0], 2-size)
	wantAll(t, outputs[1], size*size/2)
	wantAll(t, outputs[2], 2.5)
	if &outputs[0].Bytes()[0] != place {
		t.Error("the weights have moved")
	}
}

// Touching the whole of a tensor at each of the iterations would take hours.
func TestAnIterationCostsOnlyWhatItReads(t *testing.T) {
	const rows = 1 << 20
	take := func(x, row *graph.Node) *graph.Node { return graph.TakeRows(x, graph.Reshape(row, 1)) }
	for name, read := range map[string]func(old, fixed, row *graph.Node) *graph.Node{
		"the old state":        func(old, _, row *graph.Node) *graph.Node { return take(old, plus(plus(row, 1), -1)) },
		"a static slice of it": func(old, _, _ *graph.Node) *graph.Node { return graph.SliceAxis(old, 0, 0, 1) },
		"invariant arithmetic": func(_, fixed, row *graph.Node) *graph.Node { return take(graph.Mul(fixed, fixed), row) },
	} {
		t.Run(name, func(t *testing.T) {
			g := graph.New()
			n, x, sum := g.Parameter("n", layouts.NewShape(layouts.Int32)), g.Parameter("x", f32(rows, 4)), g.Parameter("sum", f32(1, 4))
			state := repeat(n, nodes{x, sum, x}, func(row *graph.Node, s nodes) nodes {
				next := setRow(s[0], row, graph.ScalarLike(s[0], 3))
				return nodes{next, graph.Add(s[1], graph.Add(take(next, row), read(s[0], s[2], row))), s[2]}
			})
			outputs := must(compile(state[:2]...).Run(counter(rows), filled(1, rows, 4), filled(0, 1, 4)))
			wantAll(t, outputs[0], 3)
			wantAll(t, outputs[1], 4*rows)
		})
	}
}
