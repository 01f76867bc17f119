package reference

import (
	"math"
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
	x := Reshape(f(1, 2, 3, 4, 5, 6), 2, 3)
	for name, c := range map[string]struct {
		got, want *Tensor
		dims      []int
	}{
		"transpose": {Transpose(x, 1, 0), f(1, 4, 2, 5, 3, 6), []int{3, 2}},
		"slice":     {Slice(x, 1, 0, 3, 2), f(1, 3, 4, 6), []int{2, 2}},
		"reverse":   {Reverse(x, 1), f(3, 2, 1, 6, 5, 4), x.Dims},
		"broadcast": {BroadcastInDim(f(1, 2), []int{2, 2}, 0), f(1, 1, 2, 2), []int{2, 2}},
		"windows":   {Strided(x, []int{2, 2}, 3, []int{1, -2}), f(4, 2, 5, 3), []int{2, 2}},
		"concat":    {Concat(1, x, Iota(Float32, []int{2, 1}, 0)), f(1, 2, 3, 0, 4, 5, 6, 1), []int{2, 4}},
		"rows":      {Gather(x, i(7, -1), Windows{x.Dims, 0, []int{3, 1}}), f(4, 5, 6, 1, 2, 3), x.Dims},
		"pad":       {Pad(f(1), Scalar(Float32, 9), 0, 1, 2), f(9, 1, 9, 9), []int{4}},
		"sum":       {Reduce("add", x, 0), f(5, 7, 9), []int{3}},
		"empty max": {ReduceKeep("max", i(), 0), i(math.MinInt32), []int{1}},
		"dot":       {Dot(x, []int{1}, nil, x, []int{1}, nil), f(14, 32, 32, 77), []int{2, 2}},
		"batch dot": {Dot(x, []int{0}, []int{1}, x, []int{0}, []int{1}), f(17, 29, 45), []int{3}},
		"max":       {Apply("max", f(negativeZero, nan, 1), f(0, 1, nan)), f(0, nan, nan), []int{3}},
		"round":     {Apply("round", f(0.5, 1.5, -0.25)), f(0, 2, negativeZero), []int{3}},
		"exp":       {Apply("exp", f(-inf, 89, nan)), f(0, inf, nan), []int{3}},
		"divide":    {Apply("div", i(-7, 5, math.MinInt32), i(2, 0, -1)), i(-3, -1, math.MinInt32), []int{3}},
		"shift":     {Apply("shiftright", i(-8), i(1, 32, -1)), i(-4, -1, -1), []int{3}},
		"saturate":  {Convert(f(nan, 1e10, -1e10, -1.9), Int32), i(0, math.MaxInt32, math.MinInt32, -1), []int{4}},
		"bitcast":   {Bitcast(f(1), Int32), i(0x3f800000), []int{1}},
		"notequal":  {Apply("notequal", f(nan, 0), f(nan, negativeZero)), vector(Bool, 1, 0), []int{2}},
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
		"one product": {Apply("mul", f(a), f(a)), []float64{1 + 0x1p-11}, []float64{1 + 0x1p-11 + ulp}},
		"fused":       {Apply("sub", Apply("mul", f(a), f(a)), f(1)), []float64{0x1p-11, 0x1p-11 + ulp/2}, []float64{0x1p-11 + 2*ulp}},
		"zero":        {Apply("sin", f(negativeZero)), []float64{negativeZero}, []float64{0}},
		"subnormal":   {Apply("tanh", f(1e-40)), []float64{1e-40}, []float64{0}},
		"maths":       {Apply("exp", f(1)), []float64{e - 8*ulp, e + 8*ulp}, []float64{e + 10*ulp, nan}},
		"NaN":         {Apply("log", f(-1)), []float64{nan}, []float64{0, -inf}},
		"any order":   {Reduce("add", vector(Float32, 1, ulp/2, ulp/2), 0), []float64{1, 1 + ulp}, []float64{1 + 4*ulp}},
		"softmax":     {Slice(Softmax(vector(Float32, 7, 7), 0), 0, 0, 1, 1), []float64{0.5}, []float64{0.50001}},
		"layer norm":  {Slice(LayerNorm(vector(Float32, 1, 7), 0, 16), 0, 0, 1, 1), []float64{-0.6}, []float64{-0.60001}},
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
	for _, op := range []string{"neg", "abs", "sign", "floor", "sqrt", "log", "tanh", "sin", "cos", "sub", "mul", "div", "pow", "min", "equal", "less"} {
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
