package fft

import (
	"math"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

type transform func(*graph.Node, ...int) *graph.Node

// apply transforms values, as elements of some type.
func apply(t *testing.T, f transform, dtype layouts.DType, values []complex128, dims, lengths []int) []complex128 {
	t.Helper()
	g := graph.New()
	x := g.Parameter("x", layouts.NewShape(layouts.Complex128, dims...))
	exe, err := backend.Compile(g, []*graph.Node{graph.Convert(f(graph.Convert(x, dtype), lengths...), layouts.Complex128)}, backend.Options{})
	if err != nil {
		t.Fatal(err)
	}
	input, _ := backend.Wrap(values, dims...)
	outputs, err := exe.Run(input)
	if err != nil {
		t.Fatal(err)
	}
	return layouts.Elements[complex128](outputs[0].Bytes())
}

func noise(size int) []complex128 {
	r, values := rand.New(rand.NewPCG(4, 5)), make([]complex128, size)
	for i := range values {
		values[i] = complex(r.NormFloat64(), r.NormFloat64())
	}
	return values
}

// coefficient sums the definition for one element of the transform along an axis.
func coefficient(x []complex128, at, length, inner int) (sum complex128) {
	k := at / inner % length
	for j := range length {
		sum += x[at+(j-k)*inner] * cmplx.Rect(1, -2*math.Pi*float64(int64(j)*int64(k)%int64(length))/float64(length))
	}
	return sum
}

func definition(x []complex128, lengths []int) []complex128 {
	for a, length := range lengths {
		next := make([]complex128, len(x))
		for at := range next {
			next[at] = coefficient(x, at, length, layouts.Product(lengths[a+1:]))
		}
		x = next
	}
	return x
}

// distance returns the norm of the difference, relative to that of want.
func distance(got, want []complex128) float64 {
	if len(got) != len(want) {
		return math.Inf(1)
	}
	off, norm := 0.0, math.SmallestNonzeroFloat64
	for i := range want {
		off, norm = math.Hypot(off, cmplx.Abs(got[i]-want[i])), math.Hypot(norm, cmplx.Abs(want[i]))
	}
	return off / norm
}

func TestAgainstTheDefinition(t *testing.T) {
	for _, dims := range [][]int{{0, 4}, {2, 1}, {2, 2}, {3, 7}, {40, 64}, {2, 61}, {2, 67}, {1, 134}, {1, 360}, {1, 509}, {2, 5, 6}, {1, 67, 3}, {2, 3, 4, 5}, {1, 2, 1, 71}} {
		lengths, n := dims[1:], dims[len(dims)-1]
		signal := noise(layouts.Product(dims))
		reals := slices.Clone(signal)
		for i, z := range reals {
			reals[i] = complex(real(z), 0)
		}
		spectrum, halfDims := definition(signal, lengths), append(slices.Clone(dims[:len(dims)-1]), n/2+1)
		var half []complex128
		for line := range slices.Chunk(definition(reals, lengths), n) {
			half = append(half, line[:n/2+1]...)
		}
		noisy := slices.Clone(half)
		if len(lengths) == 1 && len(noisy) > 0 {
			noisy[0] = complex(real(noisy[0]), math.NaN())
		}
		for dtype, tolerance := range map[layouts.DType]float64{layouts.Complex64: 0x1p-23, layouts.Complex128: 1e-14} {
			for name, off := range map[string]float64{
				"forward":      distance(apply(t, Forward, dtype, signal, dims, lengths), spectrum),
				"inverse":      distance(apply(t, Inverse, dtype, spectrum, dims, lengths), signal),
				"forward real": distance(apply(t, ForwardReal, dtype.Real(), reals, dims, lengths), half),
				"inverse real": distance(apply(t, InverseReal, dtype, noisy, halfDims, lengths), reals),
			} {
				if !(off <= tolerance) {
					t.Errorf("%s of %v%v is off by %g", name, dtype, dims, off)
				}
			}
		}
	}
}

// A quadratic method would not finish.
func TestLargePrimeLength(t *testing.T) {
	const n = 200_003
	signal := noise(n)
	got := apply(t, Forward, layouts.Complex128, signal, []int{n}, []int{n})
	for _, k := range []int{0, 1, n / 3, n - 1} {
		if want := coefficient(signal, k, n, 1); !(cmplx.Abs(got[k]-want) <= 1e-13*math.Sqrt(n)) {
			t.Errorf("coefficient %d is %v, want %v", k, got[k], want)
		}
	}
}

func TestLengthsStayWithinGonumsLimits(t *testing.T) {
	if !direct(1<<26) || direct(1<<27) || direct(4782969) { // 3¹⁴
		t.Error("gonum takes up to 13 factors")
	}
	for _, size := range []int{1, 133, 2*4782969 - 1, 1 << 27, 2*maxLength - 1} {
		if n := padded(size); n < size || n/2 > size || !direct(n) {
			t.Errorf("%d is padded to %d", size, n)
		}
	}
}

func TestBadCalls(t *testing.T) {
	g := graph.New()
	z, x := g.Parameter("z", layouts.NewShape(layouts.Complex64, 3, 4)), g.Parameter("x", layouts.NewShape(layouts.Float16, 4))
	for want, n := range map[string]*graph.Node{
		"fft(f16[4]): not defined for f16": Forward(x, 4),
		"real fft(f16[4]): not defined":    ForwardReal(x, 4),
		"not defined for c64":              ForwardReal(z, 4),
		"lengths [] should":                Inverse(z),
		"lengths [1 3 4] should":           Forward(z, 1, 3, 4),
		"lengths [0] should":               InverseReal(z, 0),
		"dimensions to be [3 3]":           InverseReal(z, 3, 4),
		"nil":                              Forward(nil, 4),
	} {
		if n.Err() == nil || !strings.Contains(n.Err().Error(), want) {
			t.Errorf("got %v, want %q", n.Err(), want)
		}
	}
}
