package quant_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/quant"
	"github.com/kiln/kiln/layouts"
)

// rounded returns what round makes of a matrix with so many copies of each value, and the working memory that took.
func rounded(t *testing.T, opts backend.Options, seed uint64, values []float64, copies int, round func(state, x *graph.Node) *graph.Node) ([]float64, int) {
	t.Helper()
	g := graph.New()
	state := g.Parameter("state", layouts.NewShape(layouts.Uint64, 2))
	x := graph.Broadcast(graph.Const(g, values, len(values), 1), len(values), copies)
	exe, err := backend.Compile(g, []*graph.Node{graph.Convert(round(state, x), layouts.Float64)}, opts)
	if err != nil {
		t.Fatal(err)
	}
	input, _ := backend.Wrap([]uint64{seed, 0}, 2)
	outputs, err := exe.Run(input)
	if err != nil {
		t.Fatal(err)
	}
	return layouts.Elements[float64](outputs[0].Bytes()), exe.Stats().ArenaBytes
}

func stochastically(from, to layouts.DType) func(state, x *graph.Node) *graph.Node {
	return func(state, x *graph.Node) *graph.Node {
		y, _ := quant.RoundStochastically(state, graph.Convert(x, from), to)
		return y
	}
}

func TestStochasticRoundingKeepsTheMean(t *testing.T) {
	const copies = 1 << 14
	shares := []float64{0, 1.0 / 64, 0.25, 0.5, 0.875}
	for to, gaps := range map[layouts.DType][][2]float64{
		layouts.BFloat16:   {{1, 1 + 0x1p-7}, {-2 + 0x1p-7, -2}, {0, 0x1p-133}},
		layouts.Float16:    {{1, 1 + 0x1p-10}, {-65472, -65504}, {0x1p-24, 0x1p-23}},
		layouts.Float8E4M3: {{15, 16}, {-416, -448}, {0, 0x1p-9}},
		layouts.Float8E5M2: {{1, 1.25}, {-0x3p-16, -0x1p-14}},
		layouts.Int8:       {{0, -1}, {126, 127}},
		layouts.Uint8:      {{254, 255}},
	} {
		var values []float64
		for _, gap := range gaps {
			for _, share := range shares {
				values = append(values, gap[0]+share*(gap[1]-gap[0]))
			}
		}
		for _, from := range []layouts.DType{layouts.Float32, layouts.Float64} {
			results, arena := rounded(t, backend.Options{}, 1, values, copies, stochastically(from, to))
			if arena >= copies {
				t.Errorf("%v to %v is not fused: it takes %d bytes", from, to, arena)
			}
			for i, x := range values {
				gap, share, counts := gaps[i/len(shares)], shares[i%len(shares)], map[float64]float64{}
				for _, y := range results[i*copies:][:copies] {
					counts[y]++
				}
				deviation := math.Sqrt(copies * share * (1 - share))
				if counts[gap[0]]+counts[gap[1]] != copies || math.Abs(counts[gap[1]]-copies*share) > 4*deviation {
					t.Errorf("%v %v became %v %v", from, x, to, counts)
				}
			}
		}
	}
}

func TestStochasticRoundingFollowsItsState(t *testing.T) {
	run := func(seed uint64, opts backend.Options, round func(state, x *graph.Node) *graph.Node) []float64 {
		results, _ := rounded(t, opts, seed, []float64{0.3, -7.7}, 50_001, round)
		return results
	}
	round := stochastically(layouts.Float32, layouts.Float8E4M3)
	afterAnother := func(state, x *graph.Node) *graph.Node {
		_, next := quant.RoundStochastically(state, x, layouts.Int8)
		return round(next, x)
	}
	first := run(5, backend.Options{Threads: 1}, round)
	if !slices.Equal(first, run(5, backend.Options{Threads: 3}, round)) || !slices.Equal(first, run(5, backend.Options{ISA: "portable", Fusion: "off"}, round)) {
		t.Error("one seed gave different results")
	}
	if slices.Equal(first, run(6, backend.Options{}, round)) || slices.Equal(first, run(5, backend.Options{}, afterAnother)) {
		t.Error("another state gave the same results")
	}
}

func TestRoundingAtTheEdges(t *testing.T) {
	inf, nan, minusZero := math.Inf(1), math.NaN(), math.Copysign(0, -1)
	saturating := func(to layouts.DType) func(state, x *graph.Node) *graph.Node {
		return func(_, x *graph.Node) *graph.Node { return graph.Convert(quant.Saturate(x, to), to) }
	}
	for name, c := range map[string]struct {
		round func(state, x *graph.Node) *graph.Node
		want  []float64
	}{
		"to f16":          {stochastically(layouts.Float32, layouts.Float16), []float64{inf, -inf, nan, minusZero, inf, 3}},
		"to e4m3":         {stochastically(layouts.Float32, layouts.Float8E4M3), []float64{nan, nan, nan, minusZero, nan, 3}},
		"to a wider type": {stochastically(layouts.Float32, layouts.Float64), []float64{inf, -inf, nan, minusZero, 1e6, 3}},
		"saturating e4m3": {saturating(layouts.Float8E4M3), []float64{448, -448, nan, minusZero, 448, 3}},
		"saturating e5m2": {saturating(layouts.Float8E5M2), []float64{57344, -57344, nan, minusZero, 57344, 3}},
		"to codes": {func(state, x *graph.Node) *graph.Node {
			codes, _ := quant.QuantizeStochastically(state, x, quant.Grid{Values: graph.ScalarLike(x, 0.5)}, quant.Grid{Values: graph.ScalarLike(x, 10)}, layouts.Int8)
			return codes
		}, []float64{127, -128, 0, 10, 127, 16}},
	} {
		got, _ := rounded(t, backend.Options{}, 1, []float64{inf, -inf, nan, minusZero, 1e6, 3}, 1, c.round)
		if !slices.EqualFunc(got, c.want, func(x, y float64) bool {
			return math.Float64bits(x) == math.Float64bits(y) || math.IsNaN(x) && math.IsNaN(y)
		}) {
			t.Errorf("%s gave %v, want %v", name, got, c.want)
		}
	}
}

func TestBadRoundingsAreErrors(t *testing.T) {
	g := graph.New()
	state, x := graph.Const(g, []uint64{1, 0}, 2), graph.Const(g, []float32{1, 2}, 2)
	first := func(n, _ *graph.Node) *graph.Node { return n }
	for cause, n := range map[string]*graph.Node{
		"takes floats":      first(quant.RoundStochastically(state, state, layouts.Int8)),
		"round to bool":     first(quant.RoundStochastically(state, x, layouts.Bool)),
		"the state must be": first(quant.RoundStochastically(x, x, layouts.BFloat16)),
		"matrix of floats":  first(quant.QuantizeStochastically(state, x, quant.Grid{}, quant.Grid{}, layouts.Int8)),
		"round to i8":       quant.Saturate(x, layouts.Int8),
	} {
		if err := n.Err(); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}
