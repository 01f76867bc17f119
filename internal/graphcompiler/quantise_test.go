package graphcompiler_test

import (
	"testing"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/graphcompiler/quant"
	"github.com/kiln/kiln/layouts"
)

func TestSoftmaxAndNormsEndInAQuantisation(t *testing.T) {
	const rows, width = 512, 768
	for name, layer := range map[string]func(*graph.Node) *graph.Node{
		"softmax":    func(x *graph.Node) *graph.Node { return nn.Softmax(x, 1) },
		"layer norm": func(x *graph.Node) *graph.Node { return nn.LayerNorm(x, 1e-5, 1) },
		"RMS norm":   func(x *graph.Node) *graph.Node { return nn.RMSNorm(x, 1e-5, 1) },
	} {
		dynamic := func(group int) func(*graph.Node) []*graph.Node {
			return func(x *graph.Node) []*graph.Node {
				m := quant.Int8Rows(x, group)
				return []*graph.Node{m.Codes, m.Scale.Values}
			}
		}
		for scales, quantise := range map[string]func(*graph.Node) []*graph.Node{
			"rows": dynamic(0), "groups": dynamic(32),
			"columns": func(x *graph.Node) []*graph.Node {
				smoothing, zero := quant.Grid{Values: input(x.Graph(), width), Block: [2]int{0, 1}}, quant.Grid{Values: input(x.Graph())}
				return []*graph.Node{quant.Quantize(x, smoothing, zero, layouts.Uint8)}
			},
		} {
			if p := planOf(t, quantise(layer(input(graph.New(), rows, width)))...); len(p.Groups()) != 1 || p.Arena != 0 {
				t.Errorf("%s with scales for %s:\n%v", name, scales, p)
			}
		}
	}
}
