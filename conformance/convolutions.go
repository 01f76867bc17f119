package conformance

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/internal/reference"
	"github.com/kiln/kiln/layouts"
)

func slides(windows []nn.Window) []reference.Slide {
	return each(windows, func(w nn.Window) reference.Slide {
		return reference.Slide{Size: w.Size, Stride: max(w.Stride, 1), Before: w.Before, After: w.After,
			Dilation: max(w.Dilation, 1), InputDilation: max(w.InputDilation, 1)}
	})
}

func (s *suite) convolutions() {
	same := nn.Window{Size: 3, Before: 1, After: 1}
	for _, c := range []struct {
		name            string
		types           []layouts.DType
		input           []int // batch, channels and places
		outputs, groups int
		windows         []nn.Window
	}{
		{"same", numbers, []int{2, 5, 6, 7}, 18, 1, []nn.Window{same, same}},
		{"strided", f32, []int{1, 3, 23, 20}, 8, 1, []nn.Window{{Size: 7, Stride: 2, Before: 3, After: 3}, {Size: 2, Stride: 3}}},
		{"pointwise", f32, []int{3, 19, 5, 5}, 35, 1, []nn.Window{{Size: 1}, {Size: 1}}},
		{"dilated", dotTypes, []int{2, 4, 40}, 5, 1, []nn.Window{{Size: 3, Dilation: 4, Before: 8, After: -2}}},
		{"transposed", f32, []int{1, 4, 5, 6}, 3, 1, []nn.Window{{Size: 3, InputDilation: 2, Before: 2, After: 2}, {Size: 4, InputDilation: 3}}},
		{"grouped", dotTypes, []int{2, 6, 7, 7}, 9, 3, []nn.Window{same, same}},
		{"depthwise", f32, []int{1, 19, 8, 9}, 19, 19, []nn.Window{same, same}},
		{"long-lines", dotTypes, []int{2, 5, 4, 45}, 35, 1, []nn.Window{same, same}},
		{"long-strided", f32, []int{1, 3, 9, 95}, 70, 1, []nn.Window{{Size: 5, Stride: 2}, {Size: 3, Stride: 2}}},
		{"deep", f32, []int{7, 5, 32, 31}, 20, 1, []nn.Window{{Size: 30}, {Size: 29}}},
		{"transposed-wide", dotTypes, []int{2, 3, 4, 9}, 17, 1, []nn.Window{{Size: 4, InputDilation: 2, Before: 2, After: 2}, {Size: 3, InputDilation: 2, Before: 1, After: 2}}},
		{"narrow-groups", f32, []int{2, 12, 3, 13}, 15, 3, []nn.Window{same, same}},
		{"groups-of-four", dotTypes, []int{2, 76, 3, 7}, 76, 19, []nn.Window{same, same}},
		{"groups-strided", f32, []int{1, 39, 7, 16}, 91, 13, []nn.Window{{Size: 3, Stride: 2}, {Size: 2, Stride: 2, Before: 1}}},
		{"groups-transposed", f32, []int{1, 24, 3, 4}, 12, 12, []nn.Window{{Size: 3, InputDilation: 2, Before: 2, After: 2}, {Size: 2}}},
		{"depthwise-doubling", f32, []int{1, 17, 5, 9}, 34, 17, []nn.Window{same, same}},
		{"depthwise-wide", dotTypes, []int{2, 18, 7, 29}, 18, 18, []nn.Window{{Size: 5, Before: 2, After: 2}, {Size: 5, Before: 2, After: 2}}},
		{"depthwise-long", f32, []int{1, 17, 70}, 17, 17, []nn.Window{{Size: 37, Before: 36}}},
		{"few-places", dotTypes, []int{1, 13, 5, 4}, 21, 1, []nn.Window{{Size: 3}, {Size: 2}}},
		{"few-filters", f32, []int{1, 20, 9, 21}, 3, 1, []nn.Window{same, same}},
		{"volume", f32, []int{1, 2, 4, 5, 6}, 3, 1, []nn.Window{same, {Size: 2}, same}},
	} {
		first := axesBelow(len(c.input))
		last := slices.Concat([]int{0, len(first) - 1}, first[1:len(first)-1])
		for _, axes := range [][]int{first, last} {
			s.add(path("convolution", c.name, "channels", axes[1]), c.types, func(b *builder) {
				stored, data := make([]int, len(axes)), source(noise)
				for i, a := range axes {
					stored[a] = c.input[i]
				}
				if c.name == "deep" { // the bound on rounding would hide a lost term
					data = whole(3)
				}
				x := b.input(data, stored...)
				kernel := b.input(data, append([]int{c.outputs, c.input[1] / c.groups}, each(c.windows, func(w nn.Window) int { return w.Size })...)...)
				listed := x.transpose(axes...)
				y := nn.Convolve(x.node, kernel.node, nn.Convolution{Input: axes, Kernel: first, Output: axes, Windows: c.windows, ChannelGroups: c.groups})
				b.output(pair(graph.Transpose(y, axes...),
					func() *tensor { return reference.Convolve(listed.want(), kernel.want(), slides(c.windows)) }))
			})
		}
	}
}

func (s *suite) pools() {
	for _, op := range numericCombiners {
		for i, windows := range [][]nn.Window{
			{{Size: 3, Stride: 2, Before: 1, After: 1}, {Size: 2, Stride: 2}, {Size: 1}},
			{{Size: 2, Dilation: 3, After: -1}, {Size: 3, InputDilation: 2, Before: 4}, {Size: 1, Stride: 4}},
			{{Size: 1}, {Size: 9}, {Size: 20, Before: 19}},
		} {
			types := f32
			if i == 0 {
				types = typesFor(op)
			}
			s.add(path("pool", op, i), types, func(b *builder) {
				x := b.terms(op, 0, 8, 9, 21)
				b.output(x.pool(op, windows...))
			})
		}
	}
}

// convolve keeps the size of [batch, channel, row, column] images, or divides it by a stride.
func (x value) convolve(kernel value, stride int) value {
	axes := axesBelow(4)
	windows := each(kernel.dims()[2:], func(size int) nn.Window {
		return nn.Window{Size: size, Stride: stride, Before: (size - 1) / 2, After: size / 2}
	})
	y := nn.Convolve(x.node, kernel.node, nn.Convolution{Input: axes, Kernel: axes, Output: axes, Windows: windows, ChannelGroups: x.dims()[1] / kernel.dims()[1]})
	return pair(y, func() *tensor { return reference.Convolve(x.want(), kernel.want(), slides(windows)) })
}

func (x value) pool(op graph.Op, windows ...nn.Window) value {
	return pair(nn.ReduceWindow(op, x.node, windows), func() *tensor { return reference.Pool(op.String(), x.want(), slides(windows)) })
}

// nets are large enough for Winograd's algorithm, or have layers for a layout to pass through.
func (s *suite) nets() {
	for _, c := range []struct {
		name           string
		images, kernel []int
		data           source
		types          []layouts.DType
	}{
		{"whole-tiles", []int{2, 24, 16, 16}, []int{16, 24, 3, 3}, noise, []layouts.DType{layouts.Float32, layouts.Float64, layouts.BFloat16}},
		{"overhanging", []int{1, 35, 22, 19}, []int{37, 35, 3, 3}, noise, f32},
		{"five-by-four", []int{1, 32, 16, 15}, []int{32, 32, 5, 4}, noise, f32},
		{"not-finite", []int{1, 24, 20, 20}, []int{16, 24, 3, 3}, oneIn(3000, nonFinite, noise), f32},
		{"overflowing", []int{1, 24, 20, 20}, []int{16, 24, 3, 3}, oneIn(3000, oneOf(2e37), noise), f32},
	} {
		s.add(path("convolution", "winograd", c.name), c.types, func(b *builder) {
			y := b.input(c.data, c.images...).convolve(b.noise(c.kernel...), 1).add(b.noise(c.kernel[0], 1, 1))
			b.output(y.less(y.scalar(0)).pick(y.scalar(0), y), y.reduce(graph.OpMin, 2))
		})
	}
	same := nn.Window{Size: 3, Before: 1, After: 1}
	for _, c := range []struct {
		name    string
		images  []int
		filters int
		windows []nn.Window
	}{
		{"line", []int{1, 40, 203}, 48, []nn.Window{same}},
		{"long-dilated", []int{1, 32, 190}, 48, []nn.Window{{Size: 8, Dilation: 3, Before: 21}}},
		{"dilated", []int{1, 24, 16, 23}, 16, []nn.Window{{Size: 3, Dilation: 2, Before: 2, After: 2}, {Size: 3, Dilation: 3, Before: 3, After: 3}}},
		{"strided", []int{1, 16, 31, 30}, 32, []nn.Window{{Size: 4, Stride: 2, Before: 1, After: 1}, {Size: 6, Stride: 2, Before: 2, After: 2}}},
		{"volume", []int{1, 16, 3, 12, 12}, 16, []nn.Window{same, same, same}},
	} {
		s.add(path("convolution", "winograd", c.name), f32, func(b *builder) {
			x, axes := b.noise(c.images...), axesBelow(len(c.images))
			kernel := b.noise(append([]int{c.filters, c.images[1]}, each(c.windows, func(w nn.Window) int { return w.Size })...)...)
			y := nn.Convolve(x.node, kernel.node, nn.Convolution{Input: axes, Kernel: axes, Output: axes, Windows: c.windows})
			b.output(pair(y, func() *tensor { return reference.Convolve(x.want(), kernel.want(), slides(c.windows)) }))
		})
	}
	for name, data := range []source{noise, oneIn(5000, nonFinite, noise)} {
		s.add(path("convolution", "winograd", "gradient", [2]string{"finite", "not-finite"}[name]), f32, func(b *builder) {
			x, dy := b.input(data, 2, 11, 12, 48), b.noise(2, 11, 12, 48)
			last, w := []int{0, 3, 1, 2}, nn.Window{Size: 3, Before: 1, After: 1}
			dw := nn.ConvolveKernelGradient(x.node, []int{3, 3, 48, 48}, dy.node, nn.Convolution{Input: last, Kernel: []int{3, 2, 0, 1}, Output: last, Windows: []nn.Window{w, w}})
			b.output(pair(graph.Transpose(dw, 2, 3, 0, 1), func() *tensor {
				whole := slides([]nn.Window{{Size: 11, Before: 1, After: 1}, {Size: 12, Before: 1, After: 1}})
				return reference.Convolve(x.transpose(3, 0, 1, 2).want(), dy.transpose(3, 0, 1, 2).want(), whole)
			}))
		})
	}
	for _, t := range []layouts.DType{layouts.Uint8, layouts.Int8} {
		s.add(path("convolution", "quantised", t), f32, func(b *builder) {
			codes, zero := b.inputOf(t, noise, 1, 8, 6, 14), b.inputOf(t, noise)
			x := codes.convert(layouts.Float32).sub(zero.convert(layouts.Float32)).times(0.25)
			exact := codes.convert(layouts.Int32).sub(b.scalar(layouts.Int32, 300))
			kernel := b.inputOf(layouts.Int8, noise, 17, 8, 3, 3)
			b.output(x.convolve(kernel.convert(layouts.Float32).times(0.5), 1), exact.convolve(kernel.convert(layouts.Int32), 2))
		})
	}
	s.add(path("convolution", "resampled"), dotTypes, func(b *builder) {
		const planes, plane, pixels = 18, 35, 45
		patches := graph.Windows{Dims: []int{plane - 16, 2, planes / 2, 3, 2}, Map: layouts.Strided{Offset: 1, Strides: []int{1, planes / 2 * plane, plane, 7, 1}}}
		taken := b.noise(planes, plane).gather(b.rowsOf(patches.Dims[0], pixels), patches).reshape(pixels, planes, 6)
		b.output(b.noise(pixels, 1, 6).batchMatmul(taken.transpose(0, 2, 1)))
	})
	s.add(path("convolution", "into-a-call"), f32, func(b *builder) {
		y := b.input(whole(2), 1, 3, 5, 7).convolve(b.input(whole(2), 13, 3, 3, 3), 2)
		b.output(b.repeat(2, func(_ *builder, _ value, args []value) []value { return []value{args[0].plus(1)} }, y)[1])
	})
	for _, side := range []int{3, 5} {
		s.add(path("convolution", "inverted-residual", side), f32, func(b *builder) {
			some := func(dims ...int) value { return b.input(whole(2), dims...) }
			x := some(2, 13, 9, 25)
			wide := x.convolve(some(35, 13, 1, 1), 1).relu().convolve(some(35, 1, side, side), 1).add(some(35, 1, 1)).relu()
			b.output(wide.convolve(some(13, 35, 1, 1), 1).add(x))
		})
	}
	for _, batch := range []int{2, 0} {
		s.add(path("convolution", "resized-and-grouped", batch), dotTypes, func(b *builder) {
			some := func(dims ...int) value { return b.input(whole(2), dims...) }
			x := some(batch, 3, 4, 5).convolve(some(18, 3, 3, 3), 1)
			x = x.transpose(2, 0, 1, 3).takeRows(b.rowsOf(4, 7)).transpose(1, 2, 0, 3).relu()
			x = x.transpose(3, 0, 1, 2).takeRows(b.rowsOf(5, 3)).transpose(1, 2, 3, 0)
			groups := x.reshape(batch, 3, 6*7*3)
			centred := groups.sub(groups.reduceKeep(graph.OpMax, 2)).add(some(batch, 3, 6*7*3)).mul(some(3, 1)).plus(1)
			b.output(centred.reshape(batch, 18, 7, 3).convolve(some(13, 18, 1, 1), 1), centred.reshape(3*batch, 7*3*6).sum(1), centred.sum(1), centred.reshape(batch, 54, 7).sum(2))
		})
	}
	s.add(path("convolution", "layers"), f32, func(b *builder) {
		some := func(dims ...int) value { return b.input(whole(2), dims...) }
		x := some(2, 3, 9, 10).convolve(some(16, 3, 3, 3), 1).add(some(16, 1, 1)).relu()
		small := x.halved(graph.OpMax)
		squeezed := small.convolve(some(16, 1, 3, 3), 1).mul(small.reduceKeep(graph.OpMin, 2, 3))
		grown := squeezed.broadcastInDim([]int{2, 16, 5, 2, 5, 2}, 0, 1, 2, 4).reshape(2, 16, 10, 10).slice(2, 1, 10, 1)
		joined := concat(1, grown.slice(1, 3, 15, 1), x).add(some(2, 28, 9, 10))
		b.output(joined.convolve(some(13, 28, 1, 1), 2).reshape(2, 13*25), joined.sum(0, 3), joined.reduce(graph.OpMax, 1), joined.reverse(1, 3))
	})
}

// halved pools [batch, channel, row, column] images to half of their size.
func (x value) halved(op graph.Op) value {
	one, halving := nn.Window{Size: 1}, nn.Window{Size: 3, Stride: 2, Before: 1, After: 1}
	return x.pool(op, one, one, halving, halving)
}
