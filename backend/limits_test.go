package backend_test

import (
	"flag"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

var large = flag.Bool("large", false, "also run the tests that take minutes or gigabytes")

func allocatedBy(f func()) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}

func (f family) compile(t *testing.T, nodes int) {
	t.Helper()
	grown := f.grow(nodes)
	if _, err := backend.Compile(grown.Graph, grown.Outputs, backend.Options{Threads: 1}); err != nil {
		t.Fatal(err)
	}
}

// What is allocated stands for the time too, and does not depend on the machine's load.
func TestCompilingIsLinear(t *testing.T) {
	nodes := 400
	if *large {
		nodes = 10_000
	}
	for _, f := range growing {
		t.Run(f.name, func(t *testing.T) {
			f.compile(t, nodes/2) // so that neither size pays for the first kernels
			small, big := allocatedBy(func() { f.compile(t, nodes) }), allocatedBy(func() { f.compile(t, 10*nodes) })
			if t.Logf("%.1f MB, and then %.1f MB", small/1e6, big/1e6); big > 22*small {
				t.Errorf("ten times the nodes take %.0f times the memory", big/small)
			}
		})
	}
}

// Go lets a stack grow to 1 GB. A smaller chain gets a smaller stack.
func TestLongChainsFitTheStack(t *testing.T) {
	nodes := 4000
	if *large {
		nodes = 1_000_000
	}
	defer debug.SetMaxStack(debug.SetMaxStack(nodes * 250))
	for _, f := range growing {
		t.Run(f.name, func(t *testing.T) { f.compile(t, nodes) })
	}
}

// nested returns a negation inside so many branches, of which each has it on one side or on both.
func nested(depth int, both bool) graph.Function {
	g := graph.New()
	like := []*graph.Node{g.Parameter("x", layouts.NewShape(layouts.Float32)), g.Parameter("c", layouts.NewShape(layouts.Bool))}
	innermost := graph.NewFunction(like, negation)
	f := innermost
	for range depth {
		otherwise := innermost
		if both {
			otherwise = f
		}
		f = graph.NewFunction(like, func(args []*graph.Node) []*graph.Node { return graph.If(args[1], f, otherwise, args...) })
	}
	return f
}

func TestTheDeepestNestingRuns(t *testing.T) {
	f := nested(graph.MaxNesting, false)
	e, err := backend.Compile(f.Graph, f.Outputs, backend.Options{})
	if err != nil {
		t.Fatal(err)
	}
	x, _ := backend.Wrap([]float32{3}) // Run refuses the nil of a failure
	c, _ := backend.Wrap([]bool{true})
	if outputs, err := e.Run(x, c); err != nil || layouts.Elements[float32](outputs[0].Bytes())[0] != -3 {
		t.Errorf("the run gives %v and %v", outputs, err)
	}
}

func TestRefusalsPastTheLimitsAreCheap(t *testing.T) {
	parameter := func(dims ...int) graph.Function {
		g := graph.New()
		return graph.Function{Graph: g, Outputs: []*graph.Node{g.Parameter("x", layouts.NewShape(layouts.Uint8, dims...))}}
	}
	for want, build := range map[string]func() graph.Function{
		"rank 17 is over the limit of 16":  func() graph.Function { return parameter(make([]int, layouts.MaxRank+1)...) },
		"elements":                         func() graph.Function { return parameter(layouts.MaxElements, layouts.MaxElements) },
		"nested over the limit of 64 deep": func() graph.Function { return nested(graph.MaxNesting+1, false) },
		"over the limit of 4194304 nodes":  func() graph.Function { return nested(60, true) },
	} {
		var err error
		spent := allocatedBy(func() {
			f := build()
			_, err = backend.Compile(f.Graph, f.Outputs, backend.Options{})
		})
		if err == nil || !strings.Contains(err.Error(), want) || spent > 1e6 {
			t.Errorf("want %q, and after %.0f bytes got %.300v", want, spent, err)
		}
	}
}
