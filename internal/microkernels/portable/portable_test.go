package portable_test

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/portable"
	"github.com/kiln/kiln/layouts"
)

func pointer[T any](data []T) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(data)) }

// compile returns a function that runs the kernel, starting with dirty scratch memory.
func compile(t *testing.T, b *ir.Builder, buffers ...unsafe.Pointer) func(first, end int) {
	t.Helper()
	f := b.Finish()
	kernel, err := portable.Target{}.Compile(f)
	if err := errors.Join(f.Verify(), err); err != nil {
		t.Fatal(err)
	}
	scratch := memory.New(kernel.Scratch())
	for i := range scratch {
		scratch[i] = 0xa5
	}
	return func(first, end int) { kernel.Run(buffers, pointer(scratch), first, end) }
}

// check loads each operand as one vector, and compares what build makes of them with want.
func check[R, T layouts.Element](t *testing.T, name any, build func(*ir.Builder, []ir.Value) ir.Value, want []R, operands ...[]T) {
	t.Helper()
	for _, lanes := range []int{8, 64} {
		b, got := ir.NewBuilder(lanes), make([]R, len(want))
		out, buffers := b.Argument(layouts.DTypeOf[R](), len(got)), []unsafe.Pointer{pointer(got)}
		var values []ir.Value
		for _, operand := range operands {
			values = append(values, b.Load(b.Argument(layouts.DTypeOf[T](), len(operand)), b.Int(0), len(operand)))
			buffers = append(buffers, pointer(operand))
		}
		result := build(b, values)
		if b.Type(result) == ir.Mask {
			result = b.Select(result, b.Bits(ir.U32, 1), b.Bits(ir.U32, 0))
		}
		b.Store(out, b.Int(0), result, len(got))
		compile(t, b, buffers...)(0, 1)
		// The printed forms tell zeros apart, but not NaNs.
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%v of %T %v = %v, want %v", name, operands, operands, got, want)
		}
	}
}

func checkOps[R, T layouts.Element](t *testing.T, wants map[ir.Op][]R, operands ...[]T) {
	t.Helper()
	for op, want := range wants {
		check(t, op, func(b *ir.Builder, x []ir.Value) ir.Value {
			if len(x) == 1 {
				return b.Unary(op, x[0])
			}
			return b.Binary(op, x[0], x[1])
		}, want, operands...)
	}
}

func TestIntegers(t *testing.T) {
	testSigned[int32](t, math.MinInt32)
	testSigned[int64](t, math.MinInt64)
	testUnsigned[uint32](t)
	testUnsigned[uint64](t)
}

func testSigned[T int32 | int64](t *testing.T, least T) {
	x, y := []T{-7, 5, least, 6, -3}, []T{2, 0, -1, 64, -3}
	checkOps(t, map[ir.Op][]T{
		ir.Add:         {-5, 5, ^least, 70, -6},
		ir.Sub:         {-9, 5, least + 1, -58, 0},
		ir.Mul:         {-14, 0, least, 384, 9},
		ir.ShiftLeft:   {-28, 5, 0, 0, 0},
		ir.ShiftRight:  {-2, 5, -1, 0, -1},
		ir.PickGreater: {2, 5, -1, 64, -3},
		ir.PickLess:    {-7, 0, least, 6, -3},
		ir.And:         {0, 0, least, 0, -3},
		ir.Or:          {-5, 5, -1, 70, -3},
		ir.Xor:         {-5, 5, ^least, 70, 0},
	}, x, y)
	checkOps(t, map[ir.Op][]bool{
		ir.Equal:     {false, false, false, false, true},
		ir.Less:      {true, false, true, true, false},
		ir.LessEqual: {true, false, true, true, true},
	}, x, y)
}

func testUnsigned[T uint32 | uint64](t *testing.T) {
	most := ^T(0)
	x, y := []T{most, 5, 1}, []T{1, 0, most}
	checkOps(t, map[ir.Op][]T{
		ir.Add:         {0, 5, 0},
		ir.ShiftRight:  {most / 2, 5, 0},
		ir.PickGreater: {most, 5, most},
	}, x, y)
	checkOps(t, map[ir.Op][]bool{ir.Less: {false, false, true}}, x, y)
}

func TestFloats(t *testing.T) {
	testFloats[float32](t, 0x1p-20)
	testFloats[float64](t, 0x1p-40)
}

func testFloats[T float32 | float64](t *testing.T, small T) {
	nan, inf, minusZero := T(math.NaN()), T(math.Inf(1)), T(math.Copysign(0, -1))
	x, y := []T{3, nan, 1, 0, -1}, []T{2, 1, nan, minusZero, 0}
	checkOps(t, map[ir.Op][]T{
		ir.Add:         {5, nan, nan, 0, -1},
		ir.Sub:         {1, nan, nan, 0, -1},
		ir.Mul:         {6, nan, nan, minusZero, minusZero},
		ir.Div:         {1.5, nan, nan, nan, -inf},
		ir.PickGreater: {3, 1, nan, minusZero, 0},
		ir.PickLess:    {2, 1, nan, minusZero, -1},
	}, x, y)
	checkOps(t, map[ir.Op][]bool{
		ir.Equal:     {false, false, false, true, false},
		ir.NotEqual:  {true, true, true, false, true},
		ir.Less:      {false, false, false, false, true},
		ir.LessEqual: {false, false, false, true, true},
	}, x, y)
	checkOps(t, map[ir.Op][]T{ir.Xor: {-3, 2}}, []T{3, -2}, []T{minusZero, minusZero})
	checkOps(t, map[ir.Op][]T{ir.Sqrt: {1.5, minusZero, nan}}, []T{2.25, minusZero, -1})
	checkOps(t, map[ir.Op][]T{
		ir.Floor: {2, 3, -1, inf},
		ir.Ceil:  {3, 4, minusZero, inf},
		ir.Round: {2, 4, minusZero, inf},
	}, []T{2.5, 3.5, -0.5, inf})
	check(t, "the error of a product", func(b *ir.Builder, x []ir.Value) ir.Value {
		return b.MulAdd(x[0], x[1], b.Sub(b.Bits(b.Type(x[0]), 0), b.Mul(x[0], x[1])))
	}, []T{-small * small}, []T{1 + small}, []T{1 - small})
}

// Each product is just off half a unit of the addend, where rounding twice goes wrong.
func TestMulAddRoundsOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var x, y, z, want []float32
		for range 8 {
			addend := math.Float32frombits(random.Uint32() &^ (1 << 30) >> (random.UintN(2) * 9))
			unit := float64(math.Nextafter32(addend, 2) - addend)
			off := math.Ldexp(1, -10-random.IntN(14))
			p, q := float32((1+off)*unit*0x1p40), float32((1-off)*0x1p-41)*float32(1-2*random.IntN(2))
			sum := new(big.Float).SetPrec(500).SetFloat64(float64(p) * float64(q))
			rounded, _ := sum.Add(sum, big.NewFloat(float64(addend))).Float32()
			x, y, z, want = append(x, p), append(y, q), append(z, addend), append(want, rounded)
		}
		check(t, ir.MulAdd, func(b *ir.Builder, v []ir.Value) ir.Value { return b.MulAdd(v[0], v[1], v[2]) }, want, x, y, z)
	}
}

func TestLanesAndConversions(t *testing.T) {
	check(t, "ramp, splat and swap", func(b *ir.Builder, x []ir.Value) ir.Value {
		_, end := b.Tasks()
		return b.Add(b.Swap(x[0], 2), b.Mul(b.Ramp(ir.I64, -10), b.Splat(ir.I64, b.Plus(end, 1))))
	}, []int64{3, -20, -39, -58}, []int64{1, 2, 3})
	check(t, "masks", func(b *ir.Builder, x []ir.Value) ir.Value {
		return b.Or(b.Not(b.Equal(x[0], b.Bits(ir.U32, 1))), b.LaneMask(func(lane int) bool { return lane == 2 }))
	}, []bool{false, true, true}, []bool{true, false, true})
	convert := func(to ir.Type) func(*ir.Builder, []ir.Value) ir.Value {
		return func(b *ir.Builder, x []ir.Value) ir.Value { return b.Convert(to, x[0]) }
	}
	check(t, ir.Convert, convert(ir.I32), []int32{1, -1}, []float64{1.9, -1.9})
	check(t, ir.Convert, convert(ir.U64), []uint64{math.MaxUint64}, []int32{-1})
	check(t, ir.Convert, convert(ir.I64), []int64{math.MaxUint32}, []uint32{math.MaxUint32})
	check(t, ir.Convert, convert(ir.F32), []float32{0x1p64}, []uint64{math.MaxUint64})
	check(t, ir.Bitcast, func(b *ir.Builder, x []ir.Value) ir.Value { return b.Bitcast(ir.U32, x[0]) }, []uint32{0x3f800000}, []float32{1})
}

func TestControlFlow(t *testing.T) {
	b, got := ir.NewBuilder(2), make([]int64, 4)
	out, spare := b.Argument(layouts.Int64, len(got)), b.Scratch(layouts.Int64, 1)
	first, end := b.Tasks()
	b.Store(spare, b.Int(0), b.Number(ir.I64, 100), 1)
	outer := b.LoadSplat(spare, b.Int(0))
	inits := []ir.Value{b.Number(ir.I64, 1), b.Number(ir.I64, 2), b.Number(ir.I64, 0), b.Int(0)}
	results := b.For(first, end, 2, inits, func(i ir.Value, v []ir.Value) []ir.Value {
		b.Prefetch(out, b.Plus(i, 1000))
		term := b.If(i, b.Int(3), func() []ir.Value { return []ir.Value{outer} }, func() []ir.Value {
			return []ir.Value{b.Splat(ir.I64, i)}
		})
		return []ir.Value{v[1], v[0], b.Add(b.Add(v[2], term[0]), v[0]), b.Add(v[3], i)}
	})
	results[3] = b.Splat(ir.I64, results[3])
	for i, result := range results {
		b.Store(out, b.Int(i), result, 1)
	}
	run := compile(t, b, pointer(got))
	for end, want := range map[int][]int64{0: {1, 2, 0, 0}, 3: {1, 2, 203, 2}, 6: {2, 1, 208, 6}} {
		if run(0, end); !slices.Equal(got, want) {
			t.Errorf("up to %d: got %v, want %v", end, got, want)
		}
	}
	if n := testing.AllocsPerRun(10, func() { run(0, 6) }); n > 0 {
		t.Errorf("a run makes %v allocations", n)
	}
}

func TestLoadIndexKeepsTheSign(t *testing.T) {
	b, data := ir.NewBuilder(4), []int32{-2, 0, 0}
	buffer := b.Argument(layouts.Int32, len(data))
	b.Store(buffer, b.Plus(b.LoadIndex(buffer, b.Int(0)), 4), b.Number(ir.I32, 7), 1)
	compile(t, b, pointer(data))(0, 1)
	if want := []int32{-2, 0, 7}; !slices.Equal(data, want) {
		t.Errorf("got %v, want %v", data, want)
	}
}

func TestAccessOutsideABufferPanics(t *testing.T) {
	b := ir.NewBuilder(4)
	data := b.Argument(layouts.Float32, 8)
	from, to := b.Tasks()
	b.Store(data, to, b.Load(data, from, 3), 3)
	run := compile(t, b, pointer(make([]float32, 16)))
	run(5, 5)
	for _, at := range [][2]int{{6, 0}, {0, 6}, {-1, 0}, {0, -1}} {
		func() {
			defer func() {
				if recover() == nil {
					t.Errorf("copying 3 of 8 elements from %d to %d did not panic", at[0], at[1])
				}
			}()
			run(at[0], at[1])
		}()
	}
}

func TestRegistersAreReused(t *testing.T) {
	b := ir.NewBuilder(32)
	data := b.Argument(layouts.Float32, 32)
	x := b.Load(data, b.Int(0), 32)
	for range 1000 {
		x = b.Add(x, x)
	}
	b.Store(data, b.Int(0), x, 32)
	kernel, err := portable.Target{}.Compile(b.Finish())
	if err != nil {
		t.Fatal(err)
	}
	if kernel.Scratch() > 1024 {
		t.Errorf("two live vectors take %d bytes", kernel.Scratch())
	}
}

func TestUndefinedOperationIsAnError(t *testing.T) {
	b := ir.NewBuilder(4)
	b.Store(b.Argument(layouts.Int32, 4), b.Int(0), b.Unary(ir.Sqrt, b.Ramp(ir.I32, 1)), 4)
	if _, err := (portable.Target{}).Compile(b.Finish()); err == nil {
		t.Error("the square root of an integer compiled")
	}
}
