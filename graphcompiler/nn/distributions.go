package nn

import (
	"math"
	"math/bits"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// The functions here draw Float32 or Float64 from a state of SplitMix64. That takes
// an element from its position alone, so a draw fuses with whatever uses it.

// Uniform returns numbers that are spread evenly over [low, high).
func Uniform(state *graph.Node, shape layouts.Shape, low, high float64) *graph.Node {
	return plus(times(unitUniform(state, shape), high-low), low)
}

func unitUniform(state *graph.Node, shape layouts.Shape) *graph.Node {
	if bad := graph.Failed(state); bad != nil {
		return bad
	}
	size := shape.DType.Size()
	digits, found := map[layouts.DType]int{layouts.Float32: 24, layouts.Float64: 53}[shape.DType]
	if !found {
		return graph.Errorf("random", []*graph.Node{state}, "it cannot draw %v", shape)
	}
	words, _ := SplitMix64(state, layouts.NewShape(layouts.Sized(layouts.Unsigned, size), shape.Dims...))
	whole := graph.Bitcast(shiftRight(words, 8*size-digits), layouts.Sized(layouts.Signed, size))
	return times(graph.Convert(whole, shape.DType), math.Ldexp(1, -digits))
}

// Normal returns normally distributed numbers, by Box and Muller's transform.
func Normal(state *graph.Node, shape layouts.Shape, mean, deviation float64) *graph.Node {
	pairs := unitUniform(state, layouts.NewShape(shape.DType, 2, shape.Size()))
	radius := graph.Apply(graph.OpSqrt, times(graph.Apply(graph.OpLog, oneMinus(graph.SliceAxis(pairs, 0, 0, 1))), -2))
	standard := graph.Mul(radius, graph.Apply(graph.OpCos, times(graph.SliceAxis(pairs, 0, 1, 2), 2*math.Pi)))
	return graph.Reshape(plus(times(standard, deviation), mean), shape.Dims...)
}

// maxTrials keeps Binomial's table to a few million entries.
const maxTrials = 1 << 38

// Binomial returns counts of successes in so many trials, each of probability p.
// It looks uniform numbers up in the distribution function, by bisection.
func Binomial(state *graph.Node, shape layouts.Shape, trials int64, p float64) *graph.Node {
	u := unitUniform(state, layouts.NewShape(layouts.Float64, shape.Size()))
	if bad := graph.Failed(u); bad != nil {
		return bad
	}
	if trials < 0 || trials > maxTrials || !(p >= 0 && p <= 1) {
		return graph.Errorf("binomial", []*graph.Node{state}, "%d trials of probability %v are out of range", trials, p)
	}
	least, cumulative := binomialTable(float64(trials), p)
	table := graph.Const(u.Graph(), cumulative, len(cumulative))
	passed := graph.Broadcast(u.Graph().Scalar(layouts.Int32, 0), shape.Size())
	for step := 1 << bits.Len(uint(len(cumulative)-1)) / 2; step > 0; step /= 2 {
		entry := graph.TakeRows(table, plus(passed, float64(step-1)))
		passed = graph.Select(graph.Apply(graph.OpLessEqual, entry, u), plus(passed, float64(step)), passed)
	}
	return graph.Reshape(graph.Convert(plus(ConvertLike(passed, u), least), shape.DType), shape.Dims...)
}

// binomialTable returns the chances of at most least, least + 1, … successes, up to
// 1. The counts that it leaves out are too rare to show in a float64.
func binomialTable(trials, p float64) (least float64, cumulative []float64) {
	mean := trials * p
	if p == 0 || p == 1 {
		return mean, []float64{1}
	}
	margin := 10*math.Sqrt(mean*(1-p)) + 30
	least = max(math.Floor(mean-margin), 0)
	logs, peak := []float64{0}, 0.0
	for k := least; k < min(mean+margin, trials); k++ {
		next := logs[len(logs)-1] + math.Log((trials-k)/(k+1)) + math.Log(p/(1-p))
		logs, peak = append(logs, next), max(peak, next)
	}
	total := 0.0
	for _, l := range logs {
		total += math.Exp(l - peak)
		cumulative = append(cumulative, total)
	}
	for i := range cumulative {
		cumulative[i] /= total
	}
	return least, cumulative
}

// Dropout zeroes a share of x, given by rate, and scales the rest up to make up
// for it. The noise, uniform in [0, 1), chooses the elements. With the same
// noise, Dropout is its own gradient.
func Dropout(x, noise *graph.Node, rate float64) *graph.Node {
	share := graph.ScalarLike(x, 1-rate)
	return graph.Select(graph.Apply(graph.OpLess, noise, share), graph.Div(x, share), graph.ScalarLike(x, 0))
}
