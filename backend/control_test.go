package backend_test

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

type nodes = []*graph.Node

func compile(outputs ...*graph.Node) *backend.Executable {
	return must(backend.Compile(outputs[0].Graph(), outputs, backend.Options{}))
}

func counter(n int32) *backend.Buffer { return must(backend.Wrap([]int32{n})) }

func plus(x *graph.Node, c float64) *graph.Node { return graph.Add(x, graph.ScalarLike(x, c)) }

// repeat applies step to a state so many times, and tells it how many are left afterwards.
func repeat(times *graph.Node, state nodes, step func(left *graph.Node, state nodes) nodes) nodes {
	args := append(nodes{times}, state...)
	return graph.While(
		graph.NewFunction(args, func(p nodes) nodes { return nodes{graph.Apply(graph.OpLess, graph.ScalarLike(p[0], 0), p[0])} }),
		graph.NewFunction(args, func(p nodes) nodes { return append(nodes{plus(p[0], -1)}, step(plus(p[0], -1), p[1:])...) }),
		args...)[1:]
}

func setRow(x, row, value *graph.Node) *graph.Node {
	return graph.Scatter(graph.OpCopy, x, graph.Reshape(row, 1), graph.Broadcast(value, 1, x.Shape.Dims[1]), graph.Rows(x.Shape.Dims...))
}

func TestWhileAllocatesNothingForAnIteration(t *testing.T) {
	g := graph.New()
	n, one := g.Parameter("n", layouts.NewShape(layouts.Int32)), g.Parameter("one", f32(100))
	fibonacci := repeat(n, nodes{one, one}, func(_ *graph.Node, s nodes) nodes {
		sum := graph.If(graph.Apply(graph.OpLess, graph.Reduce(graph.OpMax, s[0], 0), graph.ScalarLike(s[0], 1e6)),
			graph.NewFunction(s, func(p nodes) nodes { return nodes{graph.Add(p[0], p[1])} }),
			graph.NewFunction(s, func(p nodes) nodes { return p[1:] }), s...)
		return nodes{s[1], sum[0]}
	})
	exe, outputs := compile(fibonacci[0]), []*backend.Buffer{filled(0, 100)}
	for times, want := range map[int32]float32{0: 1, 1: 1, 2: 2, 9: 55, 10: 89, 1000: 2178309} {
		inputs := []*backend.Buffer{counter(times), filled(1, 100)}
		if n := testing.AllocsPerRun(10, func() { _ = exe.RunInto(outputs, inputs) }); n != 0 && !raceDetector {
			t.Errorf("%d iterations allocate %v times", times, n)
		}
		wantAll(t, outputs[0], want)
	}
}

func TestWhileUpdatesItsStateInPlace(t *testing.T) {
	const rows = 1 << 20 // copying the state at each of them would take hours
	g := graph.New()
	n, x := g.Parameter("n", layouts.NewShape(layouts.Int32)), g.Parameter("x", f32(rows, 4))
	exe := compile(repeat(n, nodes{x}, func(row *graph.Node, s nodes) nodes {
		return nodes{setRow(s[0], row, plus(graph.TakeRows(s[0], graph.Reshape(row, 1)), 2))}
	})...)
	input := filled(1, rows, 4)
	wantAll(t, must(exe.Run(counter(rows), input))[0], 3)
	wantAll(t, input, 1)
}

func TestDonatedInputsAreUpdatedInPlace(t *testing.T) {
	g := graph.New()
	row, cache, w := g.Parameter("row", layouts.NewShape(layouts.Int32)), g.Parameter("cache", f32(3, 2)), g.Parameter("w", f32(3, 2))
	before := graph.Reduce(graph.OpAdd, cache, 0, 1)
	exe := compile(before, setRow(setRow(cache, row, before), plus(row, 1), before), plus(w, 1))
	for _, donates := range []bool{true, false} {
		inputs := []*backend.Buffer{counter(1), filled(1, 3, 2), filled(5, 3, 2)}
		memory := []*byte{&inputs[1].Bytes()[0], &inputs[2].Bytes()[0]}
		outputs := must(exe.RunDonating(inputs, []bool{false, donates, donates}))
		wantAll(t, outputs[0], 6)
		if got := must(backend.Data[float32](outputs[1])); !slices.Equal(got, []float32{1, 1, 6, 6, 6, 6}) {
			t.Errorf("the cache is %v", got)
		}
		wantAll(t, outputs[2], 6)
		for i, address := range memory {
			if (&outputs[1+i].Bytes()[0] == address) != donates {
				t.Errorf("donated: %v; and yet in place, for input %d: %v", donates, 1+i, !donates)
			}
		}
		if _, err := backend.Data[float32](inputs[1]); donates {
			wantError(t, err, "released")
		} else {
			wantAll(t, inputs[1], 1)
			wantAll(t, inputs[2], 5)
		}
	}
}

// The weights are large enough for the update to be prefetched.
func TestAnOptimiserKeepsEachOfItsArraysInPlace(t *testing.T) {
	const batch, rows, columns = 37, 301, 517
	g := graph.New()
	w, m := g.Parameter("w", f32(rows, columns)), g.Parameter("m", f32(rows, columns))
	gradient := graph.Dot(g.Parameter("x", f32(batch, rows)), []int{0}, nil, g.Parameter("dy", f32(batch, columns)), []int{0}, nil)
	momentum := graph.Add(m, gradient)
	exe := compile(graph.Add(graph.Apply(graph.OpSqrt, momentum), w), momentum)
	inputs := []*backend.Buffer{filled(1, rows, columns), filled(7, rows, columns), filled(2, batch, rows), filled(1, batch, columns)}
	memory := []*byte{&inputs[0].Bytes()[0], &inputs[1].Bytes()[0]}
	outputs := must(exe.RunDonating(inputs, []bool{true, true, false, false}))
	for i, want := range []float32{10, 81} {
		if wantAll(t, outputs[i], want); &outputs[i].Bytes()[0] != memory[i] {
			t.Errorf("output %d is not in its input's place", i)
		}
	}
}

func TestADonatedInputThatSharesMemoryIsLeftAlone(t *testing.T) {
	g := graph.New()
	x, y := g.Parameter("x", f32(1000)), g.Parameter("y", f32(1000))
	shared := slices.Repeat([]float32{1}, 1000)
	kept := must(backend.Wrap(shared, 1000))
	outputs := must(compile(plus(x, 1), graph.Reverse(y, 0)).RunDonating([]*backend.Buffer{must(backend.Wrap(shared, 1000)), kept}, []bool{true, false}))
	wantAll(t, outputs[0], 2)
	wantAll(t, outputs[1], 1)
	wantAll(t, kept, 1)

	twice := filled(1, 1000)
	outputs = must(compile(plus(x, 1), graph.Add(graph.Reverse(y, 0), graph.Reduce(graph.OpMax, plus(x, 1), 0))).RunDonating([]*backend.Buffer{twice, twice}, []bool{true, false}))
	wantAll(t, outputs[1], 3)
}

func TestRoutineRunsEachTaskOnceAndMayFail(t *testing.T) {
	const tasks = 1000
	var calls atomic.Int64
	errNegative := errors.New("negative")
	g := graph.New()
	doubled := g.Invoke(graph.Routine{Name: "double", Results: []layouts.Shape{f32(tasks)}, Tasks: tasks, Cycles: 1000,
		Run: func(results, args [][]byte, task int) error {
			calls.Add(1)
			x := layouts.Elements[float32](args[0])[task]
			if layouts.Elements[float32](results[0])[task] = 2 * x; x < 0 {
				return errNegative
			}
			return nil
		}}, plus(g.Parameter("x", f32(tasks)), 1))
	exe := compile(plus(doubled[0], 1))
	if _, err := exe.Run(filled(-2, tasks)); !errors.Is(err, errNegative) {
		t.Errorf("got error %v", err)
	}
	calls.Store(0)
	wantAll(t, must(exe.Run(filled(1, tasks)))[0], 5)
	if calls.Load() != tasks {
		t.Errorf("%d calls", calls.Load())
	}
}

func TestBranchesAndSwapsUpdateStateInPlace(t *testing.T) {
	const rows = 1 << 20 // copying the state at each of them would take hours
	g := graph.New()
	n, x := g.Parameter("n", layouts.NewShape(layouts.Int32)), g.Parameter("x", f32(rows, 4))
	take := func(x, row *graph.Node) *graph.Node { return graph.TakeRows(x, graph.Reshape(row, 1)) }
	exe := compile(repeat(n, nodes{x}, func(row *graph.Node, s nodes) nodes {
		args := nodes{row, s[0]}
		return graph.If(graph.Apply(graph.OpLess, row, graph.ScalarLike(row, rows/2)),
			graph.NewFunction(args, func(p nodes) nodes {
				near, far := p[0], plus(p[0], rows/2)
				a, b := take(p[1], near), take(p[1], far)
				return nodes{setRow(setRow(p[1], far, plus(a, 2)), near, plus(b, 2))}
			}),
			graph.NewFunction(args, func(p nodes) nodes { return p[1:] }), args...)
	})...)
	input := filled(1, rows, 4)
	wantAll(t, must(exe.Run(counter(rows), input))[0], 3)
	wantAll(t, input, 1)
}

func TestABranchThatCannotUpdateInPlace(t *testing.T) {
	g := graph.New()
	n, x := g.Parameter("n", layouts.NewShape(layouts.Int32)), g.Parameter("x", f32(3))
	exe := compile(graph.If(graph.Apply(graph.OpLess, n, graph.ScalarLike(n, 1)),
		graph.NewFunction(nodes{x}, func(p nodes) nodes { return nodes{p[0], p[0]} }),
		graph.NewFunction(nodes{x}, func(p nodes) nodes { return nodes{graph.Reverse(p[0], 0), plus(p[0], 1)} }), x)...)
	for branch, want := range [][]float32{{1, 2, 3, 1, 2, 3}, {3, 2, 1, 2, 3, 4}} {
		for _, donates := range []bool{false, true} {
			outputs := must(exe.RunDonating([]*backend.Buffer{counter(int32(branch)), must(backend.Wrap([]float32{1, 2, 3}, 3))}, []bool{false, donates}))
			if got := slices.Concat(must(backend.Data[float32](outputs[0])), must(backend.Data[float32](outputs[1]))); !slices.Equal(got, want) {
				t.Errorf("branch %d gives %v, and should give %v", branch, got, want)
			}
		}
	}
}
