package tile_test

import (
	"slices"
	"testing"
	"unsafe"

	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/microkernels/targets"
	"github.com/kiln/kiln/internal/microkernels/tile"
	"github.com/kiln/kiln/internal/x86sim"
	"github.com/kiln/kiln/layouts"
)

// bench runs kernels of one type on one target.
type bench struct {
	*testing.T
	target target.Target
	dtype  layouts.DType
	lanes  int
}

func onEveryTarget(t *testing.T, test func(bench)) {
	for _, tg := range append(targets.Available(), x86sim.AVX2, x86sim.AVX512) {
		for _, dtype := range []layouts.DType{layouts.Float32, layouts.Float64, layouts.Int32} {
			d := tg.Description()
			t.Run(d.Name+"/"+dtype.String(), func(t *testing.T) { test(bench{t, tg, dtype, d.Lanes(dtype.Size())}) })
		}
	}
}

// kernel reads and writes one buffer each.
type kernel struct {
	*ir.Builder
	in, out ir.Buffer
}

func (k kernel) row(i int) ir.Value { return k.Load(k.in, k.Int(i*k.Lanes()), k.Lanes()) }

// check runs a kernel on tasks first to end. Its output starts as zeros.
func (b bench) check(input, want []int, first, end int, write func(kernel)) {
	b.Helper()
	builder := ir.NewBuilder(b.lanes)
	write(kernel{builder, builder.Argument(b.dtype, len(input)), builder.Argument(b.dtype, len(want))})
	fn := builder.Finish()
	if err := fn.Verify(); err != nil {
		b.Fatal(err)
	}
	compiled, err := b.target.Compile(fn)
	if err != nil {
		b.Fatal(err)
	}
	runs := map[layouts.DType]func(target.Kernel, []int, int, int, int) []int{
		layouts.Float32: run[float32], layouts.Float64: run[float64], layouts.Int32: run[int32]}
	if got := runs[b.dtype](compiled, input, len(want), first, end); !slices.Equal(got, want) {
		b.Fatalf("tasks %d to %d:\ngot  %v\nwant %v", first, end, got, want)
	}
}

func run[T float32 | float64 | int32](k target.Kernel, input []int, outputs, first, end int) []int {
	in, out := generate(len(input), func(i int) T { return T(input[i]) }), make([]T, outputs)
	k.Run([]unsafe.Pointer{unsafe.Pointer(&in[0]), unsafe.Pointer(&out[0])}, unsafe.Pointer(&memory.New(k.Scratch() + 1)[0]), first, end)
	return generate(outputs, func(i int) int { return int(out[i]) })
}

func generate[T any](n int, element func(i int) T) []T {
	elements := make([]T, n)
	for i := range elements {
		elements[i] = element(i)
	}
	return elements
}

func counting(n int) []int { return generate(n, func(i int) int { return i + 1 }) }

func TestTranspose(t *testing.T) {
	onEveryTarget(t, func(b bench) {
		n := b.lanes
		b.check(counting(n*n), generate(n*n, func(i int) int { return i%n*n + i/n + 1 }), 0, 1, func(k kernel) {
			rows := generate(n, k.row)
			tile.Transpose(k.Builder, rows)
			for i, row := range rows {
				k.Store(k.out, k.Int(i*n), row, n)
			}
		})
	})
}

func TestGather(t *testing.T) {
	onEveryTarget(t, func(b bench) {
		for count := 1; count <= b.lanes; count++ {
			b.check(counting(count*b.lanes), generate(count, func(i int) int { return i*b.lanes + i + 1 }), 0, 1, func(k kernel) {
				rows := generate(count, k.row)
				k.Store(k.out, k.Int(0), tile.Gather(k.Builder, count, func(lane int) ir.Value { return rows[lane] }), count)
			})
		}
	})
}

// The buffers end at the outermost elements, and the simulators fault beyond them.
func TestStrides(t *testing.T) {
	onEveryTarget(t, func(b bench) {
		for _, stride := range []int{-33, -3, -2, -1, 1, 2, 3, 4, 7, 40} {
			for count := 1; count <= b.lanes; count++ {
				first := max(0, (1-count)*stride)
				spread := make([]int, max(first, (count-1)*stride)+1)
				for lane := range count {
					spread[first+lane*stride] = lane + 1
				}
				b.check(spread, counting(count), 0, 1, func(k kernel) {
					k.Store(k.out, k.Int(0), tile.Load(k.Builder, k.in, k.Int(first), stride, count), count)
				})
				b.check(counting(b.lanes), spread, 0, 1, func(k kernel) {
					tile.Store(k.Builder, k.out, k.Int(first), k.row(0), stride, count)
				})
			}
		}
	})
}

func TestLane(t *testing.T) {
	onEveryTarget(t, func(b bench) {
		b.check(counting(b.lanes), counting(b.lanes), 0, 1, func(k kernel) {
			for lane := range b.lanes {
				k.Store(k.out, k.Int(lane), tile.Lane(k.Builder, k.row(0), lane), 1)
			}
		})
	})
}

func TestFoldOfTheFirstLanes(t *testing.T) {
	onEveryTarget(t, func(b bench) {
		b.check(counting(b.lanes), generate(b.lanes, func(i int) int { return (i + 1) * (i + 2) / 2 }), 0, 1, func(k kernel) {
			for i := range b.lanes {
				x := k.Select(tile.First(k.Builder, i+1), k.row(0), k.Number(ir.Type(b.dtype), 0))
				k.Store(k.out, k.Int(i), tile.Fold(k.Builder, x, i+1, k.Add), 1)
			}
		})
	})
}

func TestAChunkIsWalkedExactlyOnce(t *testing.T) {
	const step, size = 3, 6
	onEveryTarget(t, func(b bench) {
		for _, extent := range []int{1, 3, 5, 6, 7, 12, 15, 17} {
			for first := 0; first < extent; first += size {
				want := make([]int, extent)
				copy(want[first:], counting(min(first+size, extent))[first:])
				b.check(counting(extent), want, first, first+1, func(k kernel) {
					start, _ := k.Tasks()
					tile.Chunk(k.Builder, start, size, extent).Walk(k.Builder, step, func(at ir.Value, count int) {
						k.Store(k.out, at, k.Add(k.Load(k.out, at, count), k.Load(k.in, at, count)), count)
					})
				})
			}
		}
	})
}

func TestProduct(t *testing.T) {
	onEveryTarget(t, func(b bench) {
		// The last tile does not fit the registers.
		for _, c := range []struct{ rows, vectors, depth, unroll int }{{1, 1, 1, 1}, {6, 2, 19, 4}, {2, 5, 16, 8}, {3, 3, 3, 4}, {9, 4, 5, 2}} {
			columns := c.vectors * b.lanes
			right, sums := c.rows*c.depth, c.rows*columns
			input := generate(right+c.depth*columns, func(i int) int { return i*i%23 - 11 })
			want := generate(sums, func(i int) int {
				sum := 7
				for d := range c.depth {
					sum += input[i/columns*c.depth+d] * input[right+d*columns+i%columns]
				}
				return sum
			})
			b.check(input, want, 0, 1, func(k kernel) {
				number := func(x float64) ir.Value { return k.Number(ir.Type(b.dtype), x) }
				product := tile.Product{
					Rows: c.rows, Vectors: c.vectors, Unroll: c.unroll,
					Left: func(row int, d ir.Value) ir.Value { return k.LoadSplat(k.in, k.Plus(d, row*c.depth)) },
					Right: func(vector int, d ir.Value) ir.Value {
						return k.Load(k.in, k.Plus(k.Times(d, columns), right+vector*b.lanes), b.lanes)
					},
				}
				start := slices.Repeat([]ir.Value{number(7)}, c.rows*c.vectors)
				for i, sum := range product.Accumulate(k.Builder, tile.Whole(k.Builder, c.depth), start) {
					k.Store(k.out, k.Int(i*b.lanes), sum, b.lanes)
				}
			})
		}
	})
}
