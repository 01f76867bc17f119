package brgemm_test

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kiln/kiln/internal/guard"
	"github.com/kiln/kiln/internal/microkernels/targets"
	"github.com/kiln/kiln/internal/x86sim"
	"github.com/kiln/kiln/layouts"
	"github.com/kiln/kiln/microkernels/brgemm"
)

var isas = targets.NamesOf(targets.Variants())

func init() {
	for _, t := range []x86sim.Target{x86sim.AMX, x86sim.AVXVNNI} {
		targets.Register(t)
		isas = append(isas, t.Description().Name)
	}
}

func nearest[T brgemm.Result](x float64) T {
	t := layouts.DTypeOf[T]()
	if t.Is(layouts.Integer) {
		x = math.RoundToEven(x)
	}
	return layouts.Elements[T](binary.NativeEndian.AppendUint64(nil, t.Bits(x)))[0]
}

func value[T brgemm.Result](x T) float64 {
	if narrow, ok := any(x).(interface{ Float() float64 }); ok {
		return narrow.Float()
	}
	return float64(x)
}

// random returns whole numbers, whose sums are exact, flush against a guard page.
func random[T brgemm.Result](t *testing.T, r *rand.Rand, count int) []T {
	dtype := layouts.DTypeOf[T]()
	block, err := guard.New(count*dtype.Size(), guard.Side(r.IntN(2)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = block.Free() })
	data := layouts.Elements[T](block.Bytes)
	for i := range data {
		if data[i] = T(r.Uint32() & 0xff); dtype.Is(layouts.Float) {
			data[i] = nearest[T](float64(r.IntN(9) - 4))
		}
	}
	return data
}

func span(rows, columns, stride int) int { return min(rows*columns, 1) * ((rows-1)*stride + columns) }

type step struct {
	brgemm.Step
	operand brgemm.Operand
	apply   func(x, y float64) float64
}

// exact are the steps that keep whole numbers whole.
var exact = func() []step {
	steps := []step{{brgemm.Relu(), 0, func(x, _ float64) float64 { return max(x, 0) }}}
	for o := brgemm.Scalar; o <= brgemm.PerElement; o++ {
		steps = append(steps,
			step{brgemm.Add(o), o, func(x, y float64) float64 { return x + y }}, step{brgemm.Mul(o), o, func(x, y float64) float64 { return x * y }},
			step{brgemm.Max(o), o, math.Max}, step{brgemm.Min(o), o, math.Min})
	}
	return steps
}()

// check compares one product with plain loops, to within a tolerance.
func check[A, B brgemm.Factor, C brgemm.Result](t *testing.T, r *rand.Rand, c brgemm.Config, steps []step, tolerance float64) {
	t.Helper()
	lda, ldc := cmp.Or(c.LDA, c.K), cmp.Or(c.LDC, c.N)
	depthStride, columnStride, spanB := cmp.Or(c.LDB, c.N), 1, span(c.K, c.N, cmp.Or(c.LDB, c.N))
	if c.TransposedB {
		depthStride, columnStride, spanB = 1, cmp.Or(c.LDB, c.K), span(c.N, c.K, cmp.Or(c.LDB, c.K))
	}
	var operands [][]float32
	for _, s := range steps {
		if c.Epilogue = append(c.Epilogue, s.Step); s.operand != 0 {
			operands = append(operands, random[float32](t, r, []int{1: 1, c.M, c.N, span(c.M, c.N, ldc)}[s.operand]))
		}
	}
	k, err := brgemm.New[A, B, C](c)
	if err != nil {
		t.Fatal(err)
	}
	bs := [][]B{random[B](t, r, spanB), random[B](t, r, spanB)}
	packed, _ := k.NewPacked(len(bs)) // Pack refuses the nil of a failure
	for i, b := range bs {
		if err := k.Pack(packed, i, b); err != nil {
			t.Fatal(err)
		}
	}
	for _, apart := range []int{4, 1} { // As that start on a word, and ones that do not
		terms := make([]brgemm.Term, max(c.Batch-r.IntN(3)/2, 0))
		for i := range terms {
			terms[i] = brgemm.Term{A: i * apart, B: r.IntN(len(bs))}
		}
		a, got := random[A](t, r, max(len(terms)-1, 0)*apart+span(c.M, c.K, lda)), random[C](t, r, span(c.M, c.N, ldc))
		want := slices.Clone(got)
		for at := range c.M * c.N {
			i, j, x := at/c.N, at%c.N, 0.0
			if c.Accumulate {
				x = value(want[i*ldc+j])
			}
			for _, term := range terms {
				for d := range c.K {
					x += value(a[term.A+i*lda+d]) * value(bs[term.B][d*depthStride+j*columnStride])
				}
			}
			rest := operands
			for _, s := range steps {
				var y float32
				if s.operand != 0 {
					y, rest = rest[0][[]int{1: 0, i, j, i*ldc + j}[s.operand]], rest[1:]
				}
				x = float64(float32(s.apply(x, float64(y))))
			}
			want[i*ldc+j] = nearest[C](x)
		}
		if err := guard.Catch(func() error { return k.Run(got, a, packed, terms, operands...) }); err != nil {
			t.Fatalf("%+v: %v", c, err)
		}
		for i := range got {
			if x, y := value(got[i]), value(want[i]); x != y && !(math.Abs(x-y) <= tolerance*max(1, math.Abs(y))) {
				t.Fatalf("%+v, terms %v: element %d is %v, not %v", c, terms, i, x, y)
			}
		}
	}
}

func products[A, B brgemm.Factor, C brgemm.Result](t *testing.T, accumulates bool) {
	for i, isa := range isas {
		t.Run(fmt.Sprint(isa, "/", layouts.DTypeOf[A](), layouts.DTypeOf[B](), layouts.DTypeOf[C]()), func(t *testing.T) {
			t.Parallel()
			r := rand.New(rand.NewPCG(uint64(i), uint64(layouts.DTypeOf[A]())<<8|uint64(layouts.DTypeOf[C]())))
			for _, size := range [][3]int{{1, 1, 1}, {1, 150, 8}, {5, 17, 7}, {13, 70, 68}, {37, 33, 72}, {50, 9, 35}, {0, 3, 4}, {7, 0, 4}, {7, 3, 0}} {
				c := brgemm.Config{M: size[0], N: size[1], K: size[2], Batch: 1 + r.IntN(3), ISA: isa, TransposedB: r.IntN(2) == 0, Accumulate: accumulates && r.IntN(2) == 0}
				if r.IntN(2) == 0 {
					c.LDA, c.LDB, c.LDC = c.K+2*r.IntN(3), max(c.N, c.K)+1, c.N+3
				}
				check[A, B, C](t, r, c, []step{exact[r.IntN(len(exact))], exact[r.IntN(len(exact))]}[:r.IntN(3)], 0)
			}
		})
	}
}

func TestProducts(t *testing.T) {
	products[float32, float32, float32](t, true)
	products[layouts.BF16, layouts.BF16, layouts.BF16](t, true)
	products[layouts.F16, layouts.F16, float32](t, true)
	products[uint8, int8, int32](t, true)
	products[int8, int8, int32](t, true)
	products[uint8, uint8, float32](t, false)
	products[int8, uint8, int8](t, false)
}

func TestActivations(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	logistic := func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }
	for _, activation := range []struct {
		brgemm.Step
		want func(float64) float64
	}{
		{brgemm.Exp(), math.Exp}, {brgemm.Tanh(), math.Tanh}, {brgemm.Logistic(), logistic},
		{brgemm.Silu(), func(x float64) float64 { return x * logistic(x) }},
		{brgemm.Gelu(), func(x float64) float64 { return x * (1 + math.Erf(x/math.Sqrt2)) / 2 }},
	} {
		for _, isa := range isas {
			steps := []step{exact[9], {activation.Step, 0, func(x, _ float64) float64 { return activation.want(x) }}}
			check[layouts.BF16, layouts.BF16, float32](t, r, brgemm.Config{M: 9, N: 37, K: 2, Batch: 1, ISA: isa}, steps, 1e-6)
		}
	}
}

// A large product takes several calls of the generated code.
func TestLargeProduct(t *testing.T) {
	const m, n, depth = 100, 1000, 1000
	k, err := brgemm.New[uint8, int8, int32](brgemm.Config{M: m, N: n, K: depth, Batch: 8, ISA: "avx2"})
	if err != nil {
		t.Fatal(err)
	}
	packed, _ := k.NewPacked(1)
	if err := k.Pack(packed, 0, slices.Repeat([]int8{-128}, n*depth)); err != nil {
		t.Fatal(err)
	}
	c := make([]int32, m*n)
	if err := k.Run(c, slices.Repeat([]uint8{255}, m*depth), packed, []brgemm.Term{{}}); err != nil {
		t.Fatal(err)
	}
	if want := int32(-128 * 255 * depth); slices.Min(c) != want || slices.Max(c) != want {
		t.Errorf("the sums run from %d to %d, want %d", slices.Min(c), slices.Max(c), want)
	}
}
