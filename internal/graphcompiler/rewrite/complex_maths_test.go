package rewrite_test

import (
	"flag"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"testing"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

var samples = flag.Int("samples", 4000, "for each complex function and type")

func applied(op graph.Op) func(nodes) *graph.Node {
	return func(p nodes) *graph.Node { return graph.Apply(op, p[:op.Arity()]...) }
}

// scattered returns points of a type at any angle. Half have moduli near 1, and
// the rest have any exponent between two bounds.
func scattered(r *rand.Rand, dtype layouts.DType, least, most float64) []complex128 {
	return tabulate(*samples, func(i int) complex128 {
		exponent := least + r.Float64()*(most-least)
		if i%2 == 0 {
			exponent = 2 * r.NormFloat64()
		}
		z := cmplx.Rect(math.Exp2(min(exponent, most)), 2*math.Pi*r.Float64())
		if dtype == layouts.Complex64 {
			return complex128(complex64(z))
		}
		return z
	})
}

// series sums coefficient(k) zᵏ from k = 1, for a small z.
func series(z complex128, coefficient func(k float64) float64) (sum complex128) {
	for k := 60.0; k > 0; k-- {
		sum = (sum + complex(coefficient(k), 0)) * z
	}
	return sum
}

func expm1(z complex128) complex128 {
	if cmplx.Abs(z) < 1 {
		return series(z, func(k float64) float64 { return 1 / math.Gamma(k+1) })
	}
	return cmplx.Exp(z/2) * 2 * cmplx.Sinh(z/2)
}

func log1p(z complex128) complex128 {
	if cmplx.Abs(z) < 0.5 {
		return series(z, func(k float64) float64 { return -math.Pow(-1, k) / k })
	}
	return cmplx.Log(1 + z)
}

func TestComplexAccuracy(t *testing.T) {
	unary := func(f func(complex128) complex128) func(x, _ complex128) complex128 {
		return func(x, _ complex128) complex128 { return f(x) }
	}
	const whole = 1000 // no bound on the exponent but the type's
	for _, f := range []struct {
		op        graph.Op
		reference func(x, y complex128) complex128
		most      float64 // exponent of the operands
		bound     float64 // in epsilons of the result's modulus, with room for the reference's own error
	}{
		{graph.OpMul, func(x, y complex128) complex128 { return x * y }, 60, 2},
		{graph.OpDiv, func(x, y complex128) complex128 { return x / y }, whole, 3},
		{graph.OpAbs, func(x, _ complex128) complex128 { return complex(cmplx.Abs(x), 0) }, whole, 3},
		{graph.OpSign, func(x, _ complex128) complex128 { return x / complex(cmplx.Abs(x), 0) }, whole, 3},
		{graph.OpSqrt, unary(cmplx.Sqrt), whole, 3},
		{graph.OpExp, unary(cmplx.Exp), 6, 5},
		{graph.OpExpm1, unary(expm1), 6, 6},
		{graph.OpLog, func(x, _ complex128) complex128 {
			if cmplx.Abs(x-1) < 0.5 {
				return log1p(x - 1)
			}
			return cmplx.Log(x)
		}, whole, 4},
		{graph.OpLog1p, unary(log1p), whole, 4},
		{graph.OpSin, unary(cmplx.Sin), 6, 6},
		{graph.OpCos, unary(cmplx.Cos), 6, 6},
		{graph.OpTanh, func(x, _ complex128) complex128 { return cmplx.Sinh(x) / cmplx.Cosh(x) }, 6, 7},
		{graph.OpLogistic, func(x, _ complex128) complex128 { return cmplx.Exp(x/2) / (2 * cmplx.Cosh(x/2)) }, 6, 7},
		{graph.OpPow, cmplx.Pow, 2, 4},
	} {
		for dtype, format := range map[layouts.DType]struct{ epsilon, octaves float64 }{
			layouts.Complex64: {0x1p-23, 126}, layouts.Complex128: {0x1p-52, 1022},
		} {
			r, worst := rand.New(rand.NewPCG(2, 3)), 0.0
			most := min(f.most, format.octaves)
			x, y := scattered(r, dtype, -min(format.octaves, whole), most), scattered(r, dtype, -most, most)
			for i, got := range evaluateComplex(t, dtype, applied(f.op), x, y) {
				want := f.reference(x[i], y[i])
				if math.Abs(math.Log2(cmplx.Abs(want))) > format.octaves-1 {
					continue
				}
				off := cmplx.Abs(got-want) / cmplx.Abs(want) / format.epsilon
				if f.op == graph.OpPow && dtype == layouts.Complex128 {
					off /= 1 + cmplx.Abs(y[i]*cmplx.Log(x[i]))
				}
				if worst = max(worst, off); !(off <= f.bound) {
					t.Errorf("%v %v(%v, %v) = %v, want %v: %.1f epsilons", dtype, f.op, x[i], y[i], got, want, off)
					break
				}
			}
			t.Logf("%v %v: %.2f", dtype, f.op, worst)
		}
	}
}

func TestComplexEdges(t *testing.T) {
	inf, nan, minus0 := math.Inf(1), math.NaN(), math.Copysign(0, -1)
	for dtype, format := range map[layouts.DType]struct{ huge, tiny, overflows, tolerance float64 }{
		layouts.Complex64: {0x1p127, 0x1p-149, 100, 1e-6}, layouts.Complex128: {0x1p1023, 0x1p-1074, 720, 1e-14},
	} {
		huge, tiny, half := format.huge, format.tiny, math.Exp(format.overflows/2)
		same := func(got, want float64) bool {
			return math.IsNaN(got) && math.IsNaN(want) || math.Signbit(got) == math.Signbit(want) &&
				(got == want || math.Abs(got/want-1) <= format.tolerance)
		}
		for op, cases := range map[graph.Op][][3]complex128{ // two operands and the result
			graph.OpAbs: {{0, 0, 0}, {5 + 12i, 0, 13}, {complex(huge, huge), 0, complex(huge*math.Sqrt2, 0)},
				{complex(3*tiny, 4*tiny), 0, complex(5*tiny, 0)}, {complex(nan, -inf), 0, complex(inf, 0)}, {complex(nan, 1), 0, complex(nan, 0)}},
			graph.OpSign: {{complex(minus0, 0), 0, complex(minus0, 0)}, {complex(3*tiny, -4*tiny), 0, 0.6 - 0.8i}, {complex(huge, 0), 0, 1}},
			graph.OpDiv: {{complex(huge, huge), complex(huge, huge), 1}, {complex(3*tiny, tiny), complex(2*tiny, tiny), 1.4 - 0.2i},
				{complex(huge, huge), 1 + 1i, complex(huge, 0)}, {1 - 2i, 0, complex(inf, -inf)}, {0, 0, complex(nan, nan)},
				{2 + 1i, complex(inf, -inf), 0}, {6 + 3i, 3i, 1 - 2i}, {1 + 1i, complex(nan, 1), complex(nan, nan)}},
			graph.OpSqrt: {{-4, 0, 2i}, {complex(-4, minus0), 0, complex(0, -2)}, {complex(minus0, minus0), 0, complex(0, minus0)},
				{complex(0, huge), 0, complex(math.Sqrt(huge/2), math.Sqrt(huge/2))}, {complex(tiny, 0), 0, complex(math.Sqrt(tiny), 0)},
				{complex(nan, -inf), 0, complex(inf, -inf)}, {complex(-inf, 1), 0, complex(0, inf)}},
			graph.OpLog: {{-1, 0, math.Pi * 1i}, {complex(-1, minus0), 0, -math.Pi * 1i}, {0, 0, complex(-inf, 0)}, {1 + 0x1p-40i, 0, 0x1p-81 + 0x1p-40i},
				{complex(huge, huge), 0, complex(math.Log(huge)+math.Ln2/2, math.Pi/4)}, {complex(tiny, 0), 0, complex(math.Log2(tiny)*math.Ln2, 0)}},
			graph.OpLog1p: {{-1, 0, complex(-inf, 0)}, {complex(-2, minus0), 0, -math.Pi * 1i}, {complex(inf, 1), 0, complex(inf, 0)}},
			graph.OpExp: {{complex(inf, minus0), 0, complex(inf, minus0)}, {complex(-inf, inf), 0, 0}, {complex(nan, 0), 0, complex(nan, 0)},
				{complex(format.overflows, 0x1p-40), 0, complex(inf, half*0x1p-40*half)}},
			graph.OpExpm1:    {{0, 0, 0}, {complex(-inf, 1), 0, -1}},
			graph.OpSin:      {{complex(0, -inf), 0, complex(0, -inf)}, {complex(0x1p-40, format.overflows), 0, complex(half*0x1p-41*half, inf)}},
			graph.OpCos:      {{complex(0, inf), 0, complex(inf, minus0)}},
			graph.OpTanh:     {{1e30 + 1i, 0, 1}, {complex(-inf, inf), 0, -1}, {complex(minus0, minus0), 0, complex(minus0, minus0)}},
			graph.OpLogistic: {{0, 0, 0.5}, {1e30 + 1i, 0, 1}, {complex(-inf, 1), 0, 0}},
			graph.OpPow:      {{0, 0, 1}, {0, 2 + 1i, 0}, {0, -1, complex(inf, 0)}, {complex(inf, 0), 2, complex(inf, 0)}, {complex(inf, 1), 0, 1}},
		} {
			operand := func(k int) []complex128 { return tabulate(len(cases), func(i int) complex128 { return cases[i][k] }) }
			for i, got := range evaluateComplex(t, dtype, applied(op), operand(0), operand(1)) {
				if want := cases[i][2]; !same(real(got), real(want)) || !same(imag(got), imag(want)) {
					t.Errorf("%v %v%v = %v, want %v", dtype, op, cases[i][:op.Arity()], got, want)
				}
			}
		}
	}
}
