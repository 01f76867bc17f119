package conformance

import (
	"math"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// A masking turns scores into the shares of a softmax. Its queries and keys are positions that broadcast to them.
type masking func(b *builder, scores, query, key value) value

// lowest stands for a hidden score as exported models have it: finite, so that a row of them is not NaN.
const lowest = -math.MaxFloat32

var maskings = []struct {
	name string
	mask masking
}{
	{"causal", func(_ *builder, s, q, k value) value { return q.less(k).pick(s.scalar(-inf), s).softmax(3) }},
	{"window", func(_ *builder, s, q, k value) value {
		return q.less(k).pick(s.scalar(-inf), q.plus(-70).less(k).pick(s, s.scalar(-inf))).softmax(3)
	}},
	{"padded", func(b *builder, s, _, k value) value {
		return s.add(k.less(b.lengths(s)).pick(s.scalar(0), s.scalar(lowest))).softmax(3)
	}},
	{"padded-first", func(b *builder, s, q, k value) value { // the first queries see nothing
		return q.less(k).pick(s.scalar(lowest), k.less(b.lengths(s)).pick(s.scalar(lowest), s)).softmax(3)
	}},
	{"switched-off", func(b *builder, s, q, k value) value { // by one bool, so that no query sees anything
		off := b.input(oneOf(1), 1, 1, 1, 1).convert(layouts.Bool)
		return q.less(k).pick(s.scalar(lowest), off.pick(s.scalar(lowest), s)).softmax(3)
	}},
	{"below-threshold", func(_ *builder, s, q, k value) value {
		return s.less(s.scalar(1e6)).pick(s.scalar(lowest), q.less(k).pick(s.scalar(lowest), s)).softmax(3)
	}},
	{"zeroed", func(b *builder, s, _, k value) value {
		visible, zero := k.less(b.lengths(s).plus(1)), s.scalar(0)
		weights := visible.pick(visible.pick(s.sub(visible.pick(s, s.scalar(-inf)).reduceKeep(graph.OpMax, 3)), zero).exp(), zero)
		return visible.pick(weights.div(weights.reduceKeep(graph.OpAdd, 3)), zero)
	}},
	{"biased", func(b *builder, s, _, _ value) value { return s.add(b.noise(s.dims()[1:]...)).softmax(3) }},
	{"shown", func(b *builder, s, q, k value) value {
		shares := q.less(k).pick(s.scalar(-inf), s).softmax(3)
		b.output(shares)
		return shares
	}},
	{"scores-summed", func(b *builder, s, q, k value) value {
		shares := q.less(k).pick(s.scalar(-inf), s).softmax(3)
		b.output(s.sum(3))
		return shares
	}},
}

// lengths returns a position for each entry of the batch.
func (b *builder) lengths(scores value) value {
	keys := float64(scores.dims()[3])
	return b.input(oneOf(0, 1, 63, 64, 65, keys/2, keys-1), scores.dims()[0], 1, 1, 1)
}

// bands are products that run band by band with their neighbours.
func (s *suite) bands() {
	for _, m := range maskings {
		for _, size := range [][5]int{{3, 1, 1, 300, 16}, {2, 2, 3, 257, 24}, {2, 1, 131, 140, 6}} {
			s.add(path("band/attention", m.name, size), []layouts.DType{layouts.Float32}, func(b *builder) { b.maskedAttention(size, m.mask) })
		}
	}
	s.add("band/attention/f64", []layouts.DType{layouts.Float64}, func(b *builder) { b.maskedAttention([5]int{1, 2, 70, 150, 8}, maskings[1].mask) })
	for _, widths := range [][2]int{{40, 40}, {130, 130}, {70, 20}} {
		s.add(path("band/twins", widths), dotTypes, func(b *builder) {
			x := b.noise(101, 33)
			first, second := x.matmul(b.weights(33, widths[0])), x.matmul(b.noise(widths[1], 33).t())
			b.output(first.relu(), second.mul(first.slice(1, 0, widths[1], 1)))
		})
	}
	for _, width := range []int{18, 36, 72, 144} { // for which panels are wider, unless they are decoded
		s.add(path("band/twins/unlike-tiles", width), floats, func(b *builder) {
			x := b.noise(64, 32)
			b.output(x.matmul(b.weights(32, width)).sub(x.matmul(b.noise(32, width).neg())), x.matmul(x.scalar(2).broadcast(32, width)))
		})
	}
	s.add("band/norms", floats, func(b *builder) {
		x := b.noise(3, 37, 24)
		b.output(x.layerNorm(2).matmul(b.weights(24, 24)).add(x).rmsNorm(2))
	})
}

// maskedAttention takes the batch, the heads, the queries, the keys and the size of a head.
// The queries are at the last positions, or for a single one a third of the way.
func (b *builder) maskedAttention(size [5]int, mask masking) {
	batch, heads, queries, keys, features := size[0], size[1], size[2], size[3], size[4]
	split := func(positions int) value {
		return b.input(whole(1), batch, positions, heads, features).transpose(0, 2, 1, 3)
	}
	scores := split(queries).batchMatmul(split(keys).transpose(0, 1, 3, 2)).times(0.25)
	first := keys - queries
	if queries == 1 {
		first = keys / 3
	}
	shares := mask(b, scores, b.iota(0, queries, 1).plus(float64(first)), b.iota(0, keys))
	b.output(shares.batchMatmul(split(keys)).transpose(0, 2, 1, 3))
}
