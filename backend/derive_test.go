package backend_test

import (
	"runtime"
	"sync"
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

func TestJoinedFrozenWeightsAreKeptUntilOneChanges(t *testing.T) {
	const depth, columns = 128, 64
	g := graph.New()
	x, a, b := g.Parameter("x", f32(1, depth)), g.FrozenParameter("a", f32(depth, columns)), g.FrozenParameter("b", f32(columns, depth))
	exe := compile(graph.Reduce(graph.OpAdd, graph.MatMul(x, graph.Concat(1, a, graph.Transpose(b, 1, 0))), 1))
	first, second := filled(1, depth, columns), filled(2, columns, depth)
	wantSum := func(a, b *backend.Buffer, sum float32) {
		t.Helper()
		wantAll(t, must(exe.Run(filled(1, 1, depth), a, b))[0], sum*depth*columns)
	}
	wantSum(first, second, 3)
	wantSum(first, filled(5, columns, depth), 6)
	clear(second.Bytes()) // breaking the promise shows that the copy is in use
	wantSum(first, second, 3)
	update := compile(plus(graph.New().Parameter("w", f32(columns, depth)), 7))
	if err := update.RunUpdating([]*backend.Buffer{second}, []*backend.Buffer{second}); err != nil {
		t.Fatal(err)
	}
	wantSum(first, second, 8)
}

func TestResultsOfFrozenParametersAreNotKept(t *testing.T) {
	const size = 64
	g := graph.New()
	w := g.FrozenParameter("w", f32(size, size))
	exe, buffer := compile(plus(w, 1), graph.MatMul(g.Parameter("x", f32(1, size)), plus(w, 2))), filled(1, size, size)
	must(exe.Run(buffer, filled(1, 1, size)))
	clear(buffer.Bytes())
	got := must(exe.Run(buffer, filled(1, 1, size)))
	wantAll(t, got[0], 1)
	wantAll(t, got[1], 2*size)
}

func TestExecutablesHoldOnlyCompressedWeights(t *testing.T) {
	const size = 512
	for options, bits := range map[string]float64{"weights=bf16": 16, "weights=int8": 8, "math=int8": 8, "weights=int4": 4.5, "weights=int4,math=int8": 4.5} {
		w := graph.Const(graph.New(), normal(1, size*size), size, size).Literal
		var executables []*backend.Executable
		for _, rows := range []int{1, 5, 100} {
			g := graph.New()
			state := nodes{g.Parameter("x", f32(rows, size)), g.Constant(w)}
			if state[0] = graph.MatMul(state[0], state[1]); rows == 5 {
				state = repeat(g.Scalar(layouts.Int32, 2), state, func(_ *graph.Node, s nodes) nodes { return nodes{graph.MatMul(s[0], s[1]), s[1]} })
			}
			executables = append(executables, must(compileWith(options, state[0])))
		}
		if held, want := float64(backend.ConstantBytes(executables...)), bits/8*size*size; held < want || held > 1.15*want {
			t.Errorf("%s: the executables hold %v bytes, for weights of %v", options, held, want)
		}
		runtime.KeepAlive(w)
	}
}

func TestFirstRunsMayRaceToCompress(t *testing.T) {
	const size = 64
	g := graph.New()
	x, a, b := g.Parameter("x", f32(1, size)), g.FrozenParameter("a", f32(size, size)), g.FrozenParameter("b", f32(size, size))
	exe := must(compileWith("weights=bf16", graph.MatMul(x, graph.Concat(1, a, b)), graph.MatMul(x, graph.Concat(1, b, a))))
	first, second := filled(2, size, size), filled(2, size, size)
	var runs sync.WaitGroup
	for range 8 {
		runs.Go(func() {
			for _, got := range must(exe.Run(filled(1, 1, size), first, second)) {
				wantAll(t, got, 2*size)
			}
		})
	}
	runs.Wait()
}
