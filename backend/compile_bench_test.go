package backend_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
)

// growers add a few nodes to a graph, given the values so far, and return a new one.
var growers = []struct {
	name string
	grow func(r *rand.Rand, values nodes) *graph.Node
}{
	{"chain", func(r *rand.Rand, v nodes) *graph.Node {
		return graph.Apply(graph.OpTanh, plus(v[len(v)-1], r.Float64()))
	}},
	{"tangle", func(r *rand.Rand, v nodes) *graph.Node {
		x, y := v[len(v)-1], v[len(v)-1-r.IntN(min(len(v), 20))]
		if r.IntN(4) == 0 {
			return graph.Apply(graph.OpTanh, x)
		}
		return graph.Apply([]graph.Op{graph.OpAdd, graph.OpMul, graph.OpMax}[r.IntN(3)], x, y)
	}},
	{"equal-layers", func(_ *rand.Rand, v nodes) *graph.Node { return layer(v[len(v)-1], 128) }},
	{"distinct-layers", func(r *rand.Rand, v nodes) *graph.Node { return layer(v[len(v)-1], 64+r.IntN(2000)) }},
}

func layer(x *graph.Node, width int) *graph.Node {
	return nn.Gelu(graph.MatMul(nn.LayerNorm(x, 1e-5, 1), x.Graph().Parameter("w", f32(x.Shape.Dims[1], width))))
}

// BenchmarkCompile draws a new graph for each compilation, so the kernel cache helps only within one.
func BenchmarkCompile(b *testing.B) {
	for _, grower := range growers {
		for _, size := range []int{10_000, 30_000} {
			b.Run(fmt.Sprint(grower.name, "/", size), func(b *testing.B) {
				r := rand.New(rand.NewPCG(uint64(size), 0))
				for b.Loop() {
					g := graph.New()
					values := nodes{g.Parameter("x", f32(20+r.IntN(40), 128))}
					for len(g.Nodes()) < size {
						values = append(values, grower.grow(r, values))
					}
					compile(values[len(values)-1])
				}
			})
		}
	}
}
