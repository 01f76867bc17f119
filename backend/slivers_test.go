package backend_test

import (
	"bytes"
	"math"
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

func TestAGatherReadsThroughViewsAndConversions(t *testing.T) {
	const size = 100
	g := graph.New()
	rows, x := g.Parameter("rows", layouts.NewShape(layouts.Int32, 3)), g.Parameter("x", layouts.NewShape(layouts.Int32, size, size))
	exe := compile(graph.TakeRows(graph.Reverse(graph.Transpose(graph.Convert(x, layouts.Float32), 1, 0), 0), rows))
	if arena := exe.Stats().ArenaBytes; arena >= size*size {
		t.Errorf("the arena takes %d bytes", arena)
	}
	table := make([]int32, size*size)
	for i := range table {
		table[i] = int32(i)
	}
	output := must(exe.Run(must(backend.Wrap([]int32{-1, 7, size}, 3)), must(backend.Wrap(table, size, size))))[0]
	for i, got := range must(backend.Data[float32](output)) {
		if want := float32(i%size*size + []int{99, 92, 0}[i/size]); got != want {
			t.Fatalf("element %d is %v, and should be %v", i, got, want)
		}
	}
}

func TestASumOfPaddedSlicesTakesLinearMemory(t *testing.T) {
	const steps, width = 100, 64
	g := graph.New()
	x := g.Parameter("x", f32(2, 1, width))
	term := func(step int) *graph.Node {
		return graph.Pad(graph.Mul(x, graph.ScalarLike(x, float64(step))), graph.ScalarLike(x, 0), 1, step, steps-1-step)
	}
	sum := term(0)
	for step := 1; step < steps; step++ {
		sum = graph.Add(sum, term(step))
	}
	exe := compile(sum)
	if arena, whole := exe.Stats().ArenaBytes, 4*sum.Shape.Size(); arena > 4*whole {
		t.Errorf("the arena takes %d bytes, for a result of %d", arena, whole)
	}
	for i, got := range must(backend.Data[float32](must(exe.Run(filled(-1, 2, 1, width)))[0])) {
		if want := float32(-(i / width % steps)); math.Float32bits(got) != math.Float32bits(want) {
			t.Fatalf("element %d is %v, and should be %v", i, got, want)
		}
	}
}

func TestASumOfScattersSharesOneTensor(t *testing.T) {
	const rows, width = 100, 64
	g := graph.New()
	row, x := g.Parameter("row", layouts.NewShape(layouts.Int32)), g.Parameter("x", f32(2, width))
	term := func(step int) *graph.Node {
		zeros := graph.Broadcast(graph.ScalarLike(x, 0), rows, width)
		return graph.Scatter(graph.OpAdd, zeros, graph.Broadcast(plus(row, float64(step%rows)), 2), x, graph.Rows(rows, width))
	}
	sum := term(0)
	for step := 1; step < 2*rows; step++ {
		sum = graph.Add(term(step), sum)
	}
	exe := compile(sum)
	if arena, whole := exe.Stats().ArenaBytes, 4*sum.Shape.Size(); arena > 4*whole {
		t.Errorf("the arena takes %d bytes, for a result of %d", arena, whole)
	}
	wantAll(t, must(exe.Run(counter(0), filled(3, 2, width)))[0], 12)
}

func TestASmallScatterWidensOnlyWhatItReaches(t *testing.T) {
	const rows, width, updates = 4000, 64, 300
	for _, dtype := range []layouts.DType{layouts.Uint8, layouts.Int16, layouts.BFloat16} {
		for _, w := range []graph.Windows{graph.Rows(rows, width), {Dims: []int{rows, 2}, Map: layouts.Strided{Strides: []int{1, 1}}}} {
			g := graph.New()
			x, ends := g.Parameter("x", layouts.NewShape(dtype, rows, width)), g.Parameter("ends", layouts.NewShape(layouts.Int32, updates))
			exe := compile(graph.Scatter(graph.OpAdd, x, ends, graph.Broadcast(graph.ScalarLike(x, 1), updates, w.Dims[1]), w))
			if arena := exe.Stats().ArenaBytes; arena > 8*updates*width {
				t.Errorf("%v in windows of %v takes %d bytes", dtype, w.Dims, arena)
			}
			// All updates meet in one window. A sum in bf16 would stop at 256, and one in u8 wraps.
			got := must(exe.Run(must(backend.NewBuffer(x.Shape)), must(backend.NewBuffer(ends.Shape))))[0].Bytes()
			want := make([]byte, len(got))
			copy(want, bytes.Repeat(layouts.Bytes([]uint64{map[layouts.DType]uint64{layouts.Uint8: 44, layouts.Int16: 300, layouts.BFloat16: 0x4396}[dtype]})[:dtype.Size()], w.Dims[1]))
			if !bytes.Equal(got, want) {
				t.Errorf("%v in windows of %v starts with % x", dtype, w.Dims, got[:8])
			}
		}
	}
}
