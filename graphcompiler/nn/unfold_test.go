package nn_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/layouts"
)

// The Gorgonia adapter's tests check these composites' values.

func TestWindowGradientsCheckTheirOperands(t *testing.T) {
	g := graph.New()
	x := func(dims ...int) *graph.Node { return g.Parameter("x", layouts.NewShape(layouts.Float32, dims...)) }
	axes, windows := []int{0, 1, 2}, []nn.Window{{Size: 3, Stride: 2}}
	plain := nn.Convolution{Input: axes, Kernel: axes, Output: axes, Windows: windows}
	grouped := plain
	grouped.ChannelGroups = 2
	for want, n := range map[string]*graph.Node{
		"windows for 1 axes":   nn.Unfold(x(), windows),
		"spans 3 positions":    nn.Convolve(x(1, 2, 2), x(4, 2, 3), plain),
		"negative":             nn.Unfold(x(5), []nn.Window{{Size: -1}}),
		"2 places of 3 taps":   nn.Fold(x(3, 2), windows, []int{5}),
		"1 windows for axes":   nn.Fold(x(2, 3), windows, nil),
		"should be [1 4 2]":    nn.ConvolveInputGradient([]int{1, 2, 5}, x(4, 2, 3), x(1, 4, 3), plain),
		"no groups":            nn.ConvolveKernelGradient(x(1, 2, 5), []int{4, 1, 3}, x(1, 4, 2), grouped),
		"each list the 3 axes": nn.ConvolveKernelGradient(x(1, 2, 5), []int{4}, x(1, 4, 2), plain),
	} {
		if err := n.Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want one with %q", err, want)
		}
	}
	for n, want := range map[*graph.Node][]int{ // an empty axis has no place for a window
		nn.Unfold(x(4, 0), windows):                                              {4, 0, 3},
		nn.Fold(x(4, 0, 3), windows, []int{0}):                                   {4, 0},
		nn.ConvolveInputGradient([]int{1, 2, 0}, x(4, 2, 3), x(1, 4, 0), plain):  {1, 2, 0},
		nn.ConvolveKernelGradient(x(1, 2, 0), []int{4, 2, 3}, x(1, 4, 0), plain): {4, 2, 3},
	} {
		if n.Err() != nil || !slices.Equal(n.Shape.Dims, want) {
			t.Errorf("got %v and error %v, want %v", n.Shape, n.Err(), want)
		}
	}
}
