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
	s.nets()
	s.sorts()
	s.transforms()
	s.attentions()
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
