package backend_test

import (
	"errors"
	"runtime"
	"slices"
	"testing"
	"weak"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/order"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/layouts"
)

func wantRefusal(t *testing.T, err error, words ...string) {
	t.Helper()
	if wantError(t, err, words...); !errors.Is(err, backend.ErrOutOfMemory) {
		t.Errorf("%v does not wrap ErrOutOfMemory", err)
	}
}

// leanest returns kiln's share once it has given up all that it can, which a refusal makes it do.
func leanest() int {
	_ = memory.Cap(1).Room(1)
	return backend.ReadUsage().Bytes()
}

func TestWhatTheMachineCannotHoldIsRefused(t *testing.T) {
	const side = 1 << 18
	if memory.Machine() >= 4*side*side {
		t.Skip("the machine holds the largest tensors")
	}
	_, err := backend.NewBuffer(f32(side, side))
	wantRefusal(t, err, "f32[262144", "256 GiB", "machine")
	outer := func(x *graph.Node) *graph.Node { return graph.Add(graph.Reshape(x, side, 1), x) }
	for name, build := range map[string]func(x, constant *graph.Node) *graph.Node{
		"an output":       func(x, _ *graph.Node) *graph.Node { return outer(x) },
		"an intermediate": func(x, _ *graph.Node) *graph.Node { return graph.Reduce(graph.OpAdd, graph.Barrier(outer(x)), 0) },
		"a constant":      func(_, c *graph.Node) *graph.Node { return outer(c) },
		"folding":         func(_, c *graph.Node) *graph.Node { return graph.Reduce(graph.OpAdd, viaGo(outer(c), nil), 0) },
		"packing": func(x, _ *graph.Node) *graph.Node {
			return graph.MatMul(graph.Broadcast(x, 64, side), x.Graph().FrozenParameter("w", f32(side, side)))
		},
		"a loop's state": func(x, _ *graph.Node) *graph.Node {
			state := repeat(graph.Reduce(graph.OpMax, x, 0), nodes{outer(x)}, func(_ *graph.Node, s nodes) nodes { return nodes{plus(s[0], 1)} })
			return graph.Reduce(graph.OpAdd, state[0], 0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := graph.New()
			y := build(g.Parameter("x", f32(side)), g.Constant(literal(1, side)))
			_, err := backend.Compile(g, nodes{y}, backend.Options{})
			wantRefusal(t, err, "GiB is needed", "machine")
		})
	}
}

func TestTheMemoryOptionCapsRunsAndCompilations(t *testing.T) {
	const mebibyte = 1 << 20
	options := backend.Options{Memory: leanest() + 10*mebibyte}
	spread := func(bytes int) (*backend.Executable, error) {
		g := graph.New()
		return backend.Compile(g, nodes{graph.Broadcast(g.Parameter("x", f32(1)), bytes/4)}, options)
	}
	_, err := spread(options.Memory + 1024*mebibyte)
	wantRefusal(t, err, "GiB of outputs", "memory option")

	exe, x := must(spread(4*mebibyte)), filled(2, 1)
	held := slices.Concat(must(exe.Run(x)), must(exe.Run(x)))
	_, err = exe.Run(x)
	wantRefusal(t, err, "4 MiB is needed", "memory option")
	held[0].Release()
	for range 5 { // abandoned outputs make room too
		wantAll(t, must(exe.Run(x))[0], 2)
		if u := backend.ReadUsage(); u.Bytes() > options.Memory || u.BufferBytes < 4*mebibyte {
			t.Errorf("usage is %v, under a cap of %d", u, options.Memory)
		}
	}
	wantAll(t, held[1], 2)
}

func TestManyLiveExecutablesStayWithinTheCap(t *testing.T) {
	w := literal(1, 256, 256)
	options := backend.Options{Memory: leanest() + 1<<20}
	var live []*backend.Executable
	for rows := 1; ; rows++ {
		g := graph.New()
		exe, err := backend.Compile(g, nodes{graph.MatMul(g.Parameter("x", f32(rows, 256)), g.Constant(w))}, options)
		if err != nil {
			wantRefusal(t, err, "memory option")
			break
		}
		if live = append(live, exe); backend.ReadUsage().Bytes() > options.Memory {
			t.Fatalf("%d executables take %v", len(live), backend.ReadUsage())
		}
	}
	if len(live) < 20 {
		t.Errorf("only %d executables fit, although they share their weights", len(live))
	}
	wantAll(t, must(live[0].Run(filled(1, 1, 256)))[0], 256)
}

func TestAllThatADroppedModelHeldIsFreed(t *testing.T) {
	for _, weights := range []string{"off", "int8"} {
		before := leanest()
		g, frozen := graph.New(), filled(1, 512, 512)
		x := graph.MatMul(g.Parameter("x", f32(300, 512)), g.Constant(backend.Spill(literal(1, 512, 512))))
		keys := graph.MatMul(x, g.FrozenParameter("w", frozen.Shape()))
		exe := must(backend.Compile(g, order.SortBy(keys, 1, order.Ascending, keys), backend.Options{Weights: weights}))
		must(exe.Run(filled(1, 300, 512), frozen))
		if u := backend.ReadUsage(); u.WeightBytes < 2*512*512 || u.CodeBytes == 0 || u.IdleBytes+u.BufferBytes == 0 || u.CachedKernels == 0 {
			t.Errorf("usage is only %v", u)
		}
		runtime.KeepAlive(exe)
		runtime.KeepAlive(frozen)
		eventually(t, "the model is freed", func() bool { return leanest() <= before && backend.ReadUsage().SpilledBytes == 0 })
	}
}

func TestAnExecutableKeepsNoBufferOfItsLastRun(t *testing.T) {
	g := graph.New()
	n, x := g.Parameter("n", layouts.NewShape(layouts.Int32)), g.Parameter("x", f32(1000))
	exe := compile(repeat(n, nodes{x}, func(_ *graph.Node, s nodes) nodes { return nodes{plus(s[0], 1)} })...)
	input := filled(0, 1000)
	in, out := weak.Make(&input.Bytes()[0]), weak.Make(&must(exe.Run(counter(2), input))[0].Bytes()[0])
	if runtime.GC(); in.Value() != nil || out.Value() != nil {
		t.Errorf("the input is at %p, and the output at %p", in.Value(), out.Value())
	}
	runtime.KeepAlive(exe)
}

func TestCachesTakeTheirCapacities(t *testing.T) {
	build := func(size int, options string) {
		g := graph.New()
		exe := must(backend.Compile(g, nodes{plus(g.Parameter("x", f32(size)), 1)}, must(backend.ParseOptions(options))))
		must(exe.Run(filled(0, size)))[0].Release()
	}
	defer memory.SetIdleCapacity(0)
	defer build(1, "kernels=1024")
	for i := range 8 {
		build(100_000*(i+1), "kernels=3,pool=2MiB")
		if u := backend.ReadUsage(); u.CachedKernels > 3 || u.IdleBytes > 2<<20 {
			t.Fatalf("usage is %v", u)
		}
	}
}

func TestBytesOutliveASpilledLiteral(t *testing.T) {
	const size = 1 << 14
	var fromRoutine []byte
	g := graph.New()
	x, spilled := g.Parameter("x", f32(1)), backend.Spill(literal(3, size))
	keep := graph.Routine{Name: "keep", Results: []layouts.Shape{x.Shape}, Tasks: 1, Run: func(_, args [][]byte, _ int) error {
		fromRoutine = args[1]
		return nil
	}}
	must(compile(g.Invoke(keep, x, g.Constant(spilled))...).Run(filled(0, 1)))
	direct := backend.Spill(literal(3, size)).Bytes()
	eventually(t, "the files are unmapped", func() bool { runtime.GC(); return backend.ReadUsage().SpilledBytes == 0 })
	for _, data := range [][]byte{direct, fromRoutine} {
		wantAll(t, must(backend.Wrap(layouts.Elements[float32](data), size)), 3)
	}
}
