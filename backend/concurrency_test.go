package backend_test

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/layouts"
)

type buffers = []*backend.Buffer

func noise(seed uint64, dims ...int) *backend.Buffer {
	b, random := must(backend.NewBuffer(f32(dims...))), rand.New(rand.NewPCG(seed, 0))
	for i, data := 0, must(backend.Data[float32](b)); i < len(data); i++ {
		data[i] = random.Float32() - 0.5
	}
	return b
}

// viaGo returns x, which a routine copies after it has called a function.
func viaGo(x *graph.Node, first func(arg []byte)) *graph.Node {
	return x.Graph().Invoke(graph.Routine{Name: "copy", Results: []layouts.Shape{x.Shape}, Tasks: 1, Run: func(results, args [][]byte, _ int) error {
		first(args[0])
		copy(results[0], args[0])
		return nil
	}}, x)[0]
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s; usage is %v", what, backend.ReadUsage())
		}
	}
}

// Goroutines compile, run and drop executables that share weights in every way that those
// can be held, with more workers than cores, stale memory and a busy collector.
func TestSameBitsUnderLoad(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(5))
	const size = 256
	dense, pruned := noise(1, size, size), noise(2, size, size)
	for i, data := 0, must(backend.Data[float32](pruned)); i < len(data); i++ {
		data[i] *= float32(i % 8 / 7)
	}
	spilled := backend.Spill(must(graph.NewLiteral(dense.Shape(), dense.Bytes())))
	ids := must(backend.Wrap(slices.Repeat([]int32{3, 1, 3, 0}, size/4), size))
	type variant struct {
		rows    int
		options backend.Options
	}
	build := func(v variant) *backend.Executable {
		g := graph.New()
		x, w, p := g.Parameter("x", f32(v.rows, size)), g.FrozenParameter("w", dense.Shape()), g.FrozenParameter("p", dense.Shape())
		y := nn.Softmax(graph.MatMul(nn.Relu(graph.MatMul(graph.MatMul(x, w), g.Constant(spilled))), p), 1)
		sums := graph.Scatter(graph.OpAdd, graph.Broadcast(graph.ScalarLike(x, 0), 4, size), g.Parameter("ids", ids.Shape()), w, graph.Rows(4, size))
		return must(backend.Compile(g, nodes{y, sums, graph.Reduce(graph.OpAdd, graph.Mul(w, p), 0, 1)}, v.options))
	}
	run := func(e *backend.Executable, w, p *backend.Buffer) (all []byte) {
		for _, b := range must(e.Run(noise(3, e.Inputs()[0].Dims...), w, p, ids)) {
			all = append(all, b.Bytes()...)
			b.Release()
		}
		return all
	}
	variants := []variant{{1, backend.Options{}}, {40, backend.Options{}}, {2, backend.Options{Weights: "int4"}}, {33, backend.Options{Math: "int8"}}}
	var shared []*backend.Executable
	var want [][]byte
	for i, v := range variants {
		shared = append(shared, build(v))
		alias := func(b *backend.Buffer) *backend.Buffer {
			return must(backend.Wrap(must(backend.Data[float32](b)), size, size))
		}
		want = append(want, run(shared[i], alias(dense), alias(pruned))) // which leaves the packing to the callers
	}
	defer memory.Poison()()
	var callers sync.WaitGroup
	for caller := range 16 {
		callers.Go(func() {
			for round := range 12 {
				i := (caller + round) % len(variants)
				e := shared[i]
				if round == caller {
					e = build(variants[i])
					runtime.GC()
				}
				if !bytes.Equal(run(e, dense, pruned), want[i]) {
					t.Errorf("%+v gave other bits", variants[i])
				}
			}
		})
	}
	callers.Wait()
	eventually(t, "the workers exit", func() bool { return backend.ReadUsage().Workers == 0 })
}

func TestARunKeepsItsBuffersThroughRelease(t *testing.T) {
	const size = 1 << 17
	var input, output *backend.Buffer
	g := graph.New()
	exe := compile(plus(viaGo(g.Parameter("x", f32(size)), func([]byte) {
		input.Release()
		output.Release()
		for range 4 { // these would be given the same memory
			defer noise(1, size).Release()
		}
	}), 1))
	input, output = must(backend.NewBuffer(f32(size))), must(backend.NewBuffer(f32(size)))
	wantAll(t, must(exe.Run(input))[0], 1)
	_, err := exe.Run(input)
	wantError(t, err, "released")

	input, output = filled(1, size), must(backend.NewBuffer(f32(size)))
	if err := exe.RunInto(buffers{output}, buffers{input}); err != nil || output.Bytes() != nil {
		t.Errorf("the output is still held after the run: %v", err)
	}
}

func TestReleaseAndDonationMayRaceWithRuns(t *testing.T) {
	g := graph.New()
	exe := compile(plus(g.Parameter("x", f32(5000)), 1))
	for range 200 {
		input := must(backend.NewBuffer(f32(5000)))
		var all sync.WaitGroup
		for _, donated := range []bool{false, true, false} {
			all.Go(func() {
				if outputs, err := exe.RunDonating(buffers{input}, []bool{donated}); err != nil {
					wantError(t, err, "released")
				} else {
					wantAll(t, outputs[0], 1)
					outputs[0].Release()
				}
			})
		}
		all.Go(input.Release)
		all.Wait()
	}
}

func TestAPanicInARoutineIsAnError(t *testing.T) {
	g := graph.New()
	x := g.Parameter("x", f32(1))
	exe := compile(g.Invoke(graph.Routine{Name: "brittle", Results: []layouts.Shape{x.Shape}, Tasks: 64, Cycles: 1 << 20,
		Run: func(_, _ [][]byte, _ int) error { panic("snapped") }}, x)...)
	_, err := exe.Run(filled(0, 1))
	wantError(t, err, "brittle", "snapped")
}

func TestAContextStopsAnEndlessWhile(t *testing.T) {
	forever := func(x *graph.Node, step func(*graph.Node) *graph.Node) *graph.Node {
		return graph.While(graph.NewFunction(nodes{x}, func(p nodes) nodes {
			return nodes{graph.Apply(graph.OpLessEqual, graph.ScalarLike(p[0], 0), graph.Reduce(graph.OpMax, p[0], 0))}
		}), graph.NewFunction(nodes{x}, func(p nodes) nodes { return nodes{step(p[0])} }), x)[0]
	}
	grow := func(x *graph.Node) *graph.Node { return plus(x, 1) }
	for name, step := range map[string]func(*graph.Node) *graph.Node{
		"growing": grow,
		"nested":  func(x *graph.Node) *graph.Node { return forever(x, grow) },
	} {
		exe := compile(forever(graph.New().Parameter("x", f32(1<<16)), step))
		for entry, run := range map[string]func(context.Context, buffers) error{
			"Run": func(ctx context.Context, x buffers) error { _, err := exe.RunContext(ctx, x...); return err },
			"RunDonating": func(ctx context.Context, x buffers) error {
				_, err := exe.RunDonatingContext(ctx, x, []bool{true})
				return err
			},
			"RunInto": func(ctx context.Context, x buffers) error {
				return exe.RunIntoContext(ctx, buffers{filled(0, 1<<16)}, x)
			},
			"RunUpdating": func(ctx context.Context, x buffers) error { return exe.RunUpdatingContext(ctx, x, x) },
		} {
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
			if err := run(ctx, buffers{filled(1, 1<<16)}); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("%s of the %s loop returned %v", entry, name, err)
			}
			cancel()
			wantAll(t, must(exe.Run(filled(-1, 1<<16)))[0], -1) // the next run is not stopped
		}
	}
}

func TestACancelledRunStartsNoMoreTasks(t *testing.T) {
	const tasks = 1 << 16
	ctx, cancel := context.WithCancel(t.Context())
	var started atomic.Int32
	g := graph.New()
	x := g.Parameter("x", f32(1))
	exe := compile(g.Invoke(graph.Routine{Name: "cancel", Results: []layouts.Shape{x.Shape}, Tasks: tasks, Cycles: 100,
		Run: func(_, _ [][]byte, _ int) error { started.Add(1); cancel(); return nil }}, x)...)
	for range 2 { // the second does not start at all
		if _, err := exe.RunContext(ctx, filled(0, 1)); !errors.Is(err, context.Canceled) || int(started.Load()) > runtime.GOMAXPROCS(0) {
			t.Errorf("%d of %d tasks were started, and the error is %v", started.Load(), tasks, err)
		}
	}
}
