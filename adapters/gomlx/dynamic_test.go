package gomlx_test

import (
	"math"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
	"github.com/gomlx/gomlx/core/graph"

	"github.com/kiln/kiln/adapters/gomlx"
)

type dimension = compute.DynamicDimensionSpec

func TestSizesFromShapesNeedNoCut(t *testing.T) {
	b := newKiln()
	e := programOf(b, func(f compute.Function, x values) values {
		length := must(f.ConvertDType(must(f.ReduceProduct(must(f.DynamicShape(must(f.Exp(x[0])))))), dtypes.Int32))
		half := must(f.Div(length, scalarOf(f, int32(2))))
		return values{must(f.DynamicReshape(x[0], dimension{Name: "half", Value: half}, dimension{Name: "rest"}))}
	}, floats("n"))
	wantEqual(t, resultsOf(b, e, []float32{1, 2}), []any{[][]float32{{1, 2}}})
	wantEqual(t, resultsOf(b, e, []float32{3, 4}), []any{[][]float32{{3, 4}}})
	wantEqual(t, resultsOf(b, e, []float32{1, 2, 3, 4}), []any{[][]float32{{1, 2}, {3, 4}}})
	wantEqual(t, gomlx.Specialisations(e), []int{2})
}

func TestSizesFromDataCutOnceForEachDependence(t *testing.T) {
	b := newKiln()
	e := programOf(b, func(f compute.Function, x values) values {
		less := func(x compute.Value) compute.Value { return must(f.Sub(x, scalarOf(f, float32(1)))) }
		first := nonZeros(f, x[0])
		return values{nonZeros(f, less(first)), nonZeros(f, less(x[0])), first, first, x[0]}
	}, floats("n"))
	for _, donate := range []bool{false, true} {
		x := []float32{0, 1, 3, 0, 1, 8}
		outputs := must(e.Execute(buffersOf(b, x), []bool{donate}, 0))
		overwriteRecycled(b, len(x))
		wantEqual(t, contentsOf(b, outputs), []any{[]float32{2, 7}, []float32{-1, 2, -1, 7}, []float32{1, 3, 1, 8}, []float32{1, 3, 1, 8}, x})
	}
	wantEqual(t, gomlx.Specialisations(e), []int{1, 1, 1})
}

func TestNonZeroOfSpecialValues(t *testing.T) {
	b := newKiln()
	e := programOf(b, func(f compute.Function, x values) values {
		return values{must(f.NonZero(x[0], compute.NonZeroConfig{Transpose: true}))}
	}, shapes.Make(dtypes.Float64, 2, 1, 3))
	x := [][][]float64{{{math.Copysign(0, -1), math.NaN(), 0}}, {{math.SmallestNonzeroFloat64, 0, math.Inf(-1)}}}
	wantEqual(t, resultsOf(b, e, x), []any{[][]int64{{0, 1, 1}, {0, 0, 0}, {1, 0, 2}}})
}

func TestSpecialisationsAreBounded(t *testing.T) {
	b := must(compute.NewWithConfig("kiln:isa=portable"))
	e := programOf(b, func(f compute.Function, x values) values { return values{must(f.ReduceSum(x[0]))} }, floats("n"))
	for n := range gomlx.KeptSpecialisations + 10 {
		for _, length := range []int{n + 1, 1} {
			wantEqual(t, resultsOf(b, e, slices.Repeat([]float32{1}, length)), []any{float32(length)})
		}
	}
	wantEqual(t, gomlx.Specialisations(e), []int{gomlx.KeptSpecialisations})
}

func TestSpecialisationsShareWeights(t *testing.T) {
	const size = 1024
	b := newKiln()
	e := programOf(b, func(f compute.Function, x values) values {
		weights := must(f.Constant(slices.Repeat([]float32{1}, size*size), size, size))
		rows := must(f.DynamicBroadcastInDim(x[0], []int{0}, dimension{Name: "n"}, dimension{Static: size}))
		product := must(f.DotGeneral(must(f.Abs(rows)), []int{1}, nil, weights, []int{0}, nil, compute.DotGeneralConfig{}))
		return values{must(f.ReduceMax(product))}
	}, floats("n"))
	heapAfter := func(lengths ...int) int64 {
		for _, n := range lengths {
			wantEqual(t, resultsOf(b, e, slices.Repeat([]float32{2}, n)), []any{float32(2 * size)})
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heapAfter(24)
	if grown := heapAfter(25, 26, 27, 28) - before; grown > 4*size*size {
		t.Errorf("four more lengths take %d bytes, more than a copy of the weights", grown)
	}
	runtime.KeepAlive(e)
}

func TestConcurrentDynamicCalls(t *testing.T) {
	b := newKiln()
	e := programOf(b, func(f compute.Function, x values) values { return values{nonZeros(f, x[0])} }, floats("n"))
	var callers sync.WaitGroup
	for caller := range 8 {
		callers.Go(func() {
			for call := range 12 {
				want := slices.Repeat([]float32{float32(1 + caller)}, 1+call%3)
				wantEqual(t, resultsOf(b, e, append(make([]float32, call%2), want...)), []any{want})
			}
		})
	}
	callers.Wait()
	wantEqual(t, gomlx.Specialisations(e), []int{4, 6})
}

func TestRulesOwnTheirAttributes(t *testing.T) {
	b := newKiln()
	e := programOf(b, func(f compute.Function, x values) values {
		axes, sizes := []int{0}, []dimension{{Name: "n"}, {Static: 2}}
		y := must(f.Reverse(must(f.DynamicBroadcastInDim(x[0], axes, sizes...)), axes...))
		axes[0], sizes[1].Static = 1, 3
		return values{y}
	}, floats("n"))
	wantEqual(t, resultsOf(b, e, []float32{1, 2}), []any{[][]float32{{2, 2}, {1, 1}}})
}

func TestDynamicErrors(t *testing.T) {
	b := newKiln()
	one, two, three := []float32{1}, []float32{1, 2}, []float32{1, 2, 3}
	add := func(f compute.Function, x values) values { return values{must(f.Add(x[0], x[1]))} }
	named, unnamed := programOf(b, add, floats("n"), floats("n")), programOf(b, add, floats("#a"), floats("#b"))
	wantError(t, errorOf(b, named, two, three), "input 1", `"n"`, "2 vs 3")
	wantError(t, errorOf(b, named, two, []int32{1, 2}), "input 1", "Int32")
	wantError(t, errorOf(b, named, two, float32(1)), "input 1", "should be")
	wantError(t, errorOf(b, unnamed, two, three), "Add", "[2]", "[3]")
	wantError(t, errorOf(b, unnamed, two, one), "Add", "dynamic axis")
	wantEqual(t, resultsOf(b, unnamed, two, two), []any{[]float32{2, 4}})
	named.Finalize()
	wantError(t, errorOf(b, named, two, two), "finalized")

	reshape := programOf(b, func(f compute.Function, x values) values {
		return values{must(f.DynamicReshape(x[0], dimension{Name: "rows", Value: x[1]}, dimension{Name: "columns"}))}
	}, floats("n"), intScalar)
	for _, rows := range []int64{-1, 0, 2, math.MaxInt64, math.MinInt64} {
		wantError(t, errorOf(b, reshape, three, rows), "DynamicReshape")
	}
	wantEqual(t, resultsOf(b, reshape, three, int64(1)), []any{[][]float32{three}})

	f := b.Builder("test").Main()
	x := must(f.Parameter("x", floats("n"), nil))
	wantError(t, second(f.DynamicIota(dtypes.Int32, 0, dimension{Name: "m"})), "DynamicIota", `"m"`)
	wantError(t, second(f.DynamicIota(dtypes.Int32, 0, dimension{Name: "m", Value: x})), "DynamicIota", "not one integer")
	wantError(t, second(f.DynamicDimensionSize(x, 1)), "DynamicDimensionSize", "no axis 1")
	wantError(t, second(f.Parameter("y", shapes.Shape{DType: dtypes.Int32, Dimensions: []int{-1}}, nil)), "Parameter", "negative")
	wantError(t, second(b.BufferFromFlatData(0, one, floats("n"))), "dynamic")
}

func TestPackedDTypeWithADynamicAxis(t *testing.T) {
	b := newKiln()
	e := programOf(b, func(f compute.Function, x values) values {
		return values{must(f.Reverse(x[0], 0)), must(f.ConvertDType(must(f.DynamicIota(dtypes.Int2, 0, dimension{Name: "n"})), dtypes.Int32))}
	}, shapes.MakeDynamic(dtypes.Int4, []int{shapes.DynamicDim}, []string{"n"}))
	for n, want := range map[int][]any{ // both lengths take two bytes
		3: {[]uint8{0x23, 0x01}, []int32{0, 1, -2}},
		4: {[]uint8{0x3f, 0x12}, []int32{0, 1, -2, -1}},
	} {
		input := must(b.BufferFromFlatData(0, []uint8{0x21, 0xf3}, shapes.Make(dtypes.Int4, n)))
		outputs := must(e.Execute([]compute.Buffer{input}, nil, 0))
		wantEqual(t, []any{must(outputs[0].Data()), must(outputs[1].Data())}, want)
	}
}

func TestSliceCountsBackFromTheEndOfADynamicAxis(t *testing.T) {
	exec := graph.MustNewExec(newKiln(), func(x *node) (*node, *node) {
		return graph.Slice(x, graph.AxisElem(-1)), graph.Slice(x, graph.AxisRange(-3, -1))
	}).WithDynamicAxes([]string{"n"})
	if _, err := exec.Call([]float32{1, 2}); err == nil {
		t.Error("a slice that starts before the axis gives no error")
	}
	for _, x := range [][]float32{{1, 2, 3}, {9, 8, 1, 2, 3}} {
		got := exec.MustCall(x)
		wantEqual(t, []any{got[0].Value(), got[1].Value()}, []any{[]float32{3}, []float32{1, 2}})
	}
}
