package vmath_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/microkernels/vmath"
	"github.com/kiln/kiln/layouts"
)

func TestExactFunctions(t *testing.T) {
	onTargets(t, func(t *testing.T, on target.Target) {
		for _, test := range []func(*testing.T, target.Target){
			testExact[int32], testExact[int64], testExact[uint32], testExact[uint64], testExact[float32], testExact[float64],
		} {
			test(t, on)
		}
	})
}

func expect[R, T layouts.Element](t *testing.T, on target.Target, name string, f binary, want func(x, y T) R, xs, ys []T) {
	t.Helper()
	for i, got := range apply[R](t, on, f, xs, ys) {
		if want := want(xs[i], ys[i]); !same(got, want) {
			t.Errorf("%s(%T %v, %v) = %T %v, want %v", name, xs[i], xs[i], ys[i], got, got, want)
			return
		}
	}
}

func testExact[T number](t *testing.T, on target.Target) {
	values := edges[T]()
	expect(t, on, "neg", ignoreY(vmath.Neg), func(x, _ T) T { return -x }, values, values)
	expect(t, on, "abs", ignoreY(vmath.Abs), func(x, _ T) T {
		if math.Signbit(float64(x)) {
			return -x
		}
		return x
	}, values, values)
	expect(t, on, "sign", ignoreY(vmath.Sign), func(x, _ T) T {
		if x > 0 || x < 0 {
			return T(math.Copysign(1, float64(x)))
		}
		return x
	}, values, values)

	xs, ys := allPairs(values)
	expect(t, on, "max", vmath.Max, func(x, y T) T { return max(x, y) }, xs, ys)
	expect(t, on, "min", vmath.Min, func(x, y T) T { return min(x, y) }, xs, ys)
	for _, c := range []float64{0, math.Copysign(0, -1), 1, -1.5, math.Inf(1), math.Inf(-1), math.NaN()} {
		bound := nearest[T](c)
		expect(t, on, "max with a constant", func(b *ir.Builder, x, _ ir.Value) ir.Value {
			return vmath.Max(b, x, b.Number(b.Type(x), c))
		}, func(x, _ T) T { return max(x, bound) }, values, values)
		expect(t, on, "min with a constant", func(b *ir.Builder, x, _ ir.Value) ir.Value {
			return vmath.Min(b, b.Number(b.Type(x), c), x)
		}, func(x, _ T) T { return min(x, bound) }, values, values)
	}

	values = append(values, randomBits[T](rand.New(rand.NewPCG(1, 2)), 2000)...)
	// Rounding these to a float64 first would make a false tie for a float32.
	for _, n := range []int64{1<<60 + 1<<36 + 1, 1<<60 + 3<<36 - 1, 1<<53 + 1<<29 + 1} {
		values = append(values, T(n), T(-n))
	}
	for _, test := range []func(*testing.T, target.Target, []T){
		testConvert[int32, T], testConvert[int64, T], testConvert[uint32, T], testConvert[uint64, T], testConvert[float32, T], testConvert[float64, T],
	} {
		test(t, on, values)
	}
	expect(t, on, "convert through a mask", func(b *ir.Builder, x, _ ir.Value) ir.Value {
		return vmath.Convert(b, b.Type(x), vmath.Convert(b, ir.Mask, x))
	}, func(x, _ T) T {
		if x != 0 {
			return 1
		}
		return 0
	}, values, values)
}

// nearest converts as DType.Bits does, which saturates.
func nearest[T number](x float64) T {
	if typeOf[T]().Is(layouts.Float) {
		return T(x)
	}
	return T(layouts.DTypeOf[T]().Bits(x))
}

func testConvert[To, From number](t *testing.T, on target.Target, values []From) {
	expect(t, on, "convert", func(b *ir.Builder, x, _ ir.Value) ir.Value {
		return vmath.Convert(b, typeOf[To](), x)
	}, func(x, _ From) To {
		if typeOf[From]().Is(layouts.Float) {
			return nearest[To](float64(x))
		}
		return To(x)
	}, values, values)
}

func TestPowersThatAreFloatsAreExact(t *testing.T) {
	onTargets(t, func(t *testing.T, on target.Target) {
		testExactPowers[float32](t, on)
		testExactPowers[float64](t, on)
	})
}

func testExactPowers[T float](t *testing.T, on target.Target) {
	var xs, ys []T
	for x := T(2); x < 4096; x++ {
		xs, ys = append(xs, x*x), append(ys, 0.5)
		for y, power := T(1), x; power < 1<<24; y, power = y+1, power*x {
			xs, ys = append(xs, -x), append(ys, y)
		}
	}
	expect(t, on, "pow", vmath.Pow, func(x, y T) T { return T(math.Pow(float64(x), float64(y))) }, xs, ys)
}

// The functions in the inner loops of common models must not grow unnoticed.
func TestInstructionCounts(t *testing.T) {
	relu := func(b *ir.Builder, x ir.Value) ir.Value { return vmath.Max(b, x, b.Number(ir.F32, 0)) }
	for name, c := range map[string]struct {
		f    func(*ir.Builder, ir.Value) ir.Value
		most int
	}{"relu": {relu, 2}, "exp": {vmath.Exp, 16}, "logistic": {vmath.Logistic, 16}, "tanh": {vmath.Tanh, 19}} {
		b := ir.NewBuilder(8)
		data := b.Argument(layouts.Float32, 8)
		b.Store(data, b.Int(0), c.f(b, b.Load(data, b.Int(0), 8)), 8)
		fn, count := b.Finish(), 0
		for _, v := range fn.Body.Code {
			if op := fn.Instrs[v].Op; op != ir.Bitcast && !op.IsMemory() {
				count++
			}
		}
		if count > c.most {
			t.Errorf("%s takes %d instructions, want at most %d:\n%v", name, count, c.most, fn)
		}
	}
}
