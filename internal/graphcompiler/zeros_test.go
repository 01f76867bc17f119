package graphcompiler_test

import (
	"testing"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/internal/microkernels/arm64"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/microkernels/x86"
)

func TestWhichProductsSkipZeros(t *testing.T) {
	skips := func(d target.Description, rows int, left func(x *graph.Node) *graph.Node) bool {
		g := graph.New()
		x := left(input(g, rows, 256))
		for _, group := range planFor(t, d, 2, graph.MatMul(x, input(g, x.Shape.Dims[1], 512))).Groups() {
			for _, tiles := range group.Schedule.Tiles {
				if tiles.Matmul.Skipping != nil {
					return true
				}
			}
		}
		return false
	}
	for name, c := range map[string]struct {
		rows int
		left func(x *graph.Node) *graph.Node
		want bool
	}{
		"ReLU":         {200, nn.Relu, true},
		"squared ReLU": {200, nn.SquaredRelu, true},
		"its gradient": {200, func(x *graph.Node) *graph.Node { return nn.ReluGradient(x, input(x.Graph(), 200, 256)) }, true},
		"transposed":   {200, func(x *graph.Node) *graph.Node { return graph.Transpose(nn.Relu(x), 1, 0) }, true},
		"one row":      {1, nn.Relu, false},
		"leaky ReLU":   {200, func(x *graph.Node) *graph.Node { return nn.LeakyRelu(x, 0.1) }, false},
		"an input":     {200, func(x *graph.Node) *graph.Node { return x }, false},
	} {
		for _, on := range []x86.Target{x86.AVX2, x86.AVX512} {
			if got := skips(on.Description(), c.rows, c.left); got != c.want {
				t.Errorf("%s on %s: skips zeros is %v", name, on.Description().Name, got)
			}
		}
		if skips(arm64.Targets[0].Description(), c.rows, c.left) {
			t.Errorf("%s skips zeros on Arm", name)
		}
	}
}
