package conformance

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/microkernels/targets"
	"github.com/kiln/kiln/internal/reference"
	"github.com/kiln/kiln/layouts"
)

// hostISAs is taken before any test can register a simulated target.
var hostISAs = targets.NamesOf(targets.Available())

func TestCases(t *testing.T) {
	if len(hostISAs) == 0 {
		t.Fatal("there is no target to run on")
	}
	for _, c := range Cases() {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			b, isas := c.record(), hostISAs
			if c.Family() == "words" {
				isas = targets.NamesOf(targets.Variants())
			}
			if err := errors.Join(c.check(b, Quick, isas)...); err != nil {
				t.Fatal(err)
			}
			shares := each(wants(b.outputs), func(x *tensor) float64 { return vagueShare(reference.Stored(x)) })
			share, limit := slices.Max(shares), 0.1
			if op := c.Family(); c.DType.Is(layouts.Complex) && slices.Contains(each(graph.Ops(), graph.Op.String), op) {
				// These go out of their way to overflow, and what a complex op does then is not specified.
				share, limit = slices.Min(shares), 0.5
			}
			if share > limit {
				t.Errorf("the reference hardly pins down %.0f%% of an output", 100*share)
			}
		})
	}
}

// vagueShare returns the share of elements that may be off by a hundredth of the mean size.
func vagueShare(x *tensor) float64 {
	mean, vague := 0.0, 0.0
	for _, e := range x.Elements {
		if size := math.Hypot(e.Lo, e.ImLo); size < math.MaxFloat64 {
			mean += size / float64(len(x.Elements))
		}
	}
	for _, e := range x.Elements {
		if e.Unknown || (e.Hi-e.Lo)/2 > max(mean/100, 1e-30) {
			vague++
		}
	}
	return vague / float64(max(len(x.Elements), 1))
}

func TestRandomGraphs(t *testing.T) {
	for seed := range uint64(250) {
		c := Random(seed)
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			if err := errors.Join(c.Check(Quick, hostISAs...)...); err != nil {
				t.Error(err)
			}
		})
	}
}

// Here the bounds lie in a product's epilogue, whose axes a band then cuts. Rounding leaves it too vague for a case.
func TestMaskedAttentionOfOneNarrowQuery(t *testing.T) {
	c := Case{Name: "narrow", DType: layouts.BFloat16, build: func(b *builder) {
		scores := b.noise(2, 2, 1, 8).batchMatmul(b.noise(2, 2, 296, 8).transpose(0, 1, 3, 2)).times(0.125)
		hidden := b.scalar(b.dtype, 63).less(b.iota(1, 1, 296))
		for range 2 {
			scores = hidden.pick(scores.scalar(lowest/8), scores)
		}
		b.output(scores.softmax(3).mul(b.noise(2, 2, 1, 296)).batchMatmul(b.noise(2, 296, 2, 8).transpose(0, 2, 1, 3)))
	}}
	if err := errors.Join(c.Check(Quick, hostISAs...)...); err != nil {
		t.Error(err)
	}
}

func TestEveryOpAndTypeHasACase(t *testing.T) {
	covered, names := map[string]bool{}, map[string]bool{}
	for _, c := range Cases() {
		if names[c.Name] {
			t.Errorf("two cases are called %s", c.Name)
		}
		names[c.Name] = true
		visit(c.record().graph, func(n *graph.Node) {
			if len(n.Args) > 0 {
				from := n.Args[len(n.Args)-1].Shape.DType
				covered[path(n.Kind, n.Op, from)] = true
				covered[path(n.Op, from, n.Shape.DType)] = true
				covered[path(n.Kind, n.Shape.DType)] = true
			}
			if n.Kind == graph.KindResult {
				covered[path(n.Args[0].Kind, n.Shape.DType)] = true
			}
		})
	}
	var wanted []string
	for _, dtype := range allTypes {
		x := graph.New().Parameter("x", layouts.NewShape(dtype, 2))
		for _, op := range graph.Ops() {
			if op.Accepts(dtype) {
				wanted = append(wanted, path(graph.KindElementwise, op, dtype))
			}
			if graph.Reduce(op, x, 0).Err() == nil {
				wanted = append(wanted, path(graph.KindReduce, op, dtype), path(graph.KindScan, op, dtype), path(graph.KindScatter, op, dtype))
			}
		}
		for kind := graph.KindView; kind < graph.KindResult; kind++ {
			if kind != graph.KindDot || dtype != layouts.Bool {
				wanted = append(wanted, path(kind, dtype))
			}
		}
		for _, to := range allTypes {
			if to != dtype {
				wanted = append(wanted, path(graph.OpConvert, dtype, to))
			}
		}
	}
	if missing := slices.DeleteFunc(wanted, func(name string) bool { return covered[name] }); len(missing) > 0 {
		t.Errorf("no case has %v", missing)
	}
}

func TestAWrongAnswerFails(t *testing.T) {
	wrong := Case{Name: "wrong", DType: layouts.Float32, build: func(b *builder) {
		x := b.noise(5)
		b.output(value{x.times(1 + 0x1p-23).node, x.want})
	}}
	err := wrong.Run("portable")
	for _, part := range []string{"5 of 5 elements", "= mul %0", "kiln conformance -targets portable -run '^wrong$'"} {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("an error in the last place gave %v, without %q", err, part)
		}
	}
}

// The planted fault is a negation that does nothing, among all the honest moves.
func TestAFailureShrinksToItsCause(t *testing.T) {
	faulty := func(g *grower, x value) value {
		if g.nested || !x.dtype().Is(layouts.Signed|layouts.Float) {
			return x
		}
		return value{apply(graph.OpCopy, x).node, x.neg().want}
	}
	check := func(b *builder) error { return b.check(Single, []string{"portable"})[0] }
	for seed, shrunk := uint64(0), 0; shrunk < 4; seed++ {
		r := recipe{seed: seed, dtype: layouts.Int32, moves: slices.Concat(moves, []move{faulty, faulty}), limit: 500}
		whole, _ := r.record()
		if seed == 1000 {
			t.Fatalf("only %d large graphs fail", shrunk)
		}
		if len(whole.graph.Nodes()) < 25 || check(whole) == nil {
			continue
		}
		shrunk++
		least, err := r.shrink(check(whole), check)
		if n := least.graph.Nodes(); err == nil || len(n) != 2 || n[1].Op != graph.OpCopy || n[1].Shape.Size() > 8 {
			t.Errorf("seed %d shrinks to this, with the failure %v:\n%v", seed, err, least.function())
		}
	}
}

func TestCostCountsProducts(t *testing.T) {
	c := Case{Name: "cost", DType: layouts.Float32, build: func(b *builder) { b.output(b.product("nn", 100, 200, 300)) }}
	if cost := c.Cost(); cost < 6e6 || cost > 7e6 {
		t.Errorf("six million products cost %d", cost)
	}
}
