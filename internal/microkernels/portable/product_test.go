package portable_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/portable"
	"github.com/kiln/kiln/internal/microkernels/tile"
	"github.com/kiln/kiln/internal/microkernels/vmath"
	"github.com/kiln/kiln/layouts"
)

// product is a register tile whose tasks are its depths.
type product struct {
	left, right                  layouts.DType
	rows, columns, depth, unroll int
	// opaque hides from the executor that the addresses grow evenly.
	opaque bool
}

// compile returns a function that gives the bits of the sums over some depths.
func (p product) compile(t *testing.T) func(first, end int) []byte {
	const lanes = 16
	b, sum, random := ir.NewBuilder(lanes), p.left.Wide(), rand.New(rand.NewPCG(1, 2))
	var buffers []unsafe.Pointer
	operand := func(dtype layouts.DType, size int) ir.Buffer {
		data := memory.New(size*dtype.Size() + 8)
		for i := range size {
			copy(data[i*dtype.Size():], layouts.Bytes([]uint64{dtype.Bits(random.NormFloat64())}))
		}
		buffers = append(buffers, pointer(data))
		return b.Argument(dtype, size)
	}
	left, right := operand(p.left, p.rows*p.depth), operand(p.right, p.depth*p.columns)
	out, results := b.Argument(sum, p.rows*p.columns), memory.New(p.rows*p.columns*sum.Size())
	vectors, count := (p.columns+lanes-1)/lanes, func(vector int) int { return min(lanes, p.columns-vector*lanes) }
	first, end := b.Tasks()
	sums := tile.Product{Rows: p.rows, Vectors: vectors, Unroll: p.unroll,
		Left: func(row int, k ir.Value) ir.Value {
			if p.opaque {
				k = b.PickGreater(k, b.Int(-1))
			}
			return vmath.Cast(b, sum, p.left, b.LoadSplat(left, b.Plus(k, row*p.depth)))
		},
		Right: func(vector int, k ir.Value) ir.Value {
			return vmath.Cast(b, sum, p.right, b.Load(right, b.Plus(b.Times(k, p.columns), vector*lanes), count(vector)))
		},
	}.Accumulate(b, tile.Range{First: first, End: end, Extent: p.depth}, slices.Repeat([]ir.Value{b.Number(ir.Type(sum), 1)}, p.rows*vectors))
	for i, x := range sums {
		b.Store(out, b.Int(i/vectors*p.columns+i%vectors*lanes), x, count(i%vectors))
	}
	run := compile(t, b, append(buffers, pointer(results))...)
	return func(first, end int) []byte {
		run(first, end)
		return results
	}
}

func TestDepthLoopsGiveTheBitsOfPlainOnes(t *testing.T) {
	f32, f64, bf16 := layouts.Float32, layouts.Float64, layouts.BFloat16
	for _, types := range [][2]layouts.DType{{f32, f32}, {f32, bf16}, {bf16, f32}, {bf16, bf16}, {f64, f64}, {f32, layouts.Float16}} {
		for _, size := range [][4]int{{1, 1, 1, 1}, {1, 39, 21, 2}, {3, 10, 9, 3}, {6, 32, 131, 1}, {8, 23, 70, 2}} {
			p := product{left: types[0], right: types[1], rows: size[0], columns: size[1], depth: size[2], unroll: size[3]}
			fast := p.compile(t)
			p.opaque = true
			plain := p.compile(t)
			for _, depths := range [][2]int{{0, p.depth}, {p.unroll, p.depth}, {0, 0}} {
				if !slices.Equal(fast(depths[0], depths[1]), plain(depths[0], depths[1])) {
					t.Errorf("%+v differs over depths %v", p, depths)
				}
			}
		}
	}
}

func TestDepthLoopOutsideABufferPanics(t *testing.T) {
	run := product{left: layouts.Float32, right: layouts.Float32, rows: 3, columns: 4, depth: 70, unroll: 1}.compile(t)
	for _, depths := range [][2]int{{0, 71}, {-1, 70}} {
		t.Run(fmt.Sprint(depths), func(t *testing.T) {
			defer func() {
				if recover() == nil {
					t.Error("it did not panic")
				}
			}()
			run(depths[0], depths[1])
		})
	}
}

func TestOwnFunctionsAreWithinOneUnit(t *testing.T) {
	const lanes = 32
	var xs []float32
	for bits := uint64(0); bits < 1<<32; bits += 1<<16 + 1 {
		xs = append(xs, math.Float32frombits(uint32(bits)))
	}
	for name, f := range map[string]struct {
		build func(*ir.Builder, ir.Value) ir.Value
		want  func(float64) float64
	}{"exp": {vmath.Exp, math.Exp}, "tanh": {vmath.Tanh, math.Tanh}, "logistic": {vmath.Logistic, func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }}} {
		b, got := ir.NewBuilder(lanes), make([]float32, len(xs))
		in, out := b.Argument(layouts.Float32, len(xs)), b.Argument(layouts.Float32, len(xs))
		b.Loop(b.Int(0), b.Int(len(xs)), lanes, func(i ir.Value) { b.Store(out, i, f.build(b, b.Load(in, i, lanes)), lanes) })
		kernel, err := portable.Target{OwnFunctions: true}.Compile(b.Finish())
		if err != nil {
			t.Fatal(err)
		}
		kernel.Run([]unsafe.Pointer{pointer(xs), pointer(got)}, pointer(memory.New(kernel.Scratch())), 0, 1)
		for i, x := range xs {
			want := f.want(float64(x))
			size := float32(math.Abs(want))
			unit := float64(math.Nextafter32(size, math.MaxFloat32) - size)
			if got[i] != float32(want) && !(math.Abs(float64(got[i])-want) < unit) && !(math.IsNaN(want) && got[i] != got[i]) {
				t.Fatalf("%s(%v) = %v, want %v", name, x, got[i], want)
			}
		}
	}
}

// The indices are data, so the prefetches are made, but only those inside the buffer may be.
func TestPrefetchesStayInsideTheirBuffer(t *testing.T) {
	indices, table, got := slices.Repeat([]int64{3, -1 << 40, 1 << 40, 4}, 50), []int32{1, 2, 3, 4}, make([]int32, 1)
	b := ir.NewBuilder(4)
	numbers, from, out := b.Argument(layouts.Int64, len(indices)), b.Argument(layouts.Int32, len(table)), b.Argument(layouts.Int32, 1)
	total := b.For(b.Int(0), b.Int(len(indices)), 1, []ir.Value{b.Bits(ir.I32, 0)}, func(i ir.Value, total []ir.Value) []ir.Value {
		number := b.LoadIndex(numbers, i)
		b.Prefetch(from, number)
		return []ir.Value{b.Add(total[0], b.LoadSplat(from, b.PickLess(b.PickGreater(number, b.Int(0)), b.Int(3))))}
	})
	b.Store(out, b.Int(0), total[0], 1)
	compile(t, b, pointer(indices), pointer(table), pointer(got))(0, 1)
	if want := int32(50 * (4 + 1 + 4 + 4)); got[0] != want {
		t.Errorf("got %d, want %d", got[0], want)
	}
}
