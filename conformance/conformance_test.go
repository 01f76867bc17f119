package conformance

import (
	"errors"
	"flag"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/microkernels/targets"
	"github.com/kiln/kiln/layouts"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the seed of the first random graph")
	seedCount = flag.Uint64("graphs", 150, "the number of random graphs")
)

// hostISAs is taken before any test can register a simulated target.
var hostISAs = each(targets.Available(), func(t target.Target) string { return t.Description().Name })

func TestCases(t *testing.T) {
	if len(hostISAs) == 0 {
		t.Fatal("there is no target to run on")
	}
	for _, c := range Cases() {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			b := c.record()
			if err := errors.Join(c.check(b, Quick, hostISAs)...); err != nil {
				t.Fatal(err)
			}
			for i, output := range b.outputs {
				if share := vagueShare(output.want()); share > 0.1 {
					t.Errorf("the reference hardly pins down %.0f%% of output %d", 100*share, i)
				}
			}
		})
	}
}

// vagueShare returns the share of elements that may be off by a hundredth of the mean size.
func vagueShare(x *tensor) float64 {
	mean, vague := 0.0, 0.0
	for _, e := range x.Elements {
		if size := math.Abs(e.Lo); size < math.MaxFloat64 {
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
	for seed := range *seedCount {
		c := Random(*firstSeed + seed)
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			if err := c.Run(hostISAs...); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestEveryOpAndTypeHasACase(t *testing.T) {
	covered, names := map[string]bool{}, map[string]bool{}
	for _, c := range Cases() {
		if names[c.Name] {
			t.Errorf("two cases are called %s", c.Name)
		}
		names[c.Name] = true
		for _, n := range c.record().graph.Nodes() {
			if len(n.Args) > 0 {
				from := n.Args[len(n.Args)-1].Shape.DType
				covered[path(n.Kind, n.Op, from)] = true
				covered[path(n.Op, from, n.Shape.DType)] = true
			}
		}
	}
	var wanted []string
	for _, dtype := range allTypes {
		x := graph.New().Parameter("x", layouts.NewShape(dtype, 2))
		for _, op := range graph.Ops() {
			if op.Accepts(dtype) {
				wanted = append(wanted, path(graph.KindElementwise, op, dtype))
			}
			if graph.Reduce(op, x, 0).Err() == nil {
				wanted = append(wanted, path(graph.KindReduce, op, dtype))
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
	if err := wrong.Run("portable"); err == nil || !strings.Contains(err.Error(), "5 of 5 elements") {
		t.Errorf("an error in the last place gave %v", err)
	}
}

func TestCostCountsProducts(t *testing.T) {
	c := Case{Name: "cost", DType: layouts.Float32, build: func(b *builder) { b.output(b.product("nn", 100, 200, 300)) }}
	if cost := c.Cost(); cost < 6e6 || cost > 7e6 {
		t.Errorf("six million products cost %d", cost)
	}
}
