package targets_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/portable"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/microkernels/targets"
	"github.com/kiln/kiln/internal/x86sim"
	"github.com/kiln/kiln/layouts"
)

// onShapes runs a subtest for both lane counts of every target. The simulated
// ones fault on a single byte outside a buffer.
func onShapes(t *testing.T, test func(t *testing.T, on target.Target, widest int)) {
	for _, on := range append(targets.Available()[1:], x86sim.AVX2, x86sim.AVX512) {
		for _, widest := range []int{4, 8} {
			t.Run(fmt.Sprint(on.Description().Name, "/", widest), func(t *testing.T) { test(t, on, widest) })
		}
	}
}

// run returns what a kernel leaves in its buffers, which start as a fixed pattern.
func run(t *testing.T, on target.Target, fn *ir.Func) (buffers [][]byte) {
	t.Helper()
	kernel, err := on.Compile(fn)
	if err := errors.Join(fn.Verify(), err); err != nil {
		t.Fatal(err)
	}
	var pointers []unsafe.Pointer
	for _, m := range fn.Buffers {
		data := memory.New(m.Size * m.DType.Size())
		for i := range data {
			data[i] = byte(0x81+i*37+m.At) &^ 4 // no half is a NaN
		}
		buffers, pointers = append(buffers, data), append(pointers, unsafe.Pointer(&data[0]))
	}
	kernel.Run(pointers, unsafe.Pointer(unsafe.SliceData(memory.New(kernel.Scratch()))), 0, 1)
	return buffers
}

func agreesWithPortable(t *testing.T, on target.Target, fn *ir.Func) {
	t.Helper()
	want := run(t, portable.Target{}, fn)
	for i, got := range run(t, on, fn) {
		if !bytes.Equal(got, want[i]) {
			t.Fatalf("b%d is\n%x, want\n%x, after\n%v", i, got, want[i], fn)
		}
	}
}

func TestMemoryOfEveryTypeAndCount(t *testing.T) {
	onShapes(t, func(t *testing.T, on target.Target, widest int) {
		lanes := on.Description().Lanes(widest)
		for _, dtype := range layouts.DTypes(layouts.Logical | layouts.Number) {
			for count := 1; count <= lanes && dtype.Size() <= widest; count++ {
				b := ir.NewBuilder(lanes)
				zero, from := b.Int(0), b.Argument(dtype, count)
				keep := func(x ir.Value) { b.Store(b.Argument(layouts.DType(b.Type(x)), lanes), zero, x, lanes) }
				store := func(x ir.Value) { b.Store(b.Argument(dtype, count), zero, x, count) }
				keep(b.Load(from, zero, count))
				keep(b.LoadSplat(from, b.Int(count-1)))
				store(b.Load(from, zero, count))
				store(b.LoadSplat(from, zero))
				store(b.Load(b.Argument(layouts.DType(ir.Memory{DType: dtype}.LaneType()), lanes), zero, lanes))
				if dtype == layouts.Float16 {
					keep(b.FromHalf(b.Load(from, zero, count)))
					keep(b.FromHalf(b.LoadSplat(from, zero)))
					keep(b.FromHalf(b.Load(b.Argument(layouts.Uint32, lanes), zero, lanes)))
					store(b.ToHalf(b.FromHalf(b.Load(from, zero, count))))
				}
				agreesWithPortable(t, on, b.Finish())
			}
		}
	})
}

func TestLoadIndex(t *testing.T) {
	onShapes(t, func(t *testing.T, on target.Target, _ int) {
		b := ir.NewBuilder(on.Description().Lanes(8))
		for _, dtype := range []layouts.DType{layouts.Int32, layouts.Int64} {
			b.Store(b.Argument(layouts.Int64, 1), b.Int(0), b.Splat(ir.I64, b.LoadIndex(b.Argument(dtype, 2), b.Int(1))), 1)
		}
		agreesWithPortable(t, on, b.Finish())
	})
}

// Each bit of a source is fixed, or follows a bit of the lane, as in the regular
// patterns that have instructions of their own. Every fourth pattern is arbitrary.
func TestPermutations(t *testing.T) {
	onShapes(t, func(t *testing.T, on target.Target, widest int) {
		lanes, random := on.Description().Lanes(widest), rand.New(rand.NewPCG(1, 2))
		for trial := range 400 {
			b, dtype := ir.NewBuilder(lanes), layouts.Sized(layouts.Unsigned, max(4, widest>>(trial/4%2)))
			load := func() ir.Value { return b.Load(b.Argument(dtype, lanes), b.Int(0), lanes) }
			flipped, bit, second := random.IntN(2*lanes), 1<<random.IntN(4), 1<<random.IntN(5)
			x := b.Permute(load(), load(), func(lane int) int {
				if trial%4 == 0 {
					return random.IntN(2 * lanes)
				}
				return (lane&^bit + min(lane&second, 1)*lanes) ^ flipped
			})
			b.Store(b.Argument(dtype, lanes), b.Int(0), x, lanes)
			agreesWithPortable(t, on, b.Finish())
		}
	})
}

// The second strand's branch reads what the first one's gives.
func TestInterleavedBranchesOnAnyLane(t *testing.T) {
	onShapes(t, func(t *testing.T, on target.Target, widest int) {
		lanes := on.Description().Lanes(widest)
		for lane := range lanes + 1 {
			b := ir.NewBuilder(lanes)
			out, x := b.Argument(layouts.Int32, lanes), b.Ramp(ir.I32, 1)
			mask := b.Equal(x, b.Number(ir.I32, float64(lane)))
			b.Interleave(2, func(strand int) {
				if strand == 0 {
					x = b.Add(b.Add(b.Add(x, x), x), x)
				}
				x = b.WhenAny(mask, []ir.Value{x}, func() []ir.Value { return []ir.Value{b.Add(x, x)} })[0]
			})
			b.Store(out, b.Int(0), x, lanes)
			want := int32(16)
			if lane == lanes {
				want = 4
			}
			if got := layouts.Elements[int32](run(t, on, b.Finish())[0])[1]; got != want {
				t.Errorf("with lane %d of %d: got %d, want %d", lane, lanes, got, want)
			}
		}
	})
}
