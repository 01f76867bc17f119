package kiln

import (
	"fmt"
	"slices"
	"testing"

	"gorgonia.org/gorgonia"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/internal/graphcompiler/rewrite"
	"github.com/kiln/kiln/internal/microkernels/targets"
	"github.com/kiln/kiln/layouts"
)

// work lists, in no graph's order, what the compiler has to do for a node.
func work(t *testing.T, n *graph.Node) (steps []string) {
	f, err := rewrite.Run(graph.Function{Graph: n.Graph(), Outputs: []*graph.Node{n}}, targets.Best("").Description(), nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, n := range f.Live() {
		steps = append(steps, fmt.Sprint(n.Kind, n.Op, n.Shape, n.View, n.Axes))
	}
	slices.Sort(steps)
	return steps
}

func TestPatternsBecomeTheSharedComposites(t *testing.T) {
	host, own := gorgonia.NewGraph(), graph.New()
	input := func(name string, dims ...int) (*gorgonia.Node, *graph.Node) {
		return gorgonia.NewTensor(host, gorgonia.Float32, len(dims), gorgonia.WithShape(dims...), gorgonia.WithName(name)),
			own.Parameter(name, layouts.NewShape(layouts.Float32, dims...))
	}
	hostX, x := input("x", 2, 3, 10, 10)
	hostKernel, kernel := input("kernel", 8, 3, 3, 3)
	hostBias, bias := input("bias", 1, 8, 1, 1)
	hostDY, dy := input("dy", 2, 8, 5, 5)
	y := gorgonia.Must(gorgonia.Conv2d(hostX, hostKernel, []int{3, 3}, []int{1, 1}, []int{2, 2}, nil))
	gradients, err := gorgonia.Backpropagate(gorgonia.Nodes{y}, gorgonia.Nodes{hostDY}, gorgonia.Nodes{hostX, hostKernel})
	if err != nil {
		t.Fatal(err)
	}
	layer := gorgonia.Must(gorgonia.Rectify(gorgonia.Must(gorgonia.BroadcastAdd(y, hostBias, nil, []byte{0, 2, 3}))))

	axes, window := []int{0, 1, 2, 3}, nn.Window{Stride: 2, Before: 1, After: 1}
	conv := nn.Convolution{Input: toNCHW, Kernel: axes, Output: toNCHW, Windows: []nn.Window{window, window}}
	x, bias, dy = nhwc(x), nhwc(bias), nhwc(dy)
	c := newCompiler(newSource(host), settings{})
	for n, want := range map[*gorgonia.Node]*graph.Node{
		layer:        nchw(nn.Relu(graph.Add(nn.Convolve(x, kernel, conv), bias))),
		gradients[0]: nchw(nn.ConvolveInputGradient(x.Shape.Dims, kernel, dy, conv)),
		gradients[1]: nn.ConvolveKernelGradient(x, kernel.Shape.Dims, dy, conv),
	} {
		if got, want := work(t, c.value(n)), work(t, want); !slices.Equal(got, want) {
			t.Errorf("%s:\n got %q\nwant %q", describe(n), got, want)
		}
	}
}
