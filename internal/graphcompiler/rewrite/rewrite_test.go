package rewrite

import (
	"slices"
	"testing"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/layouts"
)

var wide = target.Description{VectorBytes: 64, Registers: 32}

func input(g *graph.Graph, dims ...int) *graph.Node {
	return g.Parameter("p", layouts.NewShape(layouts.Float32, dims...))
}

// folding is a Folder for graphs that have nothing frozen.
type folding struct {
	Folder
	evaluate func(graph.Function) ([]*graph.Literal, error)
}

func (f folding) Evaluate(p graph.Function) ([]*graph.Literal, error) { return f.evaluate(p) }
func (folding) IsDerived(int) bool                                    { return false }

// rewritten returns the live nodes of one kind after all passes.
func rewritten(t *testing.T, kind graph.Kind, folder Folder, outputs ...*graph.Node) []*graph.Node {
	t.Helper()
	p, err := Run(graph.Function{Graph: outputs[0].Graph(), Outputs: outputs}, wide, folder)
	if err != nil {
		t.Fatal(err)
	}
	return slices.DeleteFunc(p.Live(), func(n *graph.Node) bool { return n.Kind != kind })
}

func TestCommonAndDeadNodesGo(t *testing.T) {
	x := input(graph.New(), 4, 5)
	twice := func() *graph.Node { return graph.Mul(x, graph.ScalarLike(x, 2)) }
	graph.Apply(graph.OpExp, x)
	if nodes := rewritten(t, graph.KindElementwise, nil, graph.Add(twice(), twice())); len(nodes) != 2 {
		t.Errorf("want a product and a sum, got %v", nodes)
	}
}

func TestViewsCompose(t *testing.T) {
	x := input(graph.New(), 4, 6)
	back := graph.Reshape(graph.Transpose(graph.Transpose(graph.Reshape(x, 4, 2, 3), 2, 0, 1), 1, 2, 0), 4, 6)
	if views := rewritten(t, graph.KindView, nil, graph.Add(back, x)); len(views) != 0 {
		t.Errorf("views are left: %v", views)
	}
}

func TestWorkComesBeforeBroadcasts(t *testing.T) {
	g := graph.New()
	y := graph.Add(graph.Apply(graph.OpExp, graph.Broadcast(input(g, 5), 100, 5)), input(g, 100, 5))
	if exp := rewritten(t, graph.KindElementwise, nil, y)[0]; exp.Op != graph.OpExp || exp.Shape.Size() != 5 {
		t.Errorf("got %v", exp)
	}
}

func TestFoldingTakesWholeSubgraphsButNotLargeMasks(t *testing.T) {
	g := graph.New()
	square := layouts.NewShape(layouts.Float32, 200, 200)
	scale := graph.Apply(graph.OpExp, graph.Apply(graph.OpNeg, graph.Const(g, make([]float32, 200), 200)))
	mask := graph.Sub(g.Iota(square, 0), g.Iota(square, 1))
	var asked []graph.Op
	nodes := rewritten(t, graph.KindElementwise, folding{evaluate: func(p graph.Function) (results []*graph.Literal, err error) {
		for _, n := range p.Outputs {
			l, _ := graph.NewLiteral(n.Shape, make([]byte, n.Shape.Bytes()))
			results, asked = append(results, l), append(asked, n.Op)
		}
		return results, nil
	}}, graph.Add(graph.Mul(input(g, 200, 200), scale), mask))
	if slices.Sort(asked); !slices.Equal(asked, []graph.Op{graph.OpConvert, graph.OpExp}) || len(nodes) != 3 {
		t.Errorf("folded %v and left %v", asked, nodes)
	}
}

func TestLongReductionsAndDotsAreCutUp(t *testing.T) {
	g := graph.New()
	outputs := []*graph.Node{
		graph.Reduce(graph.OpAdd, input(g, 1_000_000_007), 0),
		graph.Reduce(graph.OpMax, input(g, 100_003, 70), 0),
		graph.MatMul(input(g, 30, 1_000_003), input(g, 1_000_003, 40)),
	}
	for _, n := range rewritten(t, graph.KindReduce, nil, outputs...) {
		if n.Args[0].Shape.Size()/n.Shape.Size() > maxAlongRow {
			t.Errorf("%v reduces %v", n, n.Args[0])
		}
	}
	for _, n := range rewritten(t, graph.KindDot, nil, outputs...) {
		if n.Args[0].Shape.Dims[leftDepth] > maxDepth {
			t.Errorf("%v takes %v", n, n.Args[0])
		}
	}
}

func TestOneRowMeetsTransposedParametersWhereTheyLie(t *testing.T) {
	for rows, want := range map[int]int{1: 0, 100: 1} {
		g := graph.New()
		y := graph.MatMul(input(g, rows, 256), graph.Transpose(input(g, 512, 256), 1, 0))
		if dots := rewritten(t, graph.KindDot, nil, y); len(dots) != want {
			t.Errorf("%d rows leave %v", rows, dots)
		}
	}
}

func TestAPassCopiesTheGraphOnlyToChangeIt(t *testing.T) {
	x := input(graph.New(), 4, 5)
	y := graph.Apply(graph.OpExp, x)
	p := graph.Function{Graph: x.Graph(), Outputs: []*graph.Node{graph.Sub(x, y)}}
	for name, c := range map[string]struct {
		rule    rule
		changes bool
	}{
		"keeps":  {func(*graph.Graph, *graph.Node, []*graph.Node) *graph.Node { return nil }, false},
		"clones": {func(g *graph.Graph, n *graph.Node, args []*graph.Node) *graph.Node { return g.Clone(n, args...) }, false},
		"drops":  {func(_ *graph.Graph, _ *graph.Node, args []*graph.Node) *graph.Node { return args[0] }, true},
		"swaps":  {func(_ *graph.Graph, _ *graph.Node, args []*graph.Node) *graph.Node { slices.Reverse(args); return nil }, true},
	} {
		if q, err := c.rule.pass(p); err != nil || (q.Graph != p.Graph) != c.changes || !slices.Equal(p.Outputs[0].Args, []*graph.Node{x, y}) {
			t.Errorf("a rule that %s gave\n%v%v", name, q.Graph, err)
		}
	}
}

func TestTheCallersGraphGainsNoNodes(t *testing.T) {
	x := input(graph.New(), 64, 64)
	y := graph.Reduce(graph.OpAdd, graph.Apply(graph.OpExp, graph.MatMul(x, x)), 0)
	before := len(x.Graph().Nodes())
	if rewritten(t, graph.KindDot, nil, y); len(x.Graph().Nodes()) != before {
		t.Errorf("it has gone from %d to %d", before, len(x.Graph().Nodes()))
	}
}
