package gomlx_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
	"github.com/gomlx/compute/support/testutil"
)

// An opCase builds one op on an operand.
type opCase func(f compute.Function, x compute.Value) (compute.Value, error)

// runCase applies an op to an input in some dtype, and returns the result as float32.
func runCase(b compute.Backend, dtype dtypes.DType, input any, op opCase) (any, error) {
	return testutil.Exec1(b, []any{input}, func(f compute.Function, x []compute.Value) (compute.Value, error) {
		y, err := op(f, must(f.ConvertDType(x[0], dtype)))
		if err != nil {
			return nil, err
		}
		return f.ConvertDType(y, dtypes.Float32)
	})
}

func integersOf(f compute.Function, values []int32, dims ...int) compute.Value {
	return must(f.Constant(values, dims...))
}

func cornerOf(f compute.Function, x compute.Value, limits ...int) compute.Value {
	return must(f.Slice(x, make([]int, len(limits)), limits, slices.Repeat([]int{1}, len(limits))))
}

type scatterMethod = func(compute.Function, compute.Value, compute.Value, compute.Value, int, []int, []int, []int, bool, bool) (compute.Value, error)

func scatterRows(scatter scatterMethod) opCase {
	return func(f compute.Function, x compute.Value) (compute.Value, error) {
		return scatter(f, x, integersOf(f, []int32{2, 2}, 2), cornerOf(f, x, 2, 4), 1, []int{1}, []int{0}, []int{0}, false, false)
	}
}

func poolPairs(reduction compute.ReduceOpType) opCase {
	return func(f compute.Function, x compute.Value) (compute.Value, error) {
		return f.ReduceWindow(x, reduction, []int{2, 2}, []int{1, 2}, nil, nil, [][2]int{{1, 0}, {0, 0}})
	}
}

func withReverse(op func(compute.Function, compute.Value, compute.Value) (compute.Value, error)) opCase {
	return func(f compute.Function, x compute.Value) (compute.Value, error) {
		return op(f, x, must(f.Reverse(x, 0)))
	}
}

var (
	// Ops that only move a 3×4 matrix's elements, for any dtype.
	movingOps = map[string]opCase{
		"gather": func(f compute.Function, x compute.Value) (compute.Value, error) {
			return f.Gather(x, integersOf(f, []int32{2, 9, 1}, 3), 1, []int{0}, []int{1}, []int{1}, []int{3, 1}, false)
		},
		"pad": func(f compute.Function, x compute.Value) (compute.Value, error) {
			return f.Pad(x, must(f.Reshape(cornerOf(f, x, 1, 1))), compute.PadAxis{Start: 1}, compute.PadAxis{End: -1, Interior: 1})
		},
		"update": func(f compute.Function, x compute.Value) (compute.Value, error) {
			return f.DynamicUpdateSlice(x, cornerOf(f, x, 2, 2), []compute.Value{integersOf(f, []int32{7, 1}, 2)})
		},
		"concatenate": func(f compute.Function, x compute.Value) (compute.Value, error) {
			return f.Concatenate(1, x, must(f.Reshape(must(f.Transpose(x, 1, 0)), 3, 4)))
		},
	}
	// Those that also need an order.
	orderingOps = map[string]opCase{
		"scatter max": scatterRows(compute.Function.ScatterMax), "scatter min": scatterRows(compute.Function.ScatterMin),
		"max pool": poolPairs(compute.ReduceOpMax), "min pool": poolPairs(compute.ReduceOpMin),
		"max": withReverse(compute.Function.Max), "less": withReverse(compute.Function.LessThan),
		"reduce min": func(f compute.Function, x compute.Value) (compute.Value, error) { return f.ReduceMin(x, 0) },
		"argmax": func(f compute.Function, x compute.Value) (compute.Value, error) {
			return f.ArgMinMax(x, 1, dtypes.Uint8, false)
		},
		"argmin": func(f compute.Function, x compute.Value) (compute.Value, error) {
			return f.ArgMinMax(x, 1, dtypes.Uint8, true)
		},
		"cummax": func(f compute.Function, x compute.Value) (compute.Value, error) {
			return f.CumMax(x, 1, compute.CumSumOptions{Reverse: true})
		},
	}
	// Those that need arithmetic.
	summingOps = map[string]opCase{
		"scatter sum": scatterRows(compute.Function.ScatterSum), "sum pool": poolPairs(compute.ReduceOpSum), "product pool": poolPairs(compute.ReduceOpProduct),
		"cumsum": func(f compute.Function, x compute.Value) (compute.Value, error) {
			return f.CumSum(x, 0, compute.CumSumOptions{Exclusive: true})
		},
		"dot": func(f compute.Function, x compute.Value) (compute.Value, error) {
			return f.DotGeneral(x, []int{1}, nil, x, []int{1}, nil, compute.DotGeneralConfig{})
		},
		"iota": func(f compute.Function, x compute.Value) (compute.Value, error) { return f.Iota(must(f.Shape(x)), 1) },
		"convolution": func(f compute.Function, x compute.Value) (compute.Value, error) {
			axes := compute.ConvolveAxesConfig{InputChannels: 2, InputSpatial: []int{1}, KernelOutputChannels: 1, KernelSpatial: []int{2}, OutputChannels: 1, OutputSpatial: []int{2}}
			return f.ConvGeneral(must(f.Reshape(x, 1, 6, 2)), must(f.Reshape(x, 2, 2, 3)), axes, []int{2}, [][2]int{{1, 2}}, nil, nil, 0, 0)
		},
	}
	// Those that need both.
	numberOps = map[string]opCase{
		"pow": withReverse(compute.Function.Pow),
		"rem": func(f compute.Function, x compute.Value) (compute.Value, error) {
			return f.Rem(x, cornerOf(f, x, 1, 1))
		},
		"select and scatter": func(f compute.Function, x compute.Value) (compute.Value, error) {
			return f.SelectAndScatterMin(x, cornerOf(f, x, 2, 3), []int{2, 2}, []int{1, 1}, nil)
		},
	}
)

// The values are so small that every dtype gives what the Go backend gives for float32.
func TestOpsOnEveryDType(t *testing.T) {
	numbers := []dtypes.DType{dtypes.Int8, dtypes.Int16, dtypes.Int32, dtypes.Int64, dtypes.Uint8, dtypes.Uint16, dtypes.Uint32, dtypes.Uint64,
		dtypes.Float16, dtypes.BFloat16, dtypes.Float32, dtypes.Float64}
	complexes, packed := []dtypes.DType{dtypes.Complex64, dtypes.Complex128}, []dtypes.DType{dtypes.Int4, dtypes.Uint4, dtypes.Uint2}
	small, truths := [][]float32{{2, 0, 3, 1}, {1, 3, 3, 0}, {0, 2, 1, 2}}, [][]float32{{1, 0, 1, 1}, {0, 0, 1, 0}, {1, 0, 1, 0}}
	b := newKiln()
	for _, group := range []struct {
		ops   map[string]opCase
		input [][]float32
		types []dtypes.DType
	}{
		{movingOps, small, slices.Concat(numbers, complexes, packed)},
		{movingOps, truths, []dtypes.DType{dtypes.Bool, dtypes.Int2}},
		{orderingOps, small, numbers},
		{orderingOps, truths, []dtypes.DType{dtypes.Bool}},
		{summingOps, small, slices.Concat(numbers, complexes)},
		{numberOps, small, numbers},
	} {
		for name, op := range group.ops {
			want := must(runCase(goBackend, dtypes.Float32, group.input, op))
			for _, dtype := range group.types {
				t.Run(fmt.Sprint(name, " of ", dtype), func(t *testing.T) { wantEqual(t, must(runCase(b, dtype, group.input, op)), want) })
			}
		}
	}
}

// Each seed draws the axes of a gather, and scatters what that gathers back to where it came from.
func TestGatherAndScatterAxes(t *testing.T) {
	b := newKiln()
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		dims, batch := []int{3, 4, 5}, []int{2, 3}[:random.IntN(3)]
		startAxes, sizes := random.Perm(3)[:1+random.IntN(3)], []int{1 + random.IntN(2), 1 + random.IntN(2), 1 + random.IntN(4)}
		var collapsed []int
		for a, size := range sizes {
			if size == 1 && random.IntN(3) > 0 {
				collapsed = append(collapsed, a)
			}
		}
		offsetAxes := slices.Sorted(slices.Values(random.Perm(len(batch) + 3 - len(collapsed))[len(batch):]))
		vectorAxis := random.IntN(len(batch) + 1)
		indexDims := slices.Insert(slices.Clone(batch), vectorAxis, len(startAxes))
		if len(startAxes) == 1 && vectorAxis == len(batch) {
			indexDims = batch
		}
		starts := make([]int32, shapes.Make(dtypes.Int32, indexDims...).Size())
		for i := range starts {
			starts[i] = random.Int32N(2)
		}
		gather := func(f compute.Function, x compute.Value) (compute.Value, error) {
			return f.Gather(must(f.Reshape(x, dims...)), integersOf(f, starts, indexDims...), vectorAxis, offsetAxes, collapsed, startAxes, sizes, false)
		}
		scatter := func(f compute.Function, x compute.Value) (compute.Value, error) {
			return f.ScatterSum(must(f.Reshape(x, dims...)), integersOf(f, starts, indexDims...), must(gather(f, x)), vectorAxis, offsetAxes, collapsed, startAxes, false, false)
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			for _, op := range []opCase{gather, scatter} {
				wantEqual(t, must(runCase(b, dtypes.Float32, normal(6, 10), op)), must(runCase(goBackend, dtypes.Float32, normal(6, 10), op)))
			}
		})
	}
}

// The counters carry while the bits are drawn.
func TestRandomBitsAreTheGoBackends(t *testing.T) {
	b := newKiln()
	for _, algorithm := range compute.RNGAlgorithmValues()[1:] {
		state := []uint64{0xfedcba9876543210, math.MaxUint64 - 1, 5, 1 << 63, math.MaxUint32}[:algorithm.StateShape().Size()]
		for _, shape := range []shapes.Shape{shapes.Make(dtypes.Uint8, 3, 7), shapes.Make(dtypes.Uint16), shapes.Make(dtypes.Uint32, 32), shapes.Make(dtypes.Uint64, 67)} {
			draw := func(f compute.Function, x []compute.Value) (compute.Value, error) {
				next, bits, err := f.RNGBitGenerator(x[0], shape, algorithm)
				if err != nil {
					return nil, err
				}
				return f.Concatenate(0, next, must(f.Reshape(must(f.ConvertDType(bits, dtypes.Uint64)), shape.Size())))
			}
			t.Run(fmt.Sprint(algorithm, shape), func(t *testing.T) {
				wantEqual(t, must(testutil.Exec1(b, []any{state}, draw)), must(testutil.Exec1(goBackend, []any{state}, draw)))
			})
		}
	}
}

func TestPackedDTypes(t *testing.T) {
	through := func(types ...dtypes.DType) opCase {
		return func(f compute.Function, x compute.Value) (_ compute.Value, err error) {
			for _, dtype := range types {
				if x, err = f.Bitcast(x, dtype); err != nil {
					break
				}
			}
			return x, err
		}
	}
	onEveryISA(t, func(t *testing.T, b compute.Backend) {
		for _, c := range []struct {
			dtype       dtypes.DType
			op          opCase
			input, want any
		}{
			{dtypes.Uint16, through(dtypes.Int4), []int32{0x9f71}, [][]float32{{1, 7, -1, -7}}},
			{dtypes.Int4, through(dtypes.Uint16), [][]int32{{1, 7, -1, -7}}, []float32{0x9f71}},
			{dtypes.Int4, through(dtypes.Uint4), []int32{-1, 3, -8}, []float32{15, 3, 8}},
			{dtypes.Uint4, through(dtypes.Int2), []int32{6, 13, 0}, [][]float32{{-2, 1}, {1, -1}, {0, 0}}},
			{dtypes.Uint2, through(dtypes.Uint4, dtypes.Int8), [][]int32{{1, 0}, {2, 3}}, float32(-31)},
			{dtypes.Int4, withReverse(compute.Function.Add), []int32{7, -8, 2}, []float32{-7, 0, -7}},
			{dtypes.Uint2, through(), []int32{5, -1}, []float32{1, 3}},
			{dtypes.Uint2, through(), []float32{5, -1}, []float32{3, 0}},
		} {
			wantEqual(t, must(runCase(b, c.dtype, c.input, c.op)), c.want)
		}
	})
}

func TestDotGeneralConfig(t *testing.T) {
	for _, c := range []struct {
		operands, accumulator, output dtypes.DType
		input                         []float32
		want                          float32
	}{
		{dtypes.Int8, dtypes.Int32, dtypes.Int32, []float32{-128, -128, 127}, 48897},
		{dtypes.Int8, 0, 0, []float32{16, 3}, 9},
		{dtypes.Int4, dtypes.Int32, dtypes.Int32, []float32{-8, 7}, 113},
		{dtypes.BFloat16, 0, dtypes.Float32, []float32{64, 1}, 4097},
		{dtypes.BFloat16, dtypes.Float32, 0, []float32{64, 1}, 4096},
		{dtypes.Float16, dtypes.Float32, dtypes.Float32, []float32{300, 1}, 90001},
	} {
		wantEqual(t, must(runCase(newKiln(), c.operands, c.input, func(f compute.Function, x compute.Value) (compute.Value, error) {
			return f.DotGeneral(x, []int{0}, nil, x, []int{0}, nil, compute.DotGeneralConfig{AccumulatorDType: c.accumulator, OutputDType: c.output})
		})), c.want)
	}
}

func TestStandardOpsRefuse(t *testing.T) {
	f := newKiln().Builder("refusals").Main()
	of := func(dtype dtypes.DType, dims ...int) compute.Value {
		return must(f.Parameter("", shapes.Make(dtype, dims...), nil))
	}
	x, ids, nibbles, start := of(dtypes.Float32, 3, 4), of(dtypes.Int32, 3), of(dtypes.Int4, 4), of(dtypes.Int32)
	image, axes := of(dtypes.Float32, 1, 2, 5), compute.ConvolveAxesConfig{
		InputChannels: 1, InputSpatial: []int{2}, KernelOutputChannels: 1, KernelSpatial: []int{2}, OutputChannels: 1, OutputSpatial: []int{2}}
	_, _, random := f.RNGBitGenerator(of(dtypes.Uint64, 3), shapes.Make(dtypes.Uint32), compute.RNGChaCha8)
	for i, c := range []struct {
		err       error
		op, cause string
	}{
		{second(f.Gather(x, x, 2, []int{2}, []int{0}, []int{0}, []int{1, 4}, false)), "Gather", "vectors of 1 integers"},
		{second(f.Gather(x, of(dtypes.Int32, 2), 0, []int{0}, []int{0}, []int{0, 0}, []int{1, 4}, false)), "Gather", "along axes [0 0]"},
		{second(f.ScatterSum(x, ids, ids, 1, nil, []int{0, 1}, []int{0}, false, false)), "ScatterSum", "must match"},
		{second(f.ScatterMax(x, ids, of(dtypes.Float32, 3), 1, nil, []int{0, 0}, []int{0}, false, false)), "ScatterMax", "are repeated"},
		{second(f.DynamicSlice(x, []compute.Value{ids}, []int{1, 1})), "DynamicSlice", "each axis needs one integer"},
		{second(f.DynamicUpdateSlice(x, of(dtypes.Float32, 4, 1), []compute.Value{start, start})), "DynamicUpdateSlice", "do not fit"},
		{second(f.ReduceWindow(x, compute.ReduceOpUndefined, nil, nil, nil, nil, nil)), "ReduceWindow", "no reduction"},
		{second(f.ReduceWindow(x, compute.ReduceOpMax, []int{4, 1}, nil, nil, nil, nil)), "ReduceWindow", "larger than"},
		{second(f.SelectAndScatterMax(x, x, []int{2, 2}, nil, nil)), "SelectAndScatterMax", "source shape"},
		{second(f.ConvGeneral(image, image, axes, nil, nil, nil, nil, 1, 1)), "ConvGeneral", "kernelInputChannels"},
		{second(f.ConvGeneral(image, of(dtypes.Float32, 2, 1, 3), axes, []int{0}, nil, nil, nil, 1, 1)), "ConvGeneral", "must be >= 1"},
		{second(f.CumSum(x, 2, compute.CumSumOptions{})), "CumSum", "out of range"},
		{second(f.ReduceBitwiseOr(x)), "ReduceBitwiseOr", "cannot reduce f32"},
		{second(f.ReduceLogicalOr(ids)), "ReduceLogicalOr", "not defined for Int32"},
		{second(f.LogicalAnd(ids, ids)), "LogicalAnd", "not defined for Int32"},
		{second(f.Complex(ids, ids)), "Complex", "not defined for i32"},
		{second(f.Bitcast(start, dtypes.Int64)), "Bitcast", "needs a last axis of 2"},
		{second(f.Add(nibbles, of(dtypes.Int8, 4))), "Add", "types differ"},
		{second(f.Clz(nibbles)), "Clz", "not implemented"},
		{second(f.ReduceSum(nibbles)), "ReduceSum", "not implemented"},
		{random, "RNGBitGenerator", "expected state shape"},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) { wantError(t, c.err, c.op, c.cause) })
	}
}

// Each op of a matrix with a dynamic number of rows gives what it gives for a static one.
func TestStandardOpsKeepDynamicAxes(t *testing.T) {
	pairs, whole := []int{1, 2}, shapes.DynamicDim
	b := newKiln()
	for name, op := range map[string]opCase{
		"gather": func(f compute.Function, x compute.Value) (compute.Value, error) {
			return f.Gather(x, integersOf(f, []int32{2, 9}, 2), 1, []int{0}, []int{1}, []int{1}, []int{whole, 1}, false)
		},
		"scatter": func(f compute.Function, x compute.Value) (compute.Value, error) {
			return f.ScatterSum(x, must(f.ArgMinMax(x, 1, dtypes.Int32, true)), x, 1, []int{1}, []int{0}, []int{0}, false, false)
		},
		"slice and update": func(f compute.Function, x compute.Value) (compute.Value, error) {
			slice := must(f.DynamicSlice(x, []compute.Value{integersOf(f, []int32{0, 2}, 2)}, []int{whole, 2}))
			return f.DynamicUpdateSlice(x, slice, []compute.Value{integersOf(f, []int32{0, 1}, 2)})
		},
		"pool and its gradient": func(f compute.Function, x compute.Value) (compute.Value, error) {
			return f.SelectAndScatterMax(x, must(f.ReduceWindow(x, compute.ReduceOpSum, pairs, nil, nil, nil, nil)), pairs, nil, nil)
		},
		"pad, slice and sum": func(f compute.Function, x compute.Value) (compute.Value, error) {
			padded := must(f.Pad(x, must(f.ReduceMax(x)), compute.PadAxis{}, compute.PadAxis{Start: 1}))
			return f.CumSum(must(f.Slice(padded, []int{0, 0}, []int{whole, 3}, nil)), 0, compute.CumSumOptions{Exclusive: true})
		},
		"bitcast and convolution": func(f compute.Function, x compute.Value) (compute.Value, error) {
			bytes := must(f.ConvertDType(must(f.Bitcast(x, dtypes.Uint4)), dtypes.Int32))
			axes := compute.ConvolveAxesConfig{InputBatch: 1, InputChannels: 2, InputSpatial: []int{0},
				KernelOutputChannels: 1, KernelSpatial: []int{2}, OutputChannels: 1, OutputSpatial: []int{2}}
			return f.ConvGeneral(bytes, must(f.Iota(shapes.Make(dtypes.Int32, 8, 2, 3), 2)), axes, []int{2}, [][2]int{{1, 1}}, nil, nil, 1, 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := programOf(b, func(f compute.Function, x values) values {
				return values{must(f.ConvertDType(must(op(f, x[0])), dtypes.Float32))}
			}, shapes.MakeDynamic(dtypes.Float32, []int{whole, 4}, []string{"rows", ""}))
			for _, rows := range []int{1, 5} {
				wantEqual(t, resultsOf(b, e, normal(rows, 4)), []any{must(runCase(b, dtypes.Float32, normal(rows, 4), op))})
			}
		})
	}
}
