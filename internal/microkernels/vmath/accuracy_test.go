package vmath_test

import (
	"flag"
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/microkernels/targets"
	"github.com/kiln/kiln/internal/microkernels/vmath"
)

var (
	samples = flag.Int("samples", 500, "the random arguments to try in each range")
	stride  = flag.Uint64("stride", 16411, "TestSweep tries every nth float32; 1 tries them all")
)

var functions = []struct {
	name     string
	build    func(*ir.Builder, ir.Value) ir.Value
	library  func(float64) float64
	truth    func(*big.Float) *big.Float
	f32, f64 float64 // the bounds, in units in the last place
}{
	{"exp", vmath.Exp, math.Exp, trueExp, 1.7, 1.7},
	{"expm1", vmath.Expm1, math.Expm1, trueExpm1, 1.6, 2},
	{"log", vmath.Log, math.Log, trueLog, 1, 1},
	{"log1p", vmath.Log1p, math.Log1p, trueLog1p, 1, 1},
	{"logistic", vmath.Logistic, func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }, trueLogistic, 2, 2},
	{"tanh", vmath.Tanh, math.Tanh, trueTanh, 2, 2},
	{"erf", vmath.Erf, math.Erf, trueErf, 1.2, 1.2},
	{"sin", vmath.Sin, math.Sin, trueSin, 1.3, 1.3},
	{"cos", vmath.Cos, math.Cos, trueCos, 1.3, 1.3},
	{"atan2(x,3)", func(b *ir.Builder, y ir.Value) ir.Value { return vmath.Atan2(b, y, b.Number(b.Type(y), 3)) },
		func(y float64) float64 { return math.Atan2(y, 3) }, func(y *big.Float) *big.Float { return trueAtan2(y, exact(3)) }, 2, 2},
}

type truth struct {
	nearest float64
	rest    float64 // what nearest lacks, in units of its last place
	special bool    // no error is allowed
}

// judge takes special cases from Go's math package, and the rest from compute.
func judge(library float64, compute func() *big.Float, arguments ...float64) truth {
	for _, x := range arguments {
		if x == 0 || math.IsInf(x, 0) || math.IsNaN(x) || math.IsNaN(library) || math.IsInf(library, 0) && x == -1 {
			return truth{nearest: library, special: true}
		}
	}
	value := compute()
	nearest, _ := value.Float64()
	if math.IsInf(nearest, 0) {
		return truth{nearest: nearest}
	}
	rest, _ := quo(sub(value, exact(nearest)), exact(unit[float64](nearest))).Float64()
	return truth{nearest: nearest, rest: rest}
}

// unit returns the worth of the last place of a T near x.
func unit[T float](x float64) float64 {
	exponent := int(math.Float64bits(x)>>52&0x7ff) - 1023
	if unsafe.Sizeof(T(0)) == 4 {
		return math.Float64frombits(uint64(max(exponent, -126)-23+1023) << 52)
	}
	return math.Ldexp(1, max(exponent, -1022)-52)
}

// ulps returns an error in units in the last place. It is infinite for a wrong sign
// or special value, and for a result that strays beyond ±1.
func ulps[T float](result T, want truth) float64 {
	got, rounded := float64(result), float64(T(want.nearest))
	switch {
	case math.IsNaN(got) && math.IsNaN(rounded), math.IsInf(got, 0) && got == rounded:
		return 0
	case math.IsNaN(got), math.IsNaN(rounded), math.IsInf(rounded, 0), math.Signbit(got) != math.Signbit(rounded),
		want.special && got != rounded, math.Abs(got) > 1 && math.Abs(want.nearest) <= 1:
		return math.Inf(1)
	}
	distance := (got - want.nearest) / unit[T](want.nearest)
	if unsafe.Sizeof(result) == 8 {
		distance -= want.rest
	}
	return math.Abs(distance)
}

type worst[T float] struct {
	ulps      float64
	x, y, got T
	want      float64
}

func (w *worst[T]) observe(x, y, got T, want truth) {
	if e := ulps(got, want); e > w.ulps {
		*w = worst[T]{e, x, y, got, want.nearest}
	}
}

func (w *worst[T]) report(t *testing.T, bound float64) {
	t.Helper()
	t.Logf("%v: %.3f ulp at (%v, %v): got %v, want %v", typeOf[T](), w.ulps, w.x, w.y, w.got, w.want)
	if w.ulps > bound {
		t.Errorf("the bound is %v ulp", bound)
	}
}

func measure[T float](t *testing.T, f binary, xs, ys []T, want func(x, y float64) truth, bound float64) {
	truths := make([]truth, len(xs))
	for i := range xs {
		truths[i] = want(float64(xs[i]), float64(ys[i]))
	}
	onTargets(t, func(t *testing.T, on target.Target) {
		var w worst[T]
		for i, got := range apply[T](t, on, f, xs, ys) {
			w.observe(xs[i], ys[i], got, truths[i])
		}
		w.report(t, bound)
	})
}

func arguments[T float]() []T {
	random := rand.New(rand.NewPCG(3, 4))
	xs := append(edges[T](), randomBits[T](random, *samples)...)
	for _, limit := range []float64{0.25, 1, 2, 6, 40, 110, 750} {
		for range *samples {
			xs = append(xs, T(limit*(2*random.Float64()-1)))
		}
	}
	// Where exp overflows and vanishes, and floats that lie very near a multiple of π/2.
	for _, x := range []float64{88.72283, 88.72284, -103.972, 709.782712893384, 709.7827128933841, -745.13,
		math.Pi / 2, math.Pi, 3 * math.Pi / 2, 252.89820861816406, 16367173 * 0x1p72, 6381956970095103 * 0x1p797} {
		xs = append(xs, T(x), T(2*x))
	}
	return xs
}

func TestAccuracy(t *testing.T) {
	singles, doubles := arguments[float32](), arguments[float64]()
	for _, f := range functions {
		t.Run(f.name, func(t *testing.T) {
			want := func(x, _ float64) truth {
				return judge(f.library(x), func() *big.Float { return f.truth(exact(x)) }, x)
			}
			measure(t, ignoreY(f.build), singles, singles, want, f.f32)
			measure(t, ignoreY(f.build), doubles, doubles, want, f.f64)
		})
	}
	t.Run("pow", func(t *testing.T) {
		testPow[float32](t, 110)
		testPow[float64](t, 750)
	})
	t.Run("atan2", func(t *testing.T) {
		testAtan2[float32](t)
		testAtan2[float64](t)
	})
}

func testAtan2[T float](t *testing.T) {
	var signed []T
	for _, x := range special {
		signed = append(signed, T(x), -T(x))
	}
	ys, xs := allPairs(signed)
	random, others := rand.New(rand.NewPCG(5, 6)), arguments[T]()
	for i, y := range others {
		ys, xs = append(ys, y), append(xs, others[max(i-random.IntN(9), 0)])
	}
	measure(t, vmath.Atan2, ys, xs, func(y, x float64) truth {
		return judge(math.Atan2(y, x), func() *big.Float { return trueAtan2(exact(y), exact(x)) }, y, x)
	}, 2)
}

// testPow chooses exponents that spread the logarithm of the result over ±limit.
func testPow[T float](t *testing.T, limit float64) {
	random := rand.New(rand.NewPCG(5, 6))
	xs, ys := allPairs(edges[T]())
	for _, x := range arguments[T]() {
		y := limit * (2*random.Float64() - 1) / math.Log(math.Abs(float64(x)))
		if x < 0 {
			y = math.Round(y)
		}
		xs, ys = append(xs, x), append(ys, T(y))
	}
	measure(t, vmath.Pow, xs, ys, func(x, y float64) truth {
		return judge(math.Pow(x, y), func() *big.Float {
			power := trueExp(mul(trueLog(exact(math.Abs(x))), exact(y)))
			if x < 0 && math.Mod(y, 2) != 0 {
				power.Neg(power)
			}
			return power
		}, x, y)
	}, 1)
}

// TestSweep steps through the float32s on the fastest target, and compares with Go's float64 results.
func TestSweep(t *testing.T) {
	for _, f := range functions {
		t.Run(f.name, func(t *testing.T) {
			var w worst[float32]
			xs := make([]float32, 0, 1<<18)
			for bits := uint64(0); bits < 1<<32; xs = xs[:0] {
				for ; len(xs) < cap(xs) && bits < 1<<32; bits += *stride {
					xs = append(xs, math.Float32frombits(uint32(bits)))
				}
				for i, got := range apply[float32](t, targets.Best(""), ignoreY(f.build), xs, xs) {
					// Most results are rounded correctly, which is quick to see.
					if want := f.library(float64(xs[i])); math.Float32bits(got) != math.Float32bits(float32(want)) {
						w.observe(xs[i], 0, got, truth{nearest: want})
					}
				}
			}
			w.report(t, f.f32)
		})
	}
}
