package kiln_test

// The tape machine gets each of these wrong.

import (
	"math"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	kiln "github.com/kiln/kiln/adapters/gorgonia"
)

func TestSoftmaxOfDistantRows(t *testing.T) {
	onEveryTarget(t, func(t *testing.T, dtype tensor.Dtype, isa G.VMOpt) {
		b := newBuilder(dtype)
		y := must(G.SoftMax(b.given([]float64{120, 121, 1, 2}, 2, 2)))
		run(t, kiln.NewMachine(b.g, isa))
		low := 1 / (1 + math.E)
		expect(t, "softmax", y.Value(), low, 1-low, low, 1-low)
	})
}

func TestSoftmaxGradientOfAColumn(t *testing.T) {
	b := newBuilder(G.Float64)
	x := b.given([]float64{0, 0}, 2, 1)
	differentiate(t, must(G.Sum(must(G.HadamardProd(must(G.SoftMax(x)), b.given([]float64{1, 0}, 2, 1))))), x)
	run(t, kiln.NewMachine(b.g))
	expect(t, "gradient", gradient(t, x), 0.25, -0.25)
}

func TestDivisionByZeroKeepsItsSign(t *testing.T) {
	b := newBuilder(G.Float32)
	y := must(G.HadamardDiv(b.given([]float64{1, -1}, 2), b.given([]float64{0, 0}, 2)))
	run(t, kiln.NewMachine(b.g))
	expect(t, "quotient", y.Value(), math.Inf(1), math.Inf(-1))
}

func TestDropout(t *testing.T) {
	onEveryTarget(t, func(t *testing.T, dtype tensor.Dtype, isa G.VMOpt) {
		const size = 2000
		ones := slices.Repeat([]float64{1}, size)
		b := newBuilder(dtype)
		x := b.given(ones, size)
		y := must(G.Dropout(x, 0.2))
		var output G.Value
		G.Read(y, &output)
		differentiate(t, must(G.Sum(y)), x)

		machine := kiln.NewMachine(b.g, isa)
		run(t, machine)
		first := elements(t, output)
		expect(t, "gradient", gradient(t, x), first...)
		kept := slices.DeleteFunc(slices.Clone(first), func(v float64) bool { return v == 0 })
		if math.Abs(float64(len(kept))-0.8*size) > 120 || slices.Min(kept) != 1.25 || slices.Max(kept) != 1.25 { // 6.7 σ
			t.Errorf("kept %d of %d, from %v to %v", len(kept), size, slices.Min(kept), slices.Max(kept))
		}
		run(t, machine)
		if slices.Equal(elements(t, output), first) {
			t.Error("the second run dropped the same elements")
		}

		ok(t, y.Op().(G.TrainModeOp).SetTraining(false))
		run(t, machine)
		expect(t, "after SetTraining", output, ones...)
		ok(t, y.Op().(G.TrainModeOp).SetTraining(true))
		run(t, kiln.NewMachine(b.g, G.EvalMode(), isa))
		expect(t, "in EvalMode", output, ones...)
	})
}

func TestNodeNeverHoldsAnothersValue(t *testing.T) {
	b := newBuilder(G.Float32)
	a := b.given([]float64{2, 3}, 2)
	square := must(G.HadamardProd(a, a))
	sum := must(G.Add(square, b.given([]float64{10, 10}, 2)))

	run(t, kiln.NewMachine(b.g, G.TraceExec()))
	expect(t, "traced square", square.Value(), 4, 9)
	run(t, kiln.NewMachine(b.g))
	expect(t, "sum", sum.Value(), 14, 19)
	if square.Value() != nil {
		t.Errorf("the fused square holds %v", square.Value())
	}
}

func TestReshapeLeavesItsOperandAlone(t *testing.T) {
	b := newBuilder(G.Float32)
	x := b.given([]float64{1, 2, 3, 4}, 4)
	sum := must(G.Add(must(G.Reshape(x, tensor.Shape{2, 2})), b.given([]float64{10, 10, 10, 10}, 2, 2)))
	run(t, kiln.NewMachine(b.g))
	expect(t, "sum", sum.Value(), 11, 12, 13, 14)
	expectSame(t, "x", x.Value(), b.value([]float64{1, 2, 3, 4}, 4))
}

func TestWeightsWithOneGradientBothLearn(t *testing.T) {
	for _, dims := range [][]int{{1}, {}} { // a scalar's gradient is Gorgonia's global constant 1
		b := newBuilder(G.Float32)
		x, y := b.given([]float64{1}, dims...), b.given([]float64{5}, dims...)
		differentiate(t, must(G.Sum(must(G.Add(x, y)))), x, y)
		machine, solver := kiln.NewMachine(b.g), G.NewVanillaSolver(G.WithLearnRate(0.25))
		for range 2 {
			run(t, machine)
			ok(t, solver.Step(G.NodesToValueGrads(b.inputs)))
		}
		expect(t, "x", x.Value(), 0.5)
		expect(t, "y", y.Value(), 4.5)
	}
}

func TestSetAssignsAfterTheRun(t *testing.T) {
	b := newBuilder(G.Float32)
	x, y := b.given([]float64{2, 3}, 2), b.given([]float64{0, 1}, 2)
	unbound := G.NewVector(b.g, G.Float32, G.WithName("unbound"), G.WithShape(2))
	G.Set(y, must(G.Square(x)))
	G.Set(x, y)
	G.Set(unbound, x)
	memory := y.Value()
	run(t, kiln.NewMachine(b.g))
	expect(t, "x", x.Value(), 0, 1)
	expect(t, "y's tensor", memory, 4, 9)
	expect(t, "unbound", unbound.Value(), 2, 3)
}

func TestRectifyOfNegativeInfinity(t *testing.T) {
	b := newBuilder(G.Float32)
	y := must(G.Rectify(b.given([]float64{math.Inf(-1), -1, 2}, 3)))
	run(t, kiln.NewMachine(b.g))
	expect(t, "rectified", y.Value(), 0, 0, 2)
}

func TestSigmoidAndSoftplusAreNotCutOff(t *testing.T) {
	b := newBuilder(G.Float64)
	x := b.given([]float64{20}, 1)
	sigmoid, softplus := must(G.Sigmoid(x)), must(G.Softplus(x))
	run(t, kiln.NewMachine(b.g))
	expect(t, "sigmoid", sigmoid.Value(), 1/(1+math.Exp(-20)))
	expect(t, "softplus", softplus.Value(), 20+math.Log1p(math.Exp(-20)))
}

func TestMaxPoolOfNaNAndOfPadding(t *testing.T) {
	b := newBuilder(G.Float64)
	y := must(G.MaxPool1D(b.given([]float64{math.NaN(), 1}, 1, 1, 1, 2), 2, 2, 2))
	run(t, kiln.NewMachine(b.g))
	if got := elements(t, y.Value()); !math.IsInf(got[0], -1) || !math.IsNaN(got[1]) {
		t.Errorf("got %v", got)
	}
}

func TestSparsemaxOfColumns(t *testing.T) {
	b := newBuilder(G.Float32)
	y := must(G.Sparsemax(b.given([]float64{0, 1, 5, 0.5, 1, 0}, 2, 3), 0))
	run(t, kiln.NewMachine(b.g))
	expect(t, "sparsemax", y.Value(), 0.25, 0.5, 1, 0.75, 0.5, 0)
}

func TestIndicesOnAMiddleAxis(t *testing.T) {
	b := newBuilder(G.Float32)
	y := must(G.ByIndices(b.given([]float64{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, 2, 3, 2), b.integers(2, 0), 1))
	run(t, kiln.NewMachine(b.g))
	expect(t, "slices", y.Value(), 4, 5, 0, 1, 10, 11, 6, 7)
}

func TestGroupNormOfLargeGroups(t *testing.T) {
	b := newBuilder(G.Float64)
	halves := func(low, high float64) []float64 {
		return slices.Concat(slices.Repeat([]float64{low}, 512), slices.Repeat([]float64{high}, 512))
	}
	y := b.groupNorm(b.given(halves(1, 3), 1, 4, 16, 16), 1)
	run(t, kiln.NewMachine(b.g))
	expect(t, "norm", y.Value(), halves(-1/math.Sqrt(1.001), 1/math.Sqrt(1.001))...)
}

func TestBatchNormOfOneSample(t *testing.T) {
	b := newBuilder(G.Float32)
	_, op := b.batchNorm(b.signed(1, 2))
	run(t, kiln.NewMachine(b.g))
	_, variance := op.Stats()
	expect(t, "running variance", variance, 0.25, 0.25)
}

func TestReductionsOfAThirdAxis(t *testing.T) {
	b := newBuilder(G.Float32)
	x := b.given([]float64{1, 2, 3, 4, 5, 6}, 1, 2, 3, 1)
	sum, greatest := must(G.Sum(x, 2)), must(G.Max(x, 2))
	run(t, kiln.NewMachine(b.g))
	expect(t, "sum", sum.Value(), 6, 15)
	expect(t, "max", greatest.Value(), 3, 6)
}

func TestAtHasAValue(t *testing.T) {
	b := newBuilder(G.Float32)
	y := must(G.At(b.given([]float64{1, 2, 3, 4, 5, 6}, 2, 3), 1, 0))
	run(t, kiln.NewMachine(b.g))
	expect(t, "element", y.Value(), 4)
}
