package backend_test

import (
	"bytes"
	"log/slog"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// randomBuffer returns a buffer of what draw gives.
func randomBuffer[T layouts.Element](draw func() T, dims ...int) *backend.Buffer {
	flat := make([]T, layouts.Product(dims))
	for i := range flat {
		flat[i] = draw()
	}
	return must(backend.Wrap(flat, dims...))
}

func compileOver(options string, inputs []*backend.Buffer, build func(p []*graph.Node) []*graph.Node) *backend.Executable {
	g := graph.New()
	for _, b := range inputs {
		g.Parameter("input", b.Shape())
	}
	return must(backend.Compile(g, build(g.Parameters()), must(backend.ParseOptions(options))))
}

func TestMessagePassingStoresNothingForAnEdgeAndRepeatsItsSums(t *testing.T) {
	const vertices, edges = 1000, 30000
	r := rand.New(rand.NewPCG(1, 2))
	skewed := func() int32 { return int32(math.Pow(r.Float64(), 8) * vertices) }
	for _, width := range []int{1, 40} {
		inputs := []*backend.Buffer{randomBuffer(r.Float32, vertices, width), randomBuffer(r.Float32, edges, 1), randomBuffer(skewed, edges, 2)}
		for _, options := range []string{"", "frozen", "frozen,edges=pull", "frozen,edges=blocked"} {
			exe := compileOver(options, inputs, func(p []*graph.Node) []*graph.Node {
				column := func(i int) *graph.Node { return graph.Reshape(graph.SliceAxis(p[2], 1, i, i+1), edges) }
				return []*graph.Node{graph.Scatter(graph.OpAdd, p[0], column(1), graph.Mul(graph.TakeRows(p[0], column(0)), p[1]), graph.Rows(vertices, width))}
			})
			if arena := exe.Stats().ArenaBytes; arena > max(3*edges, 4*vertices*width*11/10*2) {
				t.Errorf("width %d with %q takes %d bytes", width, options, arena)
			}
			first := must(exe.Run(inputs...))[0]
			for range 5 {
				if !bytes.Equal(must(exe.Run(inputs...))[0].Bytes(), first.Bytes()) {
					t.Fatalf("width %d with %q gives other bits on another run", width, options)
				}
			}
		}
	}
}

func TestFrozenEdgesAreIndexedAgainInANewBuffer(t *testing.T) {
	const vertices, edges = 3, 5000
	to := func(vertex int32) *backend.Buffer { return randomBuffer(func() int32 { return vertex }, edges) }
	inputs := []*backend.Buffer{filled(1, edges, 4), to(0)}
	exe := compileOver("frozen", inputs, func(p []*graph.Node) []*graph.Node {
		return []*graph.Node{graph.Scatter(graph.OpAdd, graph.Broadcast(graph.ScalarLike(p[0], 0), vertices, 4), p[1], p[0], graph.Rows(vertices, 4))}
	})
	for vertex := range vertices {
		want := make([]float32, vertices*4)
		copy(want[4*vertex:], []float32{edges, edges, edges, edges})
		if got := must(backend.Data[float32](must(exe.Run(inputs[0], to(int32(vertex))))[0])); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

// Loops over all edges are checked against the reference by the conformance suite. Here
// they stand for it. Some of these loops must not skip their inactive vertices.
func TestAFrontierAsAListChangesNoResult(t *testing.T) {
	testFrontiers(t, 500, 700, 7)
	testFrontiers(t, 70_001, 300_000, 2) // which threads share
}

func testFrontiers(t *testing.T, vertices, edges, loops int) {
	const steps = 12
	type node = *graph.Node
	number := graph.ScalarLike
	less := func(x, y node) node { return graph.Apply(graph.OpLess, x, y) }
	type round struct {
		active, value, step, weight node
		start, end                  func(node) node
		send                        func(op graph.Op, into, messages node) node
	}
	offers := func(r round) node {
		return graph.Select(r.start(r.active), graph.Add(r.start(r.value), r.weight), graph.Neutral(graph.OpMin, r.value))
	}
	relax := func(r round, offers node) (active, value node) {
		value = r.send(graph.OpMin, r.value, offers)
		return less(value, r.value), value
	}
	for _, c := range []struct {
		name  string
		lists bool
		step  func(r round) (active, value node)
	}{
		{"relaxation", true, func(r round) (node, node) { return relax(r, offers(r)) }},
		{"reads both ends", true, func(r round) (node, node) {
			gifts := graph.Select(r.start(r.active), graph.Sub(r.start(r.value), r.end(r.value)), number(r.value, 0))
			value := r.send(graph.OpAdd, r.value, graph.Mul(gifts, r.weight))
			return graph.Apply(graph.OpNotEqual, value, r.value), value
		}},
		{"counts steps", true, func(r round) (node, node) {
			active, _ := relax(r, offers(r))
			return active, graph.Select(active, r.step, r.value)
		}},
		{"all send", false, func(r round) (node, node) { return relax(r, graph.Add(r.start(r.value), r.weight)) }},
		{"all decay", false, func(r round) (node, node) {
			active, value := relax(r, offers(r))
			return active, graph.Sub(value, number(value, 1))
		}},
		{"wakes by the clock", false, func(r round) (node, node) {
			active, value := relax(r, offers(r))
			return graph.Apply(graph.OpOr, active, graph.Apply(graph.OpEqual, value, r.step)), value
		}},
		{"masks the ends", false, func(r round) (node, node) {
			return relax(r, graph.Select(r.end(r.active), r.start(r.value), graph.Neutral(graph.OpMin, r.value)))
		}},
	}[:loops] {
		random := rand.New(rand.NewPCG(1, 2))
		inputs := []*backend.Buffer{randomBuffer(func() bool { return random.IntN(20) == 0 }, vertices), randomBuffer(func() int32 { return random.Int32N(99) }, vertices),
			randomBuffer(func() int64 { return random.Int64N(int64(vertices)+40) - 20 }, edges), randomBuffer(func() int32 { return random.Int32N(int32(vertices)+40) - 20 }, edges),
			randomBuffer(func() int32 { return random.Int32N(5) }, edges)}
		build := func(p []node) []node {
			args := slices.Concat(p[:2], []node{number(p[1], 0)}, p[2:])
			return graph.While(graph.NewFunction(args, func(p []node) []node {
				return []node{graph.Apply(graph.OpAnd, graph.Reduce(graph.OpOr, p[0], 0), less(p[2], number(p[2], steps)))}
			}), graph.NewFunction(args, func(p []node) []node {
				active, value := c.step(round{p[0], p[1], p[2], p[5], func(x node) node { return graph.TakeRows(x, p[3]) }, func(x node) node { return graph.TakeRows(x, p[4]) },
					func(op graph.Op, into, messages node) node {
						return graph.Scatter(op, into, p[4], messages, graph.Rows(vertices))
					}})
				return []node{active, value, graph.Add(p[2], number(p[2], 1))}
			}), args...)
		}
		plain := compileOver("frontier=bitmap", inputs, build)
		want := must(plain.Run(inputs...))
		for _, options := range []string{"frontier=list", "frontier=list,frozen,isa=avx2"} {
			exe := compileOver(options, inputs, build)
			if lists := exe.Stats().Frontiers > 0; lists != c.lists {
				t.Errorf("%s with %s: a list is %v", c.name, options, lists)
			}
			for i, got := range must(exe.Run(inputs...)) {
				if !bytes.Equal(got.Bytes(), want[i].Bytes()) {
					t.Errorf("%s with %s: result %d differs", c.name, options, i)
				}
			}
		}
	}
}

func TestTheCopiesOfAScatterRunSideBySide(t *testing.T) {
	if runtime.GOMAXPROCS(0) < 2 {
		t.Skip("one thread makes no copies")
	}
	var log strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	g := graph.New()
	x, ends := g.Parameter("x", f32(1<<22)), g.Parameter("ends", layouts.NewShape(layouts.Int32, 1<<24))
	y := graph.Scatter(graph.OpAdd, graph.Mul(x, x), ends, graph.TakeRows(graph.Add(x, x), ends), graph.Rows(1<<22))
	must(backend.Compile(g, []*graph.Node{y}, must(backend.ParseOptions("threads=2,verbose"))))
	if strings.Count(log.String(), "owners=1") != 2 { // alone in a phase, each would have two
		t.Errorf("the kernels are\n%s", &log)
	}
}

func TestAPullTakesItsEpilogue(t *testing.T) {
	const vertices, edges = 1000, 30000
	r := rand.New(rand.NewPCG(1, 2))
	for _, width := range []int{1, 64} {
		inputs := []*backend.Buffer{filled(1, vertices, width), filled(-20, width), randomBuffer(func() int32 { return r.Int32N(vertices) * r.Int32N(2) * r.Int32N(2) }, edges)}
		exe := compileOver("frozen,edges=pull", inputs, func(p []*graph.Node) []*graph.Node {
			sums := graph.Scatter(graph.OpAdd, graph.Broadcast(graph.ScalarLike(p[0], 0), vertices, width), p[2], graph.TakeRows(p[0], p[2]), graph.Rows(vertices, width))
			return []*graph.Node{graph.Apply(graph.OpMax, graph.Add(sums, p[1]), graph.ScalarLike(sums, -15))}
		})
		if arena := exe.Stats().ArenaBytes; arena >= 4*vertices*(1+width) { // a vertex has one number, for the slot of its pieces
			t.Errorf("width %d takes %d bytes", width, arena)
		}
		degrees := make([]float32, vertices)
		for _, end := range must(backend.Data[int32](inputs[2])) {
			degrees[end]++
		}
		for i, got := range must(backend.Data[float32](must(exe.Run(inputs...))[0])) {
			if want := max(degrees[i/width]-20, -15); got != want {
				t.Fatalf("at width %d element %d is %v, and should be %v", width, i, got, want)
			}
		}
	}
}
