package conformance

import (
	"math"
	"slices"

	"github.com/kiln/kiln/layouts"
)

// models are whole blocks. The bound on rounding grows with every layer, so the
// deep ones work on whole numbers, for which it is zero.
func (s *suite) models() {
	for _, sizes := range [][]int{{1, 64, 128, 10}, {32, 13, 70, 33}, {7, 5, 3, 1}} {
		s.add(path("model/mlp", sizes), dotTypes, func(b *builder) {
			x := b.noise(sizes[:2]...)
			for _, width := range sizes[2:] {
				x = x.relu().matmul(b.weights(x.dims()[1], width)).add(b.noise(width))
			}
			b.output(x)
		})
	}
	for _, sizes := range [][]int{{1, 64, 128, 128, 10}, {32, 13, 512, 256, 128}, {203, 79, 130, 100, 50, 1}} {
		s.add(path("model/deep-mlp", sizes), f32, func(b *builder) { b.output(b.wholeMLP(sizes).scores) })
	}
	for _, size := range [][3]int{{1, 64, 176}, {5, 33, 70}, {70, 48, 130}} {
		s.add(path("model/gated", size), floats, func(b *builder) { b.gated(size[0], size[1], size[2]) })
	}
	for _, size := range [][4]int{{1, 1, 1, 8}, {2, 3, 17, 8}, {1, 2, 130, 20}} {
		for _, causal := range []bool{false, true} {
			s.add(path("model/attention", size, causal), floats, func(b *builder) { b.attention(size[0], size[1], size[2], size[3], causal) })
		}
	}
	for _, sizes := range [][]int{{1, 5, 7, 3}, {32, 20, 33, 17, 10}, {70, 100, 65, 10}} {
		s.add(path("model/train", sizes), floats, func(b *builder) { b.train(sizes) })
	}
	for _, dims := range [][]int{{5, 21}, {260, 300}} {
		s.add(path("model/chain", dims), floats, func(b *builder) {
			x, y := b.noise(dims...), b.noise(dims...)
			b.output(x.tanh().mul(y).add(y.logistic().mul(x)).layerNorm(1).softmax(1))
		})
	}
}

type layer struct{ input, weights, bias value }

type network struct {
	layers []layer
	scores value
}

// wholeMLP takes a batch size and then the widths.
func (b *builder) wholeMLP(sizes []int) network {
	n := network{scores: b.input(whole(2), sizes[:2]...)}
	for i, width := range sizes[2:] {
		l := layer{n.scores, b.input(oneIn(3, whole(1), oneOf(0)), sizes[i+1], width), b.input(whole(2), width)}
		if i > 0 {
			l.input = l.input.relu()
		}
		n = network{append(n.layers, l), l.input.matmul(l.weights).add(l.bias)}
	}
	return n
}

func (b *builder) gated(tokens, hidden, intermediate int) {
	x := b.noise(tokens, hidden)
	normed := x.rmsNorm(1).mul(b.noise(hidden))
	gate, up := normed.matmul(b.weights(hidden, intermediate)), normed.matmul(b.weights(hidden, intermediate))
	b.output(x.add(gate.silu().mul(up).matmul(b.weights(intermediate, hidden))))
}

func (b *builder) attention(batch, heads, length, size int, causal bool) {
	width := heads * size
	x := b.input(whole(1), batch, length, width)
	project := func() value {
		return x.matmul(b.input(whole(1), width, width)).reshape(batch, length, heads, size).transpose(0, 2, 1, 3)
	}
	scores := project().batchMatmul(project().transpose(0, 1, 3, 2)).times(1 / math.Sqrt(float64(size*width*width)))
	if causal {
		future := b.iota(0, length, length).less(b.iota(1, length, length))
		scores = future.pick(scores.scalar(-inf), scores)
	}
	mixed := scores.softmax(3).batchMatmul(project()).transpose(0, 2, 1, 3).reshape(batch, length, width)
	b.output(x.add(mixed.matmul(b.weights(width, width))))
}

// train is one step on squared error.
func (b *builder) train(sizes []int) {
	n := b.wholeMLP(sizes)
	delta := n.scores.sub(b.input(whole(2), n.scores.dims()...))
	b.output(delta.mul(delta).sum(0, 1).times(0.5))
	rate := b.input(uniform(0.1, 0.2))
	for _, l := range slices.Backward(n.layers) {
		b.adam(l.weights, l.input.t().matmul(delta), rate)
		b.adam(l.bias, delta.sum(0), rate)
		zero := delta.scalar(0)
		delta = zero.less(l.input).pick(delta.matmul(l.weights.t()), zero)
	}
}

func (b *builder) adam(weights, gradient, rate value) {
	mean := b.noise(weights.dims()...).times(0.9).add(gradient.times(0.1))
	square := b.input(uniform(0.5, 2), weights.dims()...).times(0.999).add(gradient.mul(gradient).times(0.001))
	b.output(weights.sub(rate.mul(mean).div(square.sqrt().plus(1e-8))), mean, square)
}

// outputs are results that no kernel of their own would write.
func (s *suite) outputs() {
	for _, c := range []struct {
		name string
		pick func(x, y value) []value
	}{
		{"twice", func(x, y value) []value { sum := x.add(y); return []value{sum, sum} }},
		{"equal", func(x, y value) []value { return []value{x.add(y), x.add(y), y.add(x), x.sub(y), y.sub(x)} }},
		{"reshaped-too", func(x, y value) []value { sum := x.add(y); return []value{sum.reshape(95), sum, sum.t()} }},
		{"read-again", func(x, y value) []value { sum := x.add(y); return []value{sum, sum.sum(0), sum.matmul(y.t())} }},
		{"product-twice", func(x, y value) []value { p := x.matmul(y.t()); return []value{p, p, p.reshape(25)} }},
		{"sum-twice", func(x, _ value) []value { return []value{x.sum(1), x.sum(1)} }},
		{"parameters", func(x, y value) []value { return []value{y, x, y, x.reshape(95)} }},
		{"constants", func(x, _ value) []value {
			return []value{x.scalar(3), x.scalar(3).plus(1), x.scalar(2).broadcast(5, 19)}
		}},
		{"first-unused", func(_, y value) []value { return []value{y.neg()} }},
		{"dead-code", func(x, y value) []value { x.matmul(y.t()).sum(0); return []value{x.neg()} }},
		{"some-empty", func(x, y value) []value { return []value{x.slice(0, 2, 2, 1), y.neg(), y.slice(1, 0, 0, 1).sum(1)} }},
	} {
		s.add(path("output", c.name), []layouts.DType{layouts.Float32, layouts.Int64}, func(b *builder) {
			b.output(c.pick(b.noise(5, 19), b.noise(5, 19))...)
		})
	}
}
