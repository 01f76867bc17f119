package gomlx_test

import (
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
	"github.com/gomlx/gomlx/core/autodiff"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"
	"github.com/gomlx/gomlx/core/tensors/images"
	"github.com/gomlx/gomlx/ml/layers/attention"
)

func waves(dims ...[]int) (operands []any) {
	for i, d := range dims {
		operands = append(operands, must(graph.CallOnce(goBackend, func(g *graph.Graph) *node {
			ramp := graph.IotaFull(g, shapes.Make(dtypes.Float32, d...))
			return graph.MulScalar(graph.Sin(graph.MulScalar(ramp, 1.7+float64(i))), 0.3)
		})).Value())
	}
	return operands
}

// wantGradients compares a function's result, and its gradients by operands of some dimensions, with the Go backend's.
func wantGradients(t *testing.T, f func(x []*node) *node, dims ...[]int) {
	operands := waves(dims...)
	build := func(x []*node) []*node {
		y := f(x)
		return append(autodiff.Gradient(graph.ReduceAllSum(graph.Mul(y, graph.Cos(graph.MulScalar(y, 3)))), x...), y)
	}
	want := must(graph.CallOnceN(goBackend, build, operands...))
	onISAs(t, []string{"avx2", "avx512bf16"}, func(t *testing.T, b compute.Backend) {
		wantClose(t, must(graph.CallOnceN(b, build, operands...)), want)
	})
}

func TestGroupedConvolutionGradients(t *testing.T) {
	for _, c := range []struct {
		name                                   string
		side, channels, filters, groups, steps int
		layout                                 images.ChannelsAxisConfig
	}{
		{"depthwise", 23, 19, 19, 19, 1, images.ChannelsLast},
		{"depthwise, strided", 6, 18, 18, 18, 2, images.ChannelsFirst},
		{"narrow", 6, 26, 39, 13, 1, images.ChannelsFirst},
		{"narrow, long sums", 23, 24, 24, 12, 1, images.ChannelsLast},
		{"few", 6, 10, 14, 2, 2, images.ChannelsLast},
	} {
		x, kernel := []int{2, c.side, c.side + 1, c.channels}, []int{3, 3, c.channels / c.groups, c.filters}
		if c.layout == images.ChannelsFirst {
			x, kernel = []int{2, c.channels, c.side, c.side + 1}, []int{c.filters, c.channels / c.groups, 3, 3}
		}
		t.Run(c.name, func(t *testing.T) {
			wantGradients(t, func(x []*node) *node {
				y := graph.Convolve(x[0], x[1]).ChannelsAxis(c.layout).ChannelGroupCount(c.groups).Strides(c.steps).PadSame().Done()
				return graph.DivScalar(y, float64(c.side))
			}, x, kernel)
		})
	}
}

func TestDepthwiseGradientsTakeFewKernels(t *testing.T) {
	const channels = 48
	b := &watched{Backend: must(compute.NewWithConfig("kiln"))}
	x, kernel := tensors.FromShape(shapes.Make(dtypes.Float32, 2, 8, 8, channels)), tensors.FromShape(shapes.Make(dtypes.Float32, 3, 3, 1, channels))
	must(graph.CallOnceN(b, func(x []*node) []*node {
		y := graph.Convolve(x[0], x[1]).ChannelGroupCount(channels).PadSame().Done()
		return autodiff.Gradient(graph.ReduceAllSum(graph.Square(y)), x...)
	}, x, kernel))
	if b.stats.Kernels > channels/3 {
		t.Errorf("got %d kernels for %d channels", b.stats.Kernels, channels)
	}
}

// The scores are large enough to be computed again.
func TestAttentionGradients(t *testing.T) {
	const batch, heads, length, size = 3, 4, 150, 5
	first, second := []int{batch, heads, length, size}, []int{batch, length, heads, size}
	attend := func(layout attention.AxesLayout, options attention.CoreOptions) func([]*node) *node {
		return func(x []*node) *node {
			y, _ := attention.Core(x[0], x[1], x[2], layout, options)
			return y
		}
	}
	t.Run("heads first", func(t *testing.T) {
		wantGradients(t, attend(attention.LayoutBHSD, attention.CoreOptions{}), first, first, first)
	})
	t.Run("causal", func(t *testing.T) {
		wantGradients(t, attend(attention.LayoutBSHD, attention.CoreOptions{UseCausalMask: true}), second, second, second)
	})
	t.Run("grouped queries", func(t *testing.T) {
		shared := []int{batch, length, heads / 2, size}
		wantGradients(t, attend(attention.LayoutBSHD, attention.CoreOptions{UseCausalMask: true}), second, shared, shared)
	})
	t.Run("learned bias", func(t *testing.T) {
		wantGradients(t, func(x []*node) *node {
			shares := graph.Softmax(graph.Add(graph.Einsum("bqhd,bkhd->bqhk", x[0], x[1]), x[3]), -1)
			return graph.Einsum("bqhk,bkhd->bqhd", shares, x[2])
		}, second, second, second, []int{1, length, heads, length})
	})
}
