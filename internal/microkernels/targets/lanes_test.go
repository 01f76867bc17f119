package targets_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/portable"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/microkernels/targets"
	"github.com/kiln/kiln/internal/microkernels/tile"
	"github.com/kiln/kiln/internal/x86sim"
	"github.com/kiln/kiln/layouts"
)

// onShapes runs a subtest for both lane counts of every target. The simulated
// ones fault on a single byte outside a buffer.
func onShapes(t *testing.T, test func(t *testing.T, on target.Target, widest int)) {
	for _, on := range append(targets.Variants()[1:], x86sim.AVX2, x86sim.AVXVNNI, x86sim.AVX512BF16) {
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

func TestLookup(t *testing.T) {
	onShapes(t, func(t *testing.T, on target.Target, widest int) {
		lanes := on.Description().Lanes(widest)
		for entries := lanes; entries <= 32; entries += lanes {
			b := ir.NewBuilder(lanes)
			in, out := b.Argument(layouts.Uint32, entries), b.Argument(layouts.Uint32, entries)
			var table []ir.Value
			for at := 0; at < entries; at += lanes {
				table = append(table, b.Load(in, b.Int(at), lanes))
			}
			for at := 0; at < entries; at += lanes {
				b.Store(out, b.Int(at), b.Lookup(table, b.Add(b.Ramp(ir.I32, -1), b.Number(ir.I32, float64(entries-1-at)))), lanes)
			}
			fn := b.Finish()
			agreesWithPortable(t, on, fn)
			buffers := run(t, on, fn)
			got, want := layouts.Elements[uint32](buffers[1]), layouts.Elements[uint32](buffers[0])
			if slices.Reverse(want); !slices.Equal(got, want) {
				t.Errorf("%d entries: got %x, want %x", entries, got, want)
			}
		}
	})
}

func TestZipRows(t *testing.T) {
	onShapes(t, func(t *testing.T, on target.Target, widest int) {
		lanes := on.Description().Lanes(widest)
		if on.Description().Scalar || lanes < 4 {
			return
		}
		for _, depths := range []int{2, 4} {
			b := ir.NewBuilder(lanes)
			in, out := b.Argument(layouts.Uint32, depths*lanes), b.Argument(layouts.Uint32, depths*lanes)
			rows := make([]ir.Value, depths)
			for i := range rows {
				rows[i] = b.Load(in, b.Int(i*lanes), lanes)
			}
			for i, words := range tile.ZipRows(b, rows) {
				b.Store(out, b.Int(i*lanes), words, lanes)
			}
			buffers, size := run(t, on, b.Finish()), 4/depths
			for i, got := range buffers[1] {
				if row, column := i%4/size, i/4; got != buffers[0][row*4*lanes+column*size+i%size] {
					t.Fatalf("%d rows %x give %x", depths, buffers[0], buffers[1])
				}
			}
		}
	})
}

func TestDotWords(t *testing.T) {
	onShapes(t, func(t *testing.T, on target.Target, widest int) {
		for _, c := range []struct {
			words     layouts.Words
			x, y      uint64
			sum, want float64
		}{
			{layouts.ByteQuads, 0xffffffff, 0x80808080, 1, 1 - 4*255*128},
			{layouts.ByteQuads, 0x01ff0203, 0x7f7fff00, math.MaxInt32, math.MinInt32 + 256*127 - 3},
			{layouts.Int16Pairs, 0x80008000, 0x80008000, 5, math.MinInt32 + 5},
			{layouts.Int16Pairs, 0x7fff0002, 0xffff0003, 0, 6 - 32767},
			{layouts.BFloat16Pairs, 0x3fc04000, 0xc0803f00, 0.25, 1.5*-4 + 2*0.5 + 0.25},
			{layouts.BFloat16Pairs, 0x00007f80, 0x0000bf80, 1, math.Inf(-1)},
		} {
			if !on.Description().Multiplies(c.words) {
				continue
			}
			lanes, sum := on.Description().Lanes(widest), c.words.Sum()
			b := ir.NewBuilder(lanes)
			dot := b.DotWords(c.words, b.Bits(ir.U32, c.x), b.Bits(ir.U32, c.y), b.Number(ir.Type(sum), c.sum))
			b.Store(b.Argument(sum, lanes), b.Int(0), dot, lanes)
			fn := b.Finish()
			agreesWithPortable(t, on, fn)
			if got := layouts.Elements[uint32](run(t, on, fn)[0])[lanes-1]; uint64(got) != sum.Bits(c.want) {
				t.Errorf("%v of %#x and %#x: got %#x, want %v", c.words, c.x, c.y, got, c.want)
			}
		}
	})
}
