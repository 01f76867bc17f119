package arm64_test

import (
	"slices"
	"testing"
	"unsafe"

	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/arm64"
	"github.com/kiln/kiln/internal/microkernels/arm64/asm"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/vmath"
	"github.com/kiln/kiln/layouts"
)

const lanes = 4

func generate(t *testing.T, fn *ir.Func) []asm.Inst {
	t.Helper()
	p, err := arm64.NEON.Generate(fn)
	if err != nil {
		t.Fatal(err)
	}
	return p.Insts
}

func TestMaxAndMinAreOneInstruction(t *testing.T) {
	for name, build := range map[string]func(b *ir.Builder, x, y ir.Value) ir.Value{"fmax/4s": vmath.Max, "fmin/4s": vmath.Min} {
		for _, bound := range []float64{-1, 0, 6} {
			b := ir.NewBuilder(lanes)
			buffer := b.Argument(layouts.Float32, 2*lanes)
			x, y := b.Load(buffer, b.Int(0), lanes), b.Number(ir.F32, bound)
			if bound < 0 {
				y = b.Load(buffer, b.Int(lanes), lanes)
			}
			b.Store(buffer, b.Int(0), build(b, x, y), lanes)
			if code := generate(t, b.Finish()); count(code, name) != 1 || count(code, "fcmgt/4s") > 0 {
				t.Errorf("%s with %v:\n%s", name, bound, asm.Listing(code))
			}
		}
	}
}

// The kernel has more constants and spills than an offset reaches, and elements at every kind of distance.
func TestFarOffsets(t *testing.T) {
	const vectors, stride = 4200, 1021
	b := ir.NewBuilder(lanes)
	buffer, _ := b.Argument(layouts.Int32, vectors*stride), b.Scratch(layouts.Int32, 1<<15)
	first, _ := b.Tasks()
	at := func(i int) ir.Value { return b.Plus(first, (i-vectors/2)*stride) }
	var sums []ir.Value
	for i := range vectors {
		sums = append(sums, b.Add(b.Load(buffer, at(i), lanes), b.Number(ir.I32, float64(i))))
	}
	for i, sum := range slices.Backward(sums) {
		b.Store(buffer, at(vectors-1-i), sum, lanes)
	}
	fn := b.Finish()
	if count(generate(t, fn), "add/high") == 0 {
		t.Error("nothing is far")
	}
	if !arm64.NEON.Runs() {
		return
	}
	kernel, err := arm64.NEON.Compile(fn)
	if err != nil {
		t.Fatal(err)
	}
	data := make([]int32, vectors*stride)
	for i := range vectors {
		data[i*stride+3] = int32(i)
	}
	kernel.Run([]unsafe.Pointer{unsafe.Pointer(&data[0])}, unsafe.Pointer(&memory.New(kernel.Scratch())[0]), vectors/2*stride, 0)
	for i := range vectors {
		if got, j := data[i*stride:][:lanes+1], int32(vectors-1-i); !slices.Equal(got, []int32{j, j, j, 2 * j, 0}) {
			t.Fatalf("vector %d is %v", i, got)
		}
	}
}
