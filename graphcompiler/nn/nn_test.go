package nn_test

import (
	"math"
	"math/bits"
	"math/cmplx"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/layouts"
)

type (
	node      = graph.Node
	composite = func(x *node) *node
)

var nan, inf = math.NaN(), math.Inf(1)

// check applies f to a parameter on every instruction set. Floats may be off by a millionth.
func check[In, Out layouts.Element](t *testing.T, name string, f composite, input []In, dims []int, want []Out) {
	t.Helper()
	buffer, err := backend.Wrap(input, dims...)
	if err != nil {
		t.Fatal(err)
	}
	g := graph.New()
	result := f(g.Parameter("x", buffer.Shape()))
	for _, isa := range []string{"portable", "avx2", "avx512bf16"} {
		executable, err := backend.Compile(g, []*node{result}, backend.Options{ISA: isa})
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		outputs, err := executable.Run(buffer)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if got, err := backend.Data[Out](outputs[0]); err != nil || !slices.EqualFunc(got, want, near) {
			t.Errorf("%s on %s: got %v, %v; want %v", name, isa, got, err, want)
		}
	}
}

func near[T layouts.Element](got, want T) bool {
	if x, ok := any(got).(float32); ok {
		y := any(want).(float32)
		return got == want || math.Abs(float64(x-y)) <= 1e-6*max(1, math.Abs(float64(y)))
	}
	return got == want
}

func each[In, Out layouts.Element](t *testing.T, name string, f composite, input []In, want func(In) Out) {
	t.Helper()
	var wanted []Out
	for _, x := range input {
		wanted = append(wanted, want(x))
	}
	check(t, name, f, input, []int{len(input)}, wanted)
}

func TestActivations(t *testing.T) {
	logistic := func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }
	ramp := func(x float64) float64 { return min(max(x, 0), 1) }
	type gradient = func(x, dy *node) *node
	for name, c := range map[string]struct {
		f        composite
		gradient gradient
		want     func(float64) float64
	}{
		"relu": {nn.Relu, func(x, dy *node) *node { return nn.ReluGradient(nn.Relu(x), dy) }, func(x float64) float64 { return max(x, 0) }},
		"squared relu": {nn.SquaredRelu, func(x, dy *node) *node { return nn.SquaredReluGradient(nn.SquaredRelu(x), dy) },
			func(x float64) float64 { return max(x, 0) * x }},
		"leaky relu": {func(x *node) *node { return nn.LeakyRelu(x, 0.1) }, func(x, dy *node) *node { return nn.LeakyReluGradient(nn.LeakyRelu(x, 0.1), dy, 0.1) },
			func(x float64) float64 { return max(x, x/10) }},
		"selu": {nn.Selu, func(x, dy *node) *node { return nn.SeluGradient(nn.Selu(x), dy) },
			func(x float64) float64 { return 1.05070098 * (max(x, 0) + 1.67326324*math.Expm1(min(x, 0))) }},
		"softplus": {func(x *node) *node { return nn.SharpSoftplus(x, 2) }, func(x, dy *node) *node { return nn.SharpSoftplusGradient(x, dy, 2) },
			func(x float64) float64 { return math.Log1p(math.Exp(2*x)) / 2 }},
		"hard sigmoid": {func(x *node) *node { return nn.HardSigmoid(x, 0.2) }, func(x, dy *node) *node { return nn.HardSigmoidGradient(nn.HardSigmoid(x, 0.2), dy, 0.2) },
			func(x float64) float64 { return ramp(x/5 + 0.5) }},
		"hard swish":   {nn.HardSwish, nn.HardSwishGradient, func(x float64) float64 { return x * ramp(x/6+0.5) }},
		"silu":         {nn.Silu, nn.SiluGradient, func(x float64) float64 { return x * logistic(x) }},
		"gelu":         {nn.Gelu, nn.GeluGradient, func(x float64) float64 { return x * math.Erfc(-x/math.Sqrt2) / 2 }},
		"gelu by tanh": {nn.GeluTanh, nn.GeluTanhGradient, func(x float64) float64 { return x / 2 * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x))) }},
	} {
		points := []float32{-200, -4, -2.75, -0.5, 0.25, 2, 2.75, 200}
		each(t, name, c.f, points, func(x float32) float32 { return float32(c.want(float64(x))) })
		each(t, name+" gradient", func(x *node) *node { return c.gradient(x, graph.ScalarLike(x, -0.5)) }, points, func(x float32) float32 {
			const h = 1e-5
			return float32(-0.5 * (c.want(float64(x)+h) - c.want(float64(x)-h)) / (2 * h))
		})
	}
	check(t, "swiglu", nn.SwiGLU, []float32{0, 100, 3, 4}, []int{1, 4}, []float32{0, 400})
	check(t, "swiglu gradient", func(x *node) *node { return nn.SwiGLUGradient(x, graph.ScalarLike(x, 2)) },
		[]float32{0, 100, 3, 4}, []int{1, 4}, []float32{3, 8, 0, 200})
}

func TestPow(t *testing.T) {
	onPairs := func(f func(x, y *node) *node) composite {
		return func(x *node) *node { return f(graph.SliceAxis(x, 1, 0, 1), graph.SliceAxis(x, 1, 1, 2)) }
	}
	check(t, "pow", onPairs(nn.Pow), []int32{3, 4, -2, 31, 0, 0, 3, -1, -1, -3, 2, 32}, []int{6, 2}, []int32{81, math.MinInt32, 1, 0, -1, 0})
	check(t, "pow", onPairs(nn.Pow), []uint8{3, 5, 3, 6, 255, 255}, []int{3, 2}, []uint8{243, 729 % 256, 255})
	check(t, "pow", onPairs(nn.Pow), []int8{-2, 7, -1, -128, -128, -1}, []int{3, 2}, []int8{-128, 1, 0})
}

func TestArithmetic(t *testing.T) {
	special := []float64{nan, -inf, inf, 0, math.MaxFloat64}
	each(t, "isnan", nn.IsNaN, special, math.IsNaN)
	check(t, "isfinite", nn.IsFinite, special, []int{5}, []bool{false, false, false, true, true})
	check(t, "rsqrt", nn.Rsqrt, []float64{4, 0, inf}, []int{3}, []float64{0.5, inf, 0})
	each(t, "clamp", func(x *node) *node { return nn.Clamp(x, graph.ScalarLike(x, -1), graph.ScalarLike(x, 2)) },
		[]int64{-5, 0, 5}, func(x int64) int64 { return min(max(x, -1), 2) })
}

func TestBits(t *testing.T) {
	narrow, wide := []int32{0, 1, -1, 0x12345678, math.MinInt32}, []uint64{0, 1, math.MaxUint64, 0x123456789abcdef, 1 << 63}
	each(t, "bitcount", nn.BitCount, narrow, func(x int32) int32 { return int32(bits.OnesCount32(uint32(x))) })
	each(t, "bitcount", nn.BitCount, wide, func(x uint64) uint64 { return uint64(bits.OnesCount64(x)) })
	each(t, "leading zeros", nn.LeadingZeros, narrow, func(x int32) int32 { return int32(bits.LeadingZeros32(uint32(x))) })
	each(t, "leading zeros", nn.LeadingZeros, wide, func(x uint64) uint64 { return uint64(bits.LeadingZeros64(x)) })
	each(t, "logical shift", func(x *node) *node { return nn.ShiftRightLogical(x, graph.ScalarLike(x, 3)) },
		narrow, func(x int32) int32 { return int32(uint32(x) >> 3) })
	each(t, "arithmetic shift", func(x *node) *node { return nn.ShiftRightArithmetic(x, graph.ScalarLike(x, 3)) },
		wide, func(x uint64) uint64 { return uint64(int64(x) >> 3) })
	bytes := []int8{0, 1, -1, 0x35, math.MinInt8}
	each(t, "bitcount", nn.BitCount, bytes, func(x int8) int8 { return int8(bits.OnesCount8(uint8(x))) })
	each(t, "leading zeros", nn.LeadingZeros, bytes, func(x int8) int8 { return int8(bits.LeadingZeros8(uint8(x))) })
	each(t, "logical shift", func(x *node) *node { return nn.ShiftRightLogical(x, graph.ScalarLike(x, 3)) }, bytes, func(x int8) int8 { return int8(uint8(x) >> 3) })
	each(t, "arithmetic shift", func(x *node) *node { return nn.ShiftRightArithmetic(x, graph.ScalarLike(x, 3)) },
		[]uint16{1 << 15, 77}, func(x uint16) uint16 { return uint16(int16(x) >> 3) })
	check(t, "total order", nn.TotalOrder, []layouts.F16{0x8001, 0x8000, 0, 1}, []int{4}, []int16{-2, -1, 0, 1})
	check(t, "total order", nn.TotalOrder, []float32{-1e-45, float32(math.Copysign(0, -1)), 0, 1e-45}, []int{4}, []int32{-2, -1, 0, 1})
}

func TestReductions(t *testing.T) {
	square := []int{2, 2}
	check(t, "mean", func(x *node) *node { return nn.Mean(x, 0) }, []float32{1, 2, 4, 8}, square, []float32{2.5, 5})
	logits := []float32{0, float32(math.Log(3)), 1000, 0}
	check(t, "softmax", func(x *node) *node { return nn.Softmax(x, 1) }, logits, square, []float32{0.25, 0.75, 1, 0})
	check(t, "log softmax", func(x *node) *node { return nn.LogSoftmax(x, 1) }, logits, square,
		[]float32{float32(math.Log(0.25)), float32(math.Log(0.75)), 0, -1000})
	rows := []float64{1, 5, 5, 2, nan, nan, -inf, -inf, -inf}
	check(t, "argmax", func(x *node) *node { return nn.ArgMax(x, 1) }, rows, []int{3, 3}, []int32{1, 1, 0})
	check(t, "argmin", func(x *node) *node { return nn.ArgMin(x, 0) }, rows, []int{3, 3}, []int32{2, 1, 1})
}

func TestNorms(t *testing.T) {
	square := []int{2, 2}
	check(t, "rms norm", func(x *node) *node { return nn.RMSNorm(x, 75, 1) }, []float32{1, -7, 0, 0}, square, []float32{0.1, -0.7, 0, 0})
	check(t, "layer norm", func(x *node) *node { return nn.LayerNorm(x, 9, 0) }, []float32{1e6, 3, 1e6 + 8, 3}, square, []float32{-0.8, 0, 0.8, 0})
	vector := func(x *node, values ...float32) *node { return graph.Const(x.Graph(), values, len(values)) }
	check(t, "batch norm", func(x *node) *node {
		y, _, _ := nn.BatchNormTraining(x, vector(x, 10, 1), vector(x, 1, 2), 9, 1)
		return y
	}, []float32{0, 3, 8, 3}, square, []float32{-7, 2, 9, 2})
	// The results are 10·(∓d)/√(d² + 9) for d = (x₁ − x₀)/2 = 4, with a slope by d of ∓10·9/125.
	check(t, "batch norm gradient", func(x *node) *node {
		_, mean, variance := nn.BatchNormTraining(x, vector(x, 10), vector(x, 0), 9, 1)
		dx, dScale, dOffset := nn.BatchNormGradient(x, vector(x, 10), mean, variance, graph.Reshape(vector(x, 1, 3), 2, 1), 9, 1)
		return graph.Concat(0, graph.Reshape(dx, 2), dScale, dOffset)
	}, []float32{0, 8}, []int{2, 1}, []float32{-0.72, 0.72, 1.6, 4})
}

func TestPad(t *testing.T) {
	for _, c := range []struct {
		before, after, interior int
		want                    []int32
	}{
		{1, 2, 0, []int32{9, 1, 2, 3, 9, 9}},
		{0, 0, 2, []int32{1, 9, 9, 2, 9, 9, 3}},
		{-1, 1, 1, []int32{9, 2, 9, 3, 9}},
		{-4, 2, 0, []int32{9}},
		{-1, -2, 0, nil},
	} {
		check(t, "pad", func(x *node) *node { return nn.Pad(x, graph.ScalarLike(x, 9), 0, c.before, c.after, c.interior) }, []int32{1, 2, 3}, []int{3, 1}, c.want)
	}
}

// philox is the generator in plain Go.
func philox(key, low, high uint64) []uint32 {
	k0, k1, c := uint32(key), uint32(key>>32), []uint32{uint32(low), uint32(low >> 32), uint32(high), uint32(high >> 32)}
	for range 10 {
		high0, low0 := bits.Mul32(0xD2511F53, c[0])
		high1, low1 := bits.Mul32(0xCD9E8D57, c[2])
		c, k0, k1 = []uint32{high1 ^ c[1] ^ k0, low1, high0 ^ c[3] ^ k1, low0}, k0+0x9E3779B9, k1+0xBB67AE85
	}
	return c
}

func TestPhilox(t *testing.T) {
	const key, last = 0xfedcba9876543210, math.MaxUint64
	state := []uint64{key, last, 5}
	words := slices.Concat(philox(key, last, 5), philox(key, 0, 6))
	check(t, "narrow bits", func(x *node) *node {
		random, _ := nn.Philox(x, layouts.NewShape(layouts.Uint32, 2, 3))
		return random
	}, state, []int{3}, words[:6])
	pair := func(i int) uint64 { return uint64(words[i]) | uint64(words[i+1])<<32 }
	check(t, "wide bits and the next state", func(x *node) *node {
		random, next := nn.Philox(x, layouts.NewShape(layouts.Uint64, 3))
		return graph.Concat(0, random, next)
	}, state, []int{3}, []uint64{pair(0), pair(2), pair(4), key, 1, 6})
}

func TestCumulative(t *testing.T) {
	for _, c := range []struct {
		op                 graph.Op
		exclusive, reverse bool
		want               []int16
	}{
		{graph.OpAdd, false, false, []int16{3, 4, 8, 10}},
		{graph.OpAdd, true, false, []int16{0, 3, 4, 8}},
		{graph.OpAdd, false, true, []int16{10, 7, 6, 2}},
		{graph.OpMax, true, true, []int16{4, 4, 2, math.MinInt16}},
	} {
		check(t, "cumulative", func(x *node) *node { return nn.Cumulative(c.op, x, 0, c.exclusive, c.reverse) }, []int16{3, 1, 4, 2}, []int{4, 1}, c.want)
	}
	check(t, "of one", func(x *node) *node { return nn.Cumulative(graph.OpMul, x, 1, true, false) }, []float32{5, 6}, []int{2, 1}, []float32{1, 1})
	check(t, "of none", func(x *node) *node { return nn.Cumulative(graph.OpAdd, x, 0, true, true) }, []float32{}, []int{0}, []float32{})
}

func TestComplex(t *testing.T) {
	values := []complex128{1.5 + 2i, complex(inf, -1), complex(3, -inf)}
	each(t, "conj", nn.Conj, values, cmplx.Conj)
	each(t, "floor", func(x *node) *node { return nn.ByParts(graph.OpFloor, x) }, values, func(x complex128) complex128 { return complex(math.Floor(real(x)), imag(x)) })
	values = append(values, complex(0, nan))
	check(t, "isfinite", nn.IsFinite, values, []int{4}, []bool{true, false, false, false})
	check(t, "isnan", nn.IsNaN, values, []int{4}, []bool{false, false, false, true})
	check(t, "parts of floats", func(x *node) *node { return graph.Concat(0, nn.Real(x), nn.Imag(x), nn.Conj(x)) }, []float32{7}, []int{1}, []float32{7, 0, 7})
}

// Neither the count, the sums nor epsilon fits a Float16.
func TestBatchNormOfHalves(t *testing.T) {
	const count = 1 << 17
	train := func(x *node) *node {
		x = graph.Reshape(graph.Broadcast(graph.Convert(x, layouts.Float16), count/2, 2, 2), count, 2)
		one := graph.Broadcast(graph.ScalarLike(x, 1), 2)
		y, mean, variance := nn.BatchNormTraining(x, one, one, 1e-12, 1)
		return graph.Convert(graph.Concat(0, graph.Reshape(graph.SliceAxis(y, 0, 0, 2), 4), mean, variance), layouts.Float32)
	}
	check(t, "batch norm", train, []float32{100, 7, 300, 7}, []int{2, 2}, []float32{0, 1, 2, 1, 200, 7, 10000, 0})
}

func TestFailuresFlowThrough(t *testing.T) {
	g := graph.New()
	good := g.Parameter("x", layouts.NewShape(layouts.Float32, 2, 3))
	for _, x := range []*node{nil, graph.Reshape(good, 7)} {
		_, mean, _ := nn.BatchNormTraining(x, x, x, 1, 0)
		dx, _, _ := nn.BatchNormGradient(x, x, x, x, x, 1, 0)
		random, next := nn.Philox(x, layouts.NewShape(layouts.Uint32))
		sequential, _ := nn.PCG(x, layouts.NewShape(layouts.Uint32))
		for i, result := range []*node{
			nn.Relu(x), nn.Silu(x), nn.Gelu(x), nn.GeluTanh(x), nn.Rsqrt(x), nn.IsNaN(x), nn.IsFinite(x), nn.Clamp(good, x, x),
			nn.Pow(x, x), nn.Selu(x), nn.SharpSoftplus(x, 1), nn.SwiGLU(x), nn.SwiGLUGradient(x, good), nn.ReluGradient(good, x),
			nn.ShiftRightLogical(x, x), nn.ShiftRightArithmetic(x, x), nn.BitCount(x), nn.LeadingZeros(x), nn.TotalOrder(x),
			nn.Mean(x, 0), nn.Softmax(x, 0), nn.LogSoftmax(x, 0), nn.ArgMax(x, 0), nn.ArgMin(x, 0), nn.RMSNorm(x, 1, 0), nn.LayerNorm(x, 1, 0),
			nn.BatchNorm(good, x, x, x, x, 1, 0), nn.Pad(good, x, 0, 1, 1, 1), nn.Pad(x, good, 0, 1, 1, 1), nn.Gather(good, x, nil, nil), mean, dx, random, next,
			nn.Scatter(graph.OpAdd, good, x, good, nil), nn.Scatter(graph.OpAdd, good, good, x, nil), nn.DynamicSlice(x, nil, nil), nn.DynamicSlice(good, []*node{x, x}, nil),
			nn.DynamicUpdateSlice(good, x, nil), nn.ReduceWindow(graph.OpAdd, x, nil), nn.SelectAndScatter(graph.OpMax, good, x, nil),
			nn.Convolve(good, x, nn.Convolution{}), nn.Cumulative(graph.OpAdd, x, 0, true, true), nn.Real(x), nn.Imag(x), nn.Conj(x), nn.ByParts(graph.OpFloor, x),
			nn.Pack(x, 4), nn.Unpack(x, 4, good.Shape), nn.Narrow(x, layouts.Int8, 4), nn.Bitcast(x, layouts.Int8), sequential,
			nn.Count(x), nn.Normal(x, layouts.NewShape(layouts.Int8), 0, 1), nn.Binomial(x, good.Shape, -1, 0),
		} {
			if err := result.Err(); err == nil || err.Error() != x.Err().Error() {
				t.Errorf("composite %d: got error %v, want %v", i, err, x.Err())
			}
		}
	}
}

func TestErrors(t *testing.T) {
	g := graph.New()
	x, starts := g.Parameter("x", layouts.NewShape(layouts.Float32, 2, 3)), graph.Const(g, []int32{0}, 1)
	random, _ := nn.Philox(x, layouts.NewShape(layouts.Uint32))
	bytes, order, pair := graph.Convert(x, layouts.Uint8), []int{0, 1}, []nn.Window{{Size: 1}, {Size: 2}}
	convolve := func(kernel *node, channelGroups, batchGroups int) *node {
		return nn.Convolve(x, kernel, nn.Convolution{Input: order, Kernel: order, Output: order, ChannelGroups: channelGroups, BatchGroups: batchGroups})
	}
	for want, result := range map[string]*node{
		"cannot draw dtype(200)[]":                          nn.Uniform(x, layouts.NewShape(200), 0, 1),
		"0:-2 in steps of 1 does not fit":                   nn.ReduceWindow(graph.OpMax, graph.Broadcast(graph.ScalarLike(x, 0), 0, 2), []nn.Window{{Size: 3, After: -2}, {Size: 1, Stride: 99, InputDilation: 99}}),
		"must be [] slices of the operand":                  nn.Scatter(graph.OpAdd, x, starts, starts, []int{0}),
		"the element types differ":                          nn.Scatter(graph.OpAdd, x, starts, bytes, []int{0}),
		"along axes [2]":                                    nn.Scatter(graph.OpAdd, x, starts, x, []int{2}),
		"sub cannot reduce f32":                             nn.Scatter(graph.OpSub, x, starts, x, []int{0}),
		"each axis needs one integer":                       nn.DynamicSlice(x, []*node{starts}, []int{1, 1}),
		"dynamic update(f32[2,3]): slices of [3 2]":         nn.DynamicUpdateSlice(x, graph.Reshape(x, 3, 2), []*node{starts, starts}),
		"windows for 1 axes":                                nn.ReduceWindow(graph.OpAdd, x, pair[:1]),
		"spans 7 positions, and the 3 elements take only 4": nn.ReduceWindow(graph.OpAdd, x, []nn.Window{{Size: 1}, {Size: 4, Dilation: 2, After: 1}}),
		"and cannot reduce f32":                             nn.ReduceWindow(graph.OpAnd, x, pair),
		"negative size, stride or dilation":                 nn.ReduceWindow(graph.OpAdd, x, []nn.Window{{Size: 1, Stride: -1}, {Size: 1}}),
		"reaches past position":                             nn.ReduceWindow(graph.OpAdd, x, []nn.Window{{Size: 2, Dilation: math.MaxInt}, {Size: 1}}),
		"over the limit":                                    nn.ReduceWindow(graph.OpAdd, x, []nn.Window{{Size: 1, After: layouts.MaxElements}, {Size: 1}}),
		"the source must be f32[2,2]":                       nn.SelectAndScatter(graph.OpMax, x, x, pair),
		"add cannot select":                                 nn.SelectAndScatter(graph.OpAdd, x, x, pair),
		"one numeric type":                                  convolve(bytes, 1, 1),
		"must each list the 2 axes":                         convolve(graph.Reshape(x, 6), 1, 1),
		"one must be 1":                                     convolve(x, 3, 2),
		"do not divide into 2 groups":                       convolve(x, 2, 1),
		"takes 2 channels, and a group has 3":               convolve(graph.Reshape(x, 3, 2), 1, 1),
		"not the bytes of i8[5]":                            nn.Unpack(bytes, 4, layouts.NewShape(layouts.Int8, 5)),
		"pack(u8[2,3]): only i8 and u8":                     nn.Pack(bytes, 3),
		"f64 needs a last axis of 2":                        nn.Bitcast(x, layouts.Float64),
		"axes [2] are repeated or out of range":             nn.Softmax(x, 2),
		"axes [5] are repeated or out of range":             nn.LayerNorm(x, 1, 5),
		"argmax(f32[0,3]): axis 0 needs":                    nn.ArgMax(graph.SliceAxis(x, 0, 0, 0), 0),
		"swiglu(f32[2,3]): it needs":                        nn.SwiGLU(x),
		"interior padding, -1,":                             nn.Pad(x, graph.ScalarLike(x, 0), 0, 1, 1, -1),
		"does not fit axis 0":                               nn.Pad(x, graph.ScalarLike(x, 0), 0, -2, -1, 0),
		"vectors of 2 integers":                             nn.Gather(x, starts, []int{0, 1}, []int{1, 1}),
		"slices of [1 4]":                                   nn.Gather(x, starts, []int{0}, []int{1, 4}),
		"must be f32[3]":                                    nn.BatchNorm(x, x, x, x, x, 1, 1),
		"the state must be u64[3]":                          random,
	} {
		if err := result.Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want one with %q", err, want)
		}
	}
}
