package vmath_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/microkernels/vmath"
)

func TestDivision(t *testing.T) {
	onTargets(t, func(t *testing.T, on target.Target) {
		for _, test := range []func(*testing.T, target.Target){
			testIntegers[int32], testIntegers[int64], testIntegers[uint32], testIntegers[uint64], testRem[float32], testRem[float64],
		} {
			test(t, on)
		}
	})
}

func quotient[T integer](x, y T) T {
	if y == 0 {
		return ^T(0)
	}
	return x / y
}

// testIntegers gives each size of operand whole vectors, so that both paths run,
// and dividends next to a multiple, where an estimate is likeliest to be wrong.
func testIntegers[T integer](t *testing.T, on target.Target) {
	xs, ys := allPairs(edges[T]())
	random, width := rand.New(rand.NewPCG(9, 10)), 8*typeOf[T]().Size()
	for shift := range width {
		for range *samples {
			x, y := T(random.Uint64())>>shift, T(random.Uint64())>>(shift+random.IntN(width-shift))
			multiple := quotient(x, y) * y
			xs, ys = append(xs, x, multiple, multiple-1, multiple+1), append(ys, y, y, y, y)
		}
	}
	expect(t, on, "div", vmath.Div, quotient[T], xs, ys)
	expect(t, on, "rem", vmath.Rem, func(x, y T) T { return x - quotient(x, y)*y }, xs, ys)
	expect(t, on, "mul", (*ir.Builder).Mul, func(x, y T) T { return x * y }, xs, ys)
	expect(t, on, "shiftright", (*ir.Builder).ShiftRight, func(x, y T) T { return x >> uint64(y) }, xs, ys)
	for _, c := range []T{0, 1, 2, 7, 1 << 30, 1 << (width - 1), ^T(0)} {
		expect(t, on, "div by a constant", func(b *ir.Builder, x, _ ir.Value) ir.Value {
			return vmath.Div(b, x, b.Bits(b.Type(x), uint64(c)))
		}, func(x, _ T) T { return quotient(x, c) }, edges[T](), edges[T]())
	}
}

func testRem[T float](t *testing.T, on target.Target) {
	xs, ys := allPairs(edges[T]())
	random := rand.New(rand.NewPCG(11, 12))
	xs, ys = append(xs, randomBits[T](random, 4**samples)...), append(ys, randomBits[T](random, 4**samples)...)
	for shift := range 60 {
		for _, y := range randomBits[T](random, *samples/4) {
			multiple := y * T(random.Int64N(2<<shift))
			xs, ys = append(xs, multiple, T(float64(multiple)*(1-0x1p-53)), multiple*(1-0x1p-24)), append(ys, y, y, y)
		}
	}
	expect(t, on, "rem", vmath.Rem, func(x, y T) T { return T(math.Mod(float64(x), float64(y))) }, xs, ys)
}
