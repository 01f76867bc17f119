package gomlx_test

import (
	"slices"
	"sync"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
	"github.com/gomlx/compute/support/testutil"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"
)

// compile returns an executable for op on a float32 vector.
func compile(t *testing.T, b compute.Backend, size int, op func(compute.Function, compute.Value) (compute.Value, error)) compute.Executable {
	builder := b.Builder(t.Name())
	f := builder.Main()
	x := must(f.Parameter("x", shapes.Make(dtypes.Float32, size), nil))
	if err := f.Return([]compute.Value{must(op(f, x))}, nil); err != nil {
		t.Fatal(err)
	}
	return must(builder.Compile())
}

func filled(b compute.Backend, size int, x float32) compute.Buffer {
	return must(testutil.ToBuffer(b, slices.Repeat([]float32{x}, size)))
}

func execute(b compute.Backend, e compute.Executable, input compute.Buffer) any {
	return must(testutil.FromBuffer(b, must(e.Execute([]compute.Buffer{input}, nil, 0))[0]))
}

// overwriteRecycled spoils whatever memory of this size has been recycled.
func overwriteRecycled(b compute.Backend, size int) {
	for range 8 {
		filled(b, size, -7)
	}
}

func TestBuffersCopyOrShare(t *testing.T) {
	b := newKiln()
	negate := compile(t, b, 2, compute.Function.Neg)
	shape, source := shapes.Make(dtypes.Float32, 2), []float32{1, 2}
	copied := must(b.BufferFromFlatData(0, source, shape))
	source[0] = 5
	wantEqual(t, execute(b, negate, copied), []float32{-1, -2})

	shared, flat, err := b.NewSharedBuffer(0, shape)
	if err != nil {
		t.Fatal(err)
	}
	for _, x := range []float32{3, 4} {
		copy(flat.([]float32), []float32{x, 1})
		wantEqual(t, execute(b, negate, shared), []float32{-x, -1})
	}
	wantEqual(t, must(must(shared.CopyToDevice(0)).Data()), []float32{4, 1})
	wantEqual(t, must(must(b.BufferFromFlatData(0, nil, shapes.Make(dtypes.Int32, 0, 3))).Shape()).Dimensions, []int{0, 3})
}

func TestBufferErrors(t *testing.T) {
	b := newKiln()
	negate := compile(t, b, 2, compute.Function.Neg)
	run := func(donate []bool, inputs ...compute.Buffer) error { return second(negate.Execute(inputs, donate, 0)) }
	good := filled(b, 2, 1)

	wantError(t, run(nil), "inputs", "1")
	wantError(t, run(nil, good, good), "inputs", "2")
	wantError(t, run([]bool{false, false}, good), "2 donation flags")
	wantError(t, run(nil, filled(b, 3, 1)), `"x"`, "(Float32)[2]", "(Float32)[3]")
	wantError(t, run(nil, nil), "input 0", "does not belong")
	wantError(t, run([]bool{true}, filled(newKiln(), 2, 1)), "does not belong")
	wantError(t, run([]bool{true}, filled(goBackend, 2, 1)), "does not belong")
	wantError(t, second(negate.Execute([]compute.Buffer{good}, nil, 1)), "no device 1")
	wantError(t, good.ToFlatData(make([]float32, 3)), "length 3", "f32[2]")
	wantError(t, good.ToFlatData(make([]int32, 2)), "[]int32")
	wantError(t, good.ToFlatData(2), "not a slice")

	if err := run([]bool{true}, good); err != nil {
		t.Fatal(err)
	}
	for _, err := range []error{run(nil, good), second(good.Data()), second(good.Shape()), good.ToFlatData(make([]float32, 2))} {
		wantError(t, err, "finalized or donated")
	}
	negate.Finalize()
	wantError(t, run(nil, filled(b, 2, 1)), "executable has been finalized")
}

func TestFinalizeDuringExecute(t *testing.T) {
	const size = 1 << 16
	b := newKiln()
	sum := compile(t, b, size, func(f compute.Function, x compute.Value) (compute.Value, error) { return f.ReduceSum(x) })
	for range 10 {
		input, running := filled(b, size, 1), make(chan struct{})
		var others sync.WaitGroup
		others.Go(func() {
			<-running
			_ = input.Finalize()
			overwriteRecycled(b, size)
		})
		for call := 0; ; call++ {
			if call == 1 {
				close(running)
			}
			outputs, err := sum.Execute([]compute.Buffer{input}, nil, 0)
			if err != nil {
				wantError(t, err, "finalized")
				break
			}
			wantEqual(t, must(outputs[0].Data()), []float32{size})
		}
		others.Wait()
	}
}

func TestConstantsOutliveTheirBuffers(t *testing.T) {
	b := newKiln()
	for _, donate := range []bool{false, true} {
		source := filled(b, 3, 2)
		constant := must(b.Builder("first").Main().ConstantFromBuffer(source, donate))
		if gone := second(source.Data()) != nil; gone != donate {
			t.Errorf("donate is %v, and the buffer's being gone is %v", donate, gone)
		}
		_ = source.Finalize()
		overwriteRecycled(b, 3)
		for _, x := range []float32{1, 10} { // another builder each time
			scale := compile(t, b, 3, func(f compute.Function, x compute.Value) (compute.Value, error) { return f.Mul(x, constant) })
			wantEqual(t, execute(b, scale, filled(b, 3, x)), []float32{2 * x, 2 * x, 2 * x})
		}
	}
}

func TestDonatedScalarStaysReadable(t *testing.T) {
	b := newKiln()
	scalar := tensors.FromScalar(float32(3))
	scalar.MustMaterializeOnDevice(b, true, 0)
	wantEqual(t, tensors.ToScalar[float32](scalar), float32(3))
	negated := graph.MustNewExec(b, graph.Neg).MustCall1(must(graph.DonateTensorBuffer(scalar, b, 0)))
	overwriteRecycled(b, 1)
	wantEqual(t, []any{scalar.Value(), negated.Value()}, []any{float32(3), float32(-3)})
}

func TestTensors(t *testing.T) {
	b := newKiln()
	double := graph.MustNewExec(b, func(x *graph.Node) *graph.Node { return graph.Add(x, x) })
	x := tensors.MustFromAnyValue([][]int{{1, 2}, {3, 4}})
	y := double.MustCall1(x)
	clone := must(y.Clone())
	tensors.MustMutableFlatData(x, func(flat []int64) { flat[0] = 10 })
	tensors.MustMutableFlatData(y, func(flat []int64) { flat[3] = 0 })
	wantEqual(t, double.MustCall1(x).Value(), [][]int64{{20, 4}, {6, 8}})
	wantEqual(t, double.MustCall1(y).Value(), [][]int64{{4, 8}, {12, 0}})
	if err := clone.ToLocal(); err != nil {
		t.Fatal(err)
	}
	overwriteRecycled(b, 8)
	wantEqual(t, clone.Value(), [][]int64{{2, 4}, {6, 8}})
}
