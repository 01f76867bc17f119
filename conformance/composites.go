package conformance

import (
	"math"
	"slices"

	"github.com/kiln/kiln/graphcompiler/fft"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/graphcompiler/order"
	"github.com/kiln/kiln/internal/reference"
	"github.com/kiln/kiln/layouts"
)

// composites are ops that kiln builds from its primitives, and that the reference computes directly.
func (s *suite) composites() {
	s.convolutions()
	s.pools()
	s.sorts()
	s.transforms()
	s.attentions()
}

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
				b.output(pair(nn.ReduceWindow(op, x.node, windows), func() *tensor { return reference.Pool(op.String(), x.want(), slides(windows)) }))
			})
		}
	}
}

func (s *suite) sorts() {
	for _, c := range []struct {
		types     []layouts.DType
		dims      []int
		axis, top int
	}{
		{layouts.DTypes(layouts.Logical | layouts.Number), []int{3, 70}, 1, 5},
		{f32, []int{2, 9, 5}, 1, 9}, {f32, []int{5000}, 0, 10}, {f32, []int{1, 4}, 0, 1}, {f32, []int{0, 4}, 1, 0},
	} {
		for name, d := range [2]order.Direction{order.Ascending, order.Descending} {
			s.add(path("sort", [2]string{"up", "down"}[name], c.dims), c.types, func(b *builder) {
				key, places := b.input(oneIn(4, anyEdge, oneIn(2, whole(3), noise)), c.dims...), b.iotaOf(layouts.Int32, c.axis, c.dims...)
				want := func() []*tensor {
					return each(wants([]value{key, places}), func(x *tensor) *tensor { return reference.SortBy(key.want(), x, c.axis, d == order.Descending) })
				}
				sorted := pairs(order.SortBy(key.node, c.axis, d, key.node, places.node), want)
				values, indices := order.TopK(key.node, c.top, c.axis, d)
				b.output(sorted[0], sorted[1],
					value{values, sorted[0].slice(c.axis, 0, c.top, 1).want}, value{indices, sorted[1].slice(c.axis, 0, c.top, 1).want})
			})
		}
	}
}

func (s *suite) transforms() {
	for _, dims := range [][]int{{3, 1}, {5, 16}, {2, 45}, {1, 67}, {2, 6, 10}} {
		lengths := dims[1:]
		s.add(path("fft", dims), layouts.DTypes(layouts.Complex), func(b *builder) {
			x := b.noise(dims...)
			b.output(pair(fft.Forward(x.node, lengths...), func() *tensor { return reference.Fourier(x.want(), len(lengths), false) }),
				pair(fft.Inverse(x.node, lengths...), func() *tensor { return reference.Fourier(x.want(), len(lengths), true) }))
		})
		s.add(path("fft", dims), floats, func(b *builder) {
			x, last := b.noise(dims...), len(dims)-1
			b.output(pair(fft.ForwardReal(x.node, lengths...), func() *tensor {
				all := reference.Fourier(reference.Convert(x.want(), twins[graph.OpComplex.Result(b.dtype)].Type), len(lengths), false)
				return reference.Slice(all, last, 0, dims[last]/2+1, 1)
			}))
		})
	}
}

func (s *suite) attentions() {
	// Each has the batch, the heads and the positions of the queries, those of the keys, and the features.
	for _, size := range [][6]int{{2, 4, 17, 2, 17, 8}, {1, 3, 1, 1, 70, 20}, {1, 1, 40, 1, 9, 3}} {
		for _, causal := range []bool{false, true} {
			s.add(path("attention", size, causal), layouts.DTypes(layouts.Float), func(b *builder) {
				keyDims := slices.Concat(size[:1], size[3:])
				query, key, values := b.noise(size[0], size[1], size[2], size[5]), b.noise(keyDims...), b.noise(keyDims...)
				b.output(pair(nn.Attention{Causal: causal}.Apply(query.node, key.node, values.node), func() *tensor {
					return reference.Attention(query.want(), key.want(), values.want(), 1/math.Sqrt(float64(size[5])), causal)
				}))
			})
		}
	}
}
