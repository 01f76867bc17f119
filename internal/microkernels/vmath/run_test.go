package vmath_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/microkernels/targets"
	"github.com/kiln/kiln/layouts"
)

type (
	float   interface{ float32 | float64 }
	integer interface {
		int32 | int64 | uint32 | uint64
	}
	number interface{ integer | float }

	binary = func(b *ir.Builder, x, y ir.Value) ir.Value
)

func typeOf[T layouts.Element]() ir.Type { return ir.Type(layouts.DTypeOf[T]()) }

func ignoreY(f func(*ir.Builder, ir.Value) ir.Value) binary {
	return func(b *ir.Builder, x, _ ir.Value) ir.Value { return f(b, x) }
}

// onTargets runs a subtest for each target that this machine has.
func onTargets(t *testing.T, test func(*testing.T, target.Target)) {
	if len(targets.Available()) == 0 {
		t.Fatal("no targets")
	}
	for _, on := range targets.Available() {
		t.Run(on.Description().Name, func(t *testing.T) { test(t, on) })
	}
}

// apply returns f(xs[i], ys[i]) for each i. Every target must be able to compile f.
func apply[R, T layouts.Element](t *testing.T, on target.Target, f binary, xs, ys []T) []R {
	t.Helper()
	return layouts.Elements[R](applyToBytes(t, on, f, layouts.DTypeOf[R](), layouts.DTypeOf[T](), layouts.Bytes(xs), layouts.Bytes(ys)))
}

func applyToBytes(t *testing.T, on target.Target, f binary, out, in layouts.DType, xs, ys []byte) []byte {
	t.Helper()
	size := len(xs) / in.Size()
	b := ir.NewBuilder(on.Description().Lanes(max(in.Size(), out.Size())))
	x, y, result := b.Argument(in, size), b.Argument(in, size), b.Argument(out, size)
	vector := func(i ir.Value, count int) {
		b.Store(result, i, f(b, b.Load(x, i, count), b.Load(y, i, count)), count)
	}
	tail := size % b.Lanes()
	b.Loop(b.Int(0), b.Int(size-tail), b.Lanes(), func(i ir.Value) { vector(i, b.Lanes()) })
	if tail > 0 {
		vector(b.Int(size-tail), tail)
	}
	fn := b.Finish()
	kernel, err := on.Compile(fn)
	if err := errors.Join(fn.Verify(), err); err != nil {
		t.Fatal(err)
	}
	results := memory.New(size * out.Size())
	buffers := []unsafe.Pointer{unsafe.Pointer(&xs[0]), unsafe.Pointer(&ys[0]), unsafe.Pointer(&results[0])}
	kernel.Run(buffers, unsafe.Pointer(unsafe.SliceData(memory.New(kernel.Scratch()))), 0, 1)
	return results
}

// same tells zeros apart, but not NaNs.
func same[T layouts.Element](x, y T) bool {
	return x == y && x != *new(T) || fmt.Sprint(x) == fmt.Sprint(y)
}

var special = []float64{0, 0.5, 1, 1.5, 2, 3, 0x1p-149, 0x1p-126, 0x1p-1074, 0x1p-1022,
	0x1p24 - 1, 0x1p31, 0x1p32, 0x1p53 - 1, 0x1p63, 0x1p64, math.MaxFloat32, math.MaxFloat64, math.Inf(1), math.NaN()}

// edges returns the special values of a type, and their neighbours.
func edges[T number]() []T {
	var xs []T
	if !typeOf[T]().Is(layouts.Float) {
		for power := T(1); power != 0; power += power {
			xs = append(xs, power-1, power, power+1, -power, -power-1)
		}
		return xs
	}
	for _, x := range special {
		for _, near := range []float64{x, x * (1 - 0x1p-24), x * (1 + 0x1p-23), x * (1 - 0x1p-53), x * (1 + 0x1p-52)} {
			xs = append(xs, T(near), -T(near))
		}
	}
	return xs
}

// randomBits returns n values of every magnitude.
func randomBits[T number](random *rand.Rand, n int) []T {
	xs := make([]T, n)
	data := layouts.Bytes(xs)
	for i := range data {
		data[i] = byte(random.Uint32())
	}
	return xs
}

func allPairs[T any](values []T) (xs, ys []T) {
	for _, x := range values {
		for _, y := range values {
			xs, ys = append(xs, x), append(ys, y)
		}
	}
	return xs, ys
}
