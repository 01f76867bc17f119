package kiln_test

import (
	"fmt"
	"log/slog"
	"regexp"
	"strconv"
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	kiln "github.com/kiln/kiln/adapters/gorgonia"
)

// traversals are costs whose gradients pass messages, as the gradient of ByIndices is Gorgonia's only scatter.
var traversals = map[string]func(b *builder, x *G.Node, edges int) *G.Node{
	"edges": func(b *builder, x *G.Node, edges int) *G.Node {
		weighted := must(G.BroadcastHadamardProd(b.rowsOf(x, edges), b.whole(edges, 1), nil, []byte{1}))
		return must(G.Sum(must(G.Sum(must(G.HadamardProd(weighted, b.rowsOf(b.whole(x.Shape()...), edges))), 1))))
	},
	"scores": func(b *builder, x *G.Node, edges int) *G.Node {
		scores := must(G.Sum(must(G.HadamardProd(b.rowsOf(x, edges), b.rowsOf(x, edges))), 1))
		return must(G.Sum(must(G.HadamardProd(must(G.Rectify(scores)), b.whole(edges)))))
	},
	"bags": func(b *builder, x *G.Node, edges int) *G.Node {
		const length = 20
		bags := must(G.Sum(must(G.Reshape(b.rowsOf(x, edges), []int{edges / length, length, x.Shape()[1]})), 1))
		return must(G.Sum(must(G.Square(bags))))
	},
}

// whole returns small whole numbers, whose sums are exact in any order.
func (b *builder) whole(dims ...int) *G.Node {
	flat := make([]float64, tensor.Shape(dims).TotalSize())
	for i := range flat {
		flat[i] = float64(b.random.IntN(3) - 1)
	}
	return b.given(flat, dims...)
}

func (b *builder) rowsOf(x *G.Node, count int) *G.Node {
	rows := make([]int, count)
	for i := range rows {
		rows[i] = b.random.IntN(x.Shape()[0])
	}
	return must(G.ByIndices(x, b.integers(rows...), 0))
}

// traversal returns a cost and its gradient.
func traversal(name string, vertices, edges, features int) (cost, gradient *G.Node) {
	b := newBuilder(G.Float32)
	x := b.whole(vertices, features)
	cost = traversals[name](b, x, edges)
	gradients, err := G.Grad(cost, x)
	return cost, must(append(gradients, nil)[0], err)
}

func TestATraversalStoresNoRowForAnEdge(t *testing.T) {
	const vertices, edges, features = 100, 9000, 32
	defer slog.SetDefault(slog.Default())
	for name := range traversals {
		var log strings.Builder
		slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
		cost, gradient := traversal(name, vertices, edges, features)
		wantCost, wantGradient := traversal(name, vertices, edges, features)
		run(t, G.NewTapeMachine(wantCost.Graph()))
		run(t, kiln.NewMachine(cost.Graph(), kiln.WithOptions("verbose")))
		expectSame(t, name, gradient.Value(), wantGradient.Value())
		if arena, _ := strconv.Atoi(regexp.MustCompile(` arena=(\d+)`).FindStringSubmatch(log.String())[1]); arena > 48*edges || strings.Contains(log.String(), "map 9000×32") || strings.Contains(log.String(), "map 288000") {
			t.Errorf("%s stores its messages, or takes %d bytes:\n%s", name, arena, &log)
		}
	}
}

func BenchmarkTraversals(b *testing.B) {
	for name := range traversals {
		for engine, newMachine := range map[string]func(*G.ExprGraph) G.VM{
			"kiln": func(g *G.ExprGraph) G.VM { return kiln.NewMachine(g) },
			"tape": func(g *G.ExprGraph) G.VM { return G.NewTapeMachine(g) },
		} {
			b.Run(fmt.Sprint(name, "/", engine), func(b *testing.B) {
				cost, _ := traversal(name, 20_000, 200_000, 64)
				machine := newMachine(cost.Graph())
				step := func() {
					if machine.Reset(); machine.RunAll() != nil {
						b.Fatal("the run failed")
					}
				}
				for step(); b.Loop(); {
					step()
				}
			})
		}
	}
}
