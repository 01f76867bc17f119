package reference

import (
	"math"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"testing"
)

var (
	inf, nan     = math.Inf(1), math.NaN()
	negativeZero = math.Copysign(0, -1)
)

func vector(t Type, values ...float64) *Tensor {
	return Generate(t, []int{len(values)}, func(i []int) Element { return t.FromFloat(values[i[0]]) })
}

func TestKnownAnswers(t *testing.T) {
	f := func(values ...float64) *Tensor { return vector(Float32, values...) }
	i := func(values ...float64) *Tensor { return vector(Int32, values...) }
	c := func(re, im float64) *Tensor { return Apply("complex", f(re), f(im)) }
	x, pairs := Reshape(f(1, 2, 3, 4, 5, 6), 2, 3), Windows{[]int{3, 2}, 0, []int{1, 1}}
	gapped := []Slide{{Size: 2, Stride: 1, Before: 1, Dilation: 1, InputDilation: 2}}
	for name, c := range map[string]struct {
		got, want *Tensor
		dims      []int
	}{
		"transpose":      {Transpose(x, 1, 0), f(1, 4, 2, 5, 3, 6), []int{3, 2}},
		"slice":          {Slice(x, 1, 0, 3, 2), f(1, 3, 4, 6), []int{2, 2}},
		"reverse":        {Reverse(x, 1), f(3, 2, 1, 6, 5, 4), x.Dims},
		"broadcast":      {BroadcastInDim(f(1, 2), []int{2, 2}, 0), f(1, 1, 2, 2), []int{2, 2}},
		"windows":        {Strided(x, []int{2, 2}, 3, []int{1, -2}), f(4, 2, 5, 3), []int{2, 2}},
		"concat":         {Concat(1, x, Iota(Float32, []int{2, 1}, 0)), f(1, 2, 3, 0, 4, 5, 6, 1), []int{2, 4}},
		"rows":           {Gather(x, i(7, -1), Windows{x.Dims, 0, []int{3, 1}}), f(4, 5, 6, 1, 2, 3), x.Dims},
		"pad":            {Pad(f(1), Scalar(Float32, 9), 0, 1, 2), f(9, 1, 9, 9), []int{4}},
		"sum":            {Reduce("add", x, 0), f(5, 7, 9), []int{3}},
		"empty max":      {ReduceKeep("max", i(), 0), i(math.MinInt32), []int{1}},
		"dot":            {Dot(x, []int{1}, nil, x, []int{1}, nil), f(14, 32, 32, 77), []int{2, 2}},
		"batch dot":      {Dot(x, []int{0}, []int{1}, x, []int{0}, []int{1}), f(17, 29, 45), []int{3}},
		"max":            {Apply("max", f(negativeZero, nan, 1), f(0, 1, nan)), f(0, nan, nan), []int{3}},
		"round":          {Apply("round", f(0.5, 1.5, -0.25)), f(0, 2, negativeZero), []int{3}},
		"exp":            {Apply("exp", f(-inf, 89, nan)), f(0, inf, nan), []int{3}},
		"divide":         {Apply("div", i(-7, 5, math.MinInt32), i(2, 0, -1)), i(-3, -1, math.MinInt32), []int{3}},
		"shift":          {Apply("shiftright", i(-8), i(1, 32, -1)), i(-4, -1, -1), []int{3}},
		"saturate":       {Convert(f(nan, 1e10, -1e10, -1.9), Int32), i(0, math.MaxInt32, math.MinInt32, -1), []int{4}},
		"bitcast":        {Bitcast(f(1), Int32), i(0x3f800000), []int{1}},
		"scatter":        {Scatter("add", f(1, 1, 1, 1), i(0, 3, 1, -1), Reshape(f(1, 2, 9, 9, 4, 8, 9, 9), 4, 2), pairs), f(2, 7, 9, 1), []int{4}},
		"overwrite":      {Scatter("copy", f(1, 1, 1, 1), i(2, 1), Reshape(f(2, 3, 4, 5), 2, 2), pairs), f(1, 4, 5, 3), []int{4}},
		"scan":           {Scan("add", x, 0), f(1, 2, 3, 5, 7, 9), x.Dims},
		"empty and":      {Reduce("and", vector(Uint8), 0), vector(Uint8, 255), nil},
		"rem":            {Apply("rem", i(-7, 5, math.MinInt32), i(2, 0, -1)), i(-1, 5, 0), []int{3}},
		"wrap":           {Apply("mul", vector(Int8, 100, -128), vector(Int8, 2, -1)), vector(Int8, -56, -128), []int{2}},
		"half bits":      {Bitcast(vector(Float16, 1, -0x1p-24, 65519, 65520, 2049), Uint16), vector(Uint16, 0x3c00, 0x8001, 0x7bff, 0x7c00, 0x6800), []int{5}},
		"bits of halves": {Convert(Bitcast(vector(Uint16, 0x8001, 0xfc00, 0x7c01), Float16), Float32), f(-0x1p-24, -inf, nan), []int{3}},
		"bfloat bits":    {Convert(Bitcast(vector(Uint16, 0x3fc0, 1, 0x7f80), BFloat16), Float32), f(1.5, 0x1p-133, inf), []int{3}},
		"rounds once":    {Convert(Apply("add", vector(Int64, 0x1p62+0x1p54), vector(Int64, 1)), BFloat16), vector(BFloat16, 0x1p62+0x1p55), []int{1}},
		"complex dot":    {Dot(c(1, 2), []int{0}, nil, c(3, 4), []int{0}, nil), c(-5, 10), nil},
		"real part":      {Convert(c(-2.5, 7), Int32), i(-2), []int{1}},
		"pool":           {Pool("add", f(1, 2, 3), gapped), f(1, 1, 2, 2, 3), []int{5}},
		"convolve":       {Convolve(Reshape(f(1, 2), 1, 1, 2), Reshape(f(10, 1), 1, 1, 2), gapped), f(1, 10, 2), []int{1, 1, 3}},
		"sort":           {SortBy(f(nan, 0, 2, negativeZero), i(0, 1, 2, 3), 0, true), i(2, 1, 3, 0), []int{4}},
		"notequal":       {Apply("notequal", f(nan, 0), f(nan, negativeZero)), vector(Bool, 1, 0), []int{2}},
	} {
		inexact := slices.ContainsFunc(c.got.Elements, func(e Element) bool { return e.Unknown || !e.isPoint() })
		if err := c.got.Check(c.want.Bytes()); err != nil || inexact || !slices.Equal(c.got.Dims, c.dims) {
			t.Errorf("%s: got %v: %v", name, c.got, err)
		}
	}
}

func TestTolerancesAreNoWiderThanStated(t *testing.T) {
	f := func(x float64) *Tensor { return vector(Float32, x) }
	const a, ulp = 1 + 0x1p-12, 0x1p-23
	e := Float32.round(math.E)
	for name, c := range map[string]struct {
		x            *Tensor
		right, wrong []float64
	}{
		"one product":    {Apply("mul", f(a), f(a)), []float64{1 + 0x1p-11}, []float64{1 + 0x1p-11 + ulp}},
		"fused":          {Apply("sub", Apply("mul", f(a), f(a)), f(1)), []float64{0x1p-11, 0x1p-11 + ulp/2}, []float64{0x1p-11 + 2*ulp}},
		"zero":           {Apply("sin", f(negativeZero)), []float64{negativeZero}, []float64{0}},
		"subnormal":      {Apply("tanh", f(1e-40)), []float64{1e-40}, []float64{0}},
		"maths":          {Apply("exp", f(1)), []float64{e - 8*ulp, e + 8*ulp}, []float64{e + 10*ulp, nan}},
		"NaN":            {Apply("log", f(-1)), []float64{nan}, []float64{0, -inf}},
		"any order":      {Reduce("add", vector(Float32, 1, ulp/2, ulp/2), 0), []float64{1, 1 + ulp}, []float64{1 + 4*ulp}},
		"softmax":        {Slice(Softmax(vector(Float32, 7, 7), 0), 0, 0, 1, 1), []float64{0.5}, []float64{0.50001}},
		"unrounded half": {Convert(Apply("add", vector(Float16, 2048), vector(Float16, 0.5)), Float32), []float64{2048, 2048.5}, []float64{2048.6, 2047.9}},
		"converted half": {Convert(Convert(f(2048.5), Float16), Float32), []float64{2048}, []float64{2048.5}},
		"stored half":    {Convert(Stored(Apply("add", vector(Float16, 2048), vector(Float16, 0.5))), Float32), []float64{2048}, []float64{2048.5}},
		"sum of halves":  {Convert(Reduce("add", vector(BFloat16, 256, 1, 1), 0), Float32), []float64{258}, []float64{256}},
		"complex root":   {Apply("imag", Apply("sqrt", Apply("complex", f(-4), f(negativeZero)))), []float64{-2, -2 - 16*ulp}, []float64{2, -2 - 20*ulp}},
		"fourier":        {Apply("imag", Slice(Fourier(Convert(vector(Float32, 0, 1, 0, 0), Complex64), 1, false), 0, 1, 2, 1)), []float64{-1}, []float64{1, -1 - ulp}},
		"layer norm":     {Slice(LayerNorm(vector(Float32, 1, 7), 0, 16), 0, 0, 1, 1), []float64{-0.6}, []float64{-0.60001}},
	} {
		for _, answer := range slices.Concat(c.right, c.wrong) {
			right := slices.ContainsFunc(c.right, func(x float64) bool { return identical(x, answer) })
			if err := c.x.Check(f(answer).Bytes()); (err == nil) != right {
				t.Errorf("%s: %v is right: %v, but Check gave %v", name, answer, right, err)
			}
		}
	}
}

func TestIntervalsHoldTheResultOfEveryPointInThem(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	sample := func() (inner, interval Element) {
		var ends [3]float64
		for i := range ends {
			ends[i] = Float32.round([]float64{4 * r.NormFloat64(), r.NormFloat64(), float64(r.IntN(5) - 2)}[r.IntN(3)])
		}
		slices.Sort(ends[:])
		return point(ends[1]), between(ends[0], ends[2])
	}
	for _, op := range []string{"neg", "abs", "sign", "floor", "sqrt", "log", "tanh", "sin", "cos", "sub", "mul", "div", "pow", "atan2", "rem", "min", "equal", "less"} {
		f := scalarOp(op, Float32)
		for range 2000 {
			x, xs := sample()
			y, ys := sample()
			if got, all := f(x, y), f(xs, ys); !all.admits(got) {
				t.Fatalf("%s(%v, %v) = %v, outside %s(%v, %v) = %v", op, x, y, got, op, xs, ys, all)
			}
		}
	}
}

func TestComplexFunctionsAgreeWithCmplx(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for op, f := range map[string]func(complex128) complex128{
		"sqrt": cmplx.Sqrt, "exp": cmplx.Exp, "log": cmplx.Log, "sin": cmplx.Sin, "cos": cmplx.Cos, "tanh": cmplx.Tanh,
		"expm1":    func(z complex128) complex128 { return cmplx.Exp(z) - 1 },
		"log1p":    func(z complex128) complex128 { return cmplx.Log(1 + z) },
		"logistic": func(z complex128) complex128 { return 1 / (1 + cmplx.Exp(-z)) },
		"sign":     func(z complex128) complex128 { return cmplx.Rect(1, cmplx.Phase(z)) },
		"pow":      func(z complex128) complex128 { return cmplx.Pow(z, z) },
	} {
		for range 500 {
			size := math.Exp(4*r.Float64() - 2)
			z := complex128(complex64(complex(size*r.NormFloat64(), size*r.NormFloat64())))
			x, want := Complex(point(real(z)), point(imag(z))), complex64(f(z))
			if got := scalarOp(op, Complex64)(x, x); got.Unknown || !got.admits(Complex(point(float64(real(want))), point(float64(imag(want))))) {
				t.Fatalf("%s%v is %v, not %s", op, z, want, Complex64.format(got))
			}
		}
	}
}
