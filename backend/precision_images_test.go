package backend_test

import (
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
)

func TestConvolutionsScaleEachImage(t *testing.T) {
	const images, side, channels, filters = 2, 12, 32, 64
	window := nn.Window{Before: 1, After: 1}
	c := nn.Convolution{Input: []int{0, 3, 1, 2}, Kernel: []int{3, 2, 0, 1}, Output: []int{0, 3, 1, 2}, Windows: []nn.Window{window, window}}
	x := normal(1, images*side*side*channels)
	for i := range x[:len(x)/images] {
		x[i] *= 1000
	}
	lastImage := func(options string) *backend.Buffer {
		g := graph.New()
		y := nn.Convolve(g.Parameter("x", f32(images, side, side, channels)), graph.Const(g, normal(2, 9*channels*filters), 3, 3, channels, filters), c)
		return must(must(compileWith(options, graph.SliceAxis(y, 0, images-1, images))).Run(must(backend.Wrap(x, images, side, side, channels))))[0]
	}
	exact := must(backend.Data[float32](lastImage("winograd=off")))
	wantErrorWithin(t, lastImage("weights=int4,math=int8"), exact, 0.004, 0.015)
	wantErrorWithin(t, lastImage("math=bf16"), exact, 0.001, 0.003)
	wantErrorWithin(t, lastImage("weights=int4"), exact, 0, 1e-5)
}
