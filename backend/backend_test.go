package backend_test

import (
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/internal/microkernels/targets"
	"github.com/kiln/kiln/layouts"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func f32(dims ...int) layouts.Shape { return layouts.NewShape(layouts.Float32, dims...) }

func filled(x float32, dims ...int) *backend.Buffer {
	return must(backend.Wrap(slices.Repeat([]float32{x}, layouts.Product(dims)), dims...))
}

func literal(x float32, dims ...int) *graph.Literal {
	return must(graph.NewLiteral(f32(dims...), filled(x, dims...).Bytes()))
}

// twoLayers compiles relu(x·w)·w.
func twoLayers(rows int, w *graph.Literal) *backend.Executable {
	g := graph.New()
	x, weights := g.Parameter("x", f32(rows, w.Shape().Dims[0])), g.Constant(w)
	return must(backend.Compile(g, []*graph.Node{graph.MatMul(nn.Relu(graph.MatMul(x, weights)), weights)}, backend.Options{}))
}

func wantAll(t *testing.T, b *backend.Buffer, want float32) {
	t.Helper()
	data := must(backend.Data[float32](b))
	if i := slices.IndexFunc(data, func(x float32) bool { return x != want }); i >= 0 {
		t.Errorf("element %d is %v, want %v", i, data[i], want)
	}
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("error %v does not say %q", err, word)
		}
	}
}

func TestWarmRunsAllocateOnlyOutputs(t *testing.T) {
	if raceDetector {
		t.Skip("sync.Pool drops items at random under the race detector")
	}
	for _, rows := range []int{1, 100} {
		exe := twoLayers(rows, literal(1, 128, 128))
		inputs, outputs := []*backend.Buffer{filled(1, rows, 128)}, []*backend.Buffer{filled(0, rows, 128)}
		if n := testing.AllocsPerRun(100, func() { _ = exe.RunInto(outputs, inputs) }); n != 0 {
			t.Errorf("RunInto allocates %v times for %d rows", n, rows)
		}
		wantAll(t, outputs[0], 128*128)
		// The slice and the Buffer. Its memory is recycled.
		if n := testing.AllocsPerRun(100, func() { must(exe.Run(inputs...))[0].Release() }); n != 2 {
			t.Errorf("Run allocates %v times for %d rows", n, rows)
		}
	}
}

func TestOverwrittenWeightsAreSeen(t *testing.T) {
	for _, rows := range []int{1, 64} {
		g := graph.New()
		y := graph.MatMul(g.Parameter("x", f32(rows, 200)), g.Parameter("w", f32(200, 300)))
		exe := must(backend.Compile(g, []*graph.Node{y}, backend.Options{}))
		x, w := filled(1, rows, 200), filled(1, 200, 300)
		wantAll(t, must(exe.Run(x, w))[0], 200)
		copy(w.Bytes(), filled(3, 200, 300).Bytes())
		wantAll(t, must(exe.Run(x, w))[0], 600)
	}
}

func heapInUse() int {
	for range 3 { // pools hold their contents for two collections
		runtime.GC()
		time.Sleep(time.Millisecond)
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestPackedWeightsAreHeldOnceAndFreed(t *testing.T) {
	const side, bytes = 2048, 2048 * 2048 * 4
	before := heapInUse()
	w := literal(0.5, side, side)
	var executables []*backend.Executable
	for _, rows := range []int{1, 2, 7, 40} {
		executables = append(executables, twoLayers(rows, w))
	}
	if held := heapInUse() - before; held < bytes || held > bytes*3/2 {
		t.Errorf("four executables hold %d bytes for weights of %d", held, bytes)
	}
	wantAll(t, must(executables[0].Run(filled(1, 1, side)))[0], side*side/4)
	clear(executables)
	if held := heapInUse() - before; held > bytes/2 {
		t.Errorf("%d bytes outlive the executables", held)
	}
}

func TestFoldedWeightsAreHeldOnce(t *testing.T) {
	const side, bytes = 1024, 2 * 1024 * 1024 * 4
	w := literal(0.5, side, side)
	before := heapInUse()
	var executables []*backend.Executable
	for rows := 1; rows <= 5; rows++ {
		g := graph.New()
		both := graph.Concat(1, g.Constant(w), plus(g.Constant(w), 1))
		executables = append(executables, compile(graph.MatMul(g.Parameter("x", f32(rows, side)), both)))
	}
	if held := heapInUse() - before; held < bytes || held > bytes*3/2 {
		t.Errorf("five executables hold %d bytes for weights of %d", held, bytes)
	}
	if got := must(backend.Data[float32](must(executables[4].Run(filled(1, 5, side)))[0])); got[0] != side/2 || got[side] != side*3/2 {
		t.Errorf("got %v and %v", got[0], got[side])
	}
	runtime.KeepAlive(w)
}

func TestKernelsAreCachedByStructure(t *testing.T) {
	compile := func(scale float64, isa string) backend.Stats {
		g := graph.New()
		y := graph.Mul(g.Parameter("x", f32(3, 977)), g.Scalar(layouts.Float32, scale))
		exe := must(backend.Compile(g, []*graph.Node{y}, backend.Options{ISA: isa}))
		wantAll(t, must(exe.Run(filled(1, 3, 977)))[0], float32(scale))
		return exe.Stats()
	}
	scale := float64(time.Now().UnixNano() % 1000003) // new to the cache, even with -count
	if s := compile(scale, ""); s.Kernels != 1 || s.CacheHits != 0 {
		t.Errorf("first compilation: %+v", s)
	}
	if s := compile(scale, ""); s.CacheHits != 1 {
		t.Errorf("same structure: %+v", s)
	}
	if s := compile(scale+0.5, ""); s.CacheHits != 0 {
		t.Errorf("another constant: %+v", s)
	}
	if s := compile(scale, "portable"); len(targets.Available()) > 1 && s.CacheHits != 0 {
		t.Errorf("another target: %+v", s)
	}
}

func TestConcurrentCompilesAndRuns(t *testing.T) {
	w := literal(1, 96, 96)
	shared := twoLayers(50, w)
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			own := twoLayers(i+1, w)
			for range 20 {
				wantAll(t, must(shared.Run(filled(float32(i), 50, 96)))[0], float32(i*96*96))
				wantAll(t, must(own.Run(filled(1, i+1, 96)))[0], 96*96)
			}
		})
	}
	wg.Wait()
}

func TestBadRunsAreRefused(t *testing.T) {
	exe := twoLayers(2, literal(1, 4, 4))
	x, released := filled(1, 2, 4), filled(1, 2, 4)
	released.Release()
	_, err := exe.Run()
	wantError(t, err, "1 parameters", "0 inputs")
	_, err = exe.Run(filled(1, 4, 2))
	wantError(t, err, `"x"`, "f32[4,2]", "f32[2,4]")
	_, err = exe.Run(released)
	wantError(t, err, "released")
	_, err = exe.Run(nil)
	wantError(t, err, "nil")
	inputs := []*backend.Buffer{x}
	wantError(t, exe.RunInto(nil, inputs), "1 outputs")
	wantError(t, exe.RunInto([]*backend.Buffer{filled(0, 8)}, inputs), "output 0", "f32[8]")
	flat := make([]float32, 15)
	wantError(t, exe.RunInto([]*backend.Buffer{must(backend.Wrap(flat[7:], 2, 4))}, []*backend.Buffer{must(backend.Wrap(flat[:8], 2, 4))}), "overlaps")
	wantAll(t, x, 1)
	wantAll(t, must(exe.Run(x))[0], 16)

	_, err = backend.Wrap(flat, 4, 4)
	wantError(t, err, "f32[4,4]", "15")
	_, err = backend.Data[int32](x)
	wantError(t, err, "f32[2,4]", "i32")
}

func TestBadGraphsAreRefused(t *testing.T) {
	g := graph.New()
	x := g.Parameter("x", f32(2, 3))
	_, err := backend.Compile(g, []*graph.Node{nn.Relu(graph.MatMul(x, x))}, backend.Options{})
	wantError(t, err, "dot(f32[2,3], f32[2,3])", "differ")
	_, err = backend.Compile(graph.New(), []*graph.Node{x}, backend.Options{})
	wantError(t, err, "another graph")
}
