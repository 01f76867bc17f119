package graphcompiler_test

import (
	"slices"
	"testing"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/layouts"
)

var (
	channelsFirst, channelsLast = []int{0, 1, 2, 3}, []int{0, 3, 1, 2}
	threeTaps                   = nn.Window{Size: 3, Before: 1, After: 1}
)

func convolve(x, kernel *graph.Node, axes []int, w nn.Window) *graph.Node {
	return nn.Convolve(x, kernel, nn.Convolution{Input: axes, Kernel: []int{3, 2, 0, 1}, Output: axes, Windows: []nn.Window{w, w}})
}

// loopsOf returns a plan's products, and its other loops over at least so many points.
func loopsOf(p *plan.Plan, points int) (products, others []*plan.Loop) {
	for _, g := range p.Groups() {
		for _, l := range g.Loops {
			if l.Dot != nil {
				products = append(products, l)
			} else if layouts.Product(l.Space) >= points {
				others = append(others, l)
			}
		}
	}
	return products, others
}

func TestChannelsFirstNetIsTransposedAndCopiedOnlyAtItsInput(t *testing.T) {
	g := graph.New()
	x := input(g, 2, 32, 28, 28)
	y := x
	for range 3 {
		y = nn.Relu(graph.Add(convolve(y, input(g, 3, 3, 32, 32), channelsFirst, threeTaps), input(g, 32, 1, 1)))
	}
	p := planOf(t, nn.ReduceWindow(graph.OpMax, y, []nn.Window{{Size: 1}, {Size: 1}, {Size: 28}, {Size: 28}}))
	if products, others := loopsOf(p, x.Shape.Size()); len(products) != 3 || len(others) != 2 {
		t.Errorf("want three products between a copy and a pool, got\n%v", p)
	}
}

func TestTransposedConvolutionSkipsItsGaps(t *testing.T) {
	g := graph.New()
	x, kernel := input(g, 2, 20, 20, 32), input(g, 4, 4, 32, 16)
	p := planOf(t, convolve(x, kernel, channelsLast, nn.Window{InputDilation: 2, Before: 2, After: 2}))
	products, _ := loopsOf(p, 0)
	if got, want := plan.LoadOf(products).Products, 2*20*20*kernel.Shape.Size(); got != want {
		t.Errorf("got %d products, want %d, in\n%v", got, want, p)
	}
}

func TestPaddedConvolutionOfDequantisedBytesUsesAnAtom(t *testing.T) {
	g := graph.New()
	bytes := func(t layouts.DType, dims ...int) *graph.Node {
		return graph.Convert(g.Parameter("p", layouts.NewShape(t, dims...)), layouts.Float32)
	}
	x := graph.Mul(graph.Sub(bytes(layouts.Uint8, 1, 28, 28, 32), bytes(layouts.Uint8)), input(g))
	y := convolve(x, graph.Mul(bytes(layouts.Int8, 3, 3, 32, 32), input(g, 32)), channelsLast, threeTaps)
	p := planFor(t, target.Describe("bytes", 64, 32, layouts.ByteQuads), 2, y)
	if products, _ := loopsOf(p, 0); len(products) != 1 || products[0].Dot.Words != layouts.ByteQuads {
		t.Errorf("got\n%v", p)
	}
}

func TestMaxPoolGradientScattersNothing(t *testing.T) {
	g, halving := graph.New(), nn.Window{Size: 3, Stride: 2, Before: 1, After: 1}
	p := planOf(t, nn.SelectAndScatter(graph.OpMax, input(g, 2, 28, 28, 32), input(g, 2, 14, 14, 32), []nn.Window{{Size: 1}, halving, halving, {Size: 1}}))
	if slices.ContainsFunc(p.Groups(), (*plan.Group).Serial) {
		t.Errorf("got\n%v", p)
	}
}
