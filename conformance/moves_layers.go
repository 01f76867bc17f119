package conformance

import (
	"math"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/reference"
	"github.com/kiln/kiln/layouts"
)

// layerMoves make the parts of models, and put the ops that models have between them.
var layerMoves = []move{
	(*grower).dense, (*grower).dense, (*grower).dense, (*grower).siblings, (*grower).siblings, (*grower).quantised, (*grower).backward,
	(*grower).attention, (*grower).attention, (*grower).convolution, (*grower).convolution, (*grower).messages, (*grower).recurrence,
	(*grower).rotate, (*grower).norm, (*grower).norm, (*grower).arithmetic, (*grower).transpose, (*grower).reshape, (*grower).reduce,
	(*grower).mirror, (*grower).narrowed, (*grower).update, alongAxis((*grower).slice), alongAxis((*grower).join),
}

// width returns the length of a layer's axis beside so many other elements.
func (g *grower) width(others int) int {
	width := choose(g, 1+g.IntN(8), 1+g.IntN(40), 1+g.IntN(140), 8, 16, 24, 32, 32, 64, 96, 128, 32*(1+g.IntN(10)))
	return max(min(width, g.recipe.limit/max(others, 1)), 1)
}

// columns returns a width for a product of x, which bounds the reference's work.
func (g *grower) columns(x value) int {
	return g.width(max(x.size()/max(x.last(), 1), x.last(), x.size()/40))
}

func (x value) last() int { return x.dims()[x.rank()-1] }

// tame returns x with rows, and small enough for sums of whole numbers to stay exact.
func (g *grower) tame(x value) value {
	if x.rank() < 2 {
		x = x.reshape(1, x.size())
	}
	if x = x.convert(g.dtype); g.IntN(4) == 0 {
		return x
	}
	return apply(graph.OpMin, apply(graph.OpMax, x, x.scalar(choose(g, 0.0, -3))), x.scalar(3))
}

// matrix returns weights in one of the ways that they are stored.
func (g *grower) matrix(rows, columns int) value {
	blocked := g.dtype == layouts.Float32 && rows%32 == 0 && rows > 0
	switch kind := g.IntN(10); {
	case kind < 3 && blocked:
		return choose(g, groupFormats...).matrix(g.builder, columns, rows).t()
	case kind == 3 && blocked && columns%32 == 0:
		return choose(g, compressions...).matrix(g.builder, rows, columns)
	case kind == 4:
		return g.inputOf(choose(g, layouts.BFloat16, layouts.Float16, layouts.Int8), whole(3), rows, columns).convert(g.dtype)
	case kind == 5:
		return g.input(oneIn(choose(g, 3, 20), whole(3), oneOf(0)), rows, columns)
	case kind == 6:
		return g.full(g.dtype, rows, columns)
	case kind == 7:
		return g.fresh(g.dtype, []int{columns, rows}).t()
	}
	return g.fresh(g.dtype, []int{rows, columns})
}

// scaledMatmul is matmul of operands whose scales may be applied last, so a sum of zero takes their sign.
func (x value) scaledMatmul(y value) value {
	product := x.matmul(y)
	return pair(product.node, func() *tensor { return reference.EitherZero(product.want()) })
}

func (g *grower) project(x value, columns int) value {
	y := x.scaledMatmul(g.matrix(x.last(), columns))
	if g.IntN(2) == 0 {
		y = y.add(g.like(y.dtype(), y.dims()))
	}
	g.values = append(g.values, y)
	return y
}

func (g *grower) dense(x value) value {
	if x = g.tame(x); g.IntN(3) == 0 && x.last()*x.size() <= 40*g.recipe.limit {
		return g.project(x, x.last()).add(x)
	}
	return choose(g, value.relu, value.neg, value.neg, value.silu, value.tanh)(g.project(x, g.columns(x)))
}

// siblings are products with one operand in common.
func (g *grower) siblings(x value) value {
	x = g.tame(x)
	columns := g.columns(x)
	y := g.project(x, columns)
	for range 1 + g.IntN(2) {
		switch g.IntN(4) {
		case 0:
			g.offer(g.project(x, choose(g, columns, g.columns(x))))
		case 1:
			y = concat(x.rank()-1, y, g.project(x, g.columns(x)))
		default:
			y = g.combine(y, g.project(choose(g, x, x, x.neg(), x.reverse(0)), y.last()))
		}
	}
	return y
}

// quantised is a product of codes, whose scales are powers of two and so keep it exact.
func (g *grower) quantised(x value) value {
	if x = g.tame(x); x.size() == 0 {
		return x
	}
	rows, depth, columns := x.size()/x.last(), x.last(), g.columns(x)
	group := choose(g, filter([]int{depth, depth, 8, 16, 32}, func(n int) bool { return depth%n == 0 })...)
	numbers := func(codes value) value {
		n, wide := codes.dims()[0], choose(g, group, depth)
		tall := choose(g, 1, 1, n)
		spread := func(t layouts.DType, data source) value {
			return g.inputOf(t, data, n/tall, 1, depth/wide, 1).convert(g.dtype).broadcast(n/tall, tall, depth/wide, wide).reshape(n, depth)
		}
		y := codes.convert(g.dtype)
		if g.IntN(2) == 0 {
			y = y.sub(spread(codes.dtype(), oneOf(0, 1, 7, 100)))
		}
		return y.mul(spread(g.dtype, oneOf(1, 2, -1)))
	}
	left := x.reshape(rows, depth)
	if g.IntN(4) > 0 {
		left = numbers(left.convert(choose(g, octets...)))
	}
	t := choose(g, octets...)
	return left.scaledMatmul(numbers(choose(g, g.inputOf(t, noise, columns, depth), g.inputOf(t, noise, depth, columns).t())).t())
}

// backward is a layer, its gradients, and new weights that may take the place of the old.
func (g *grower) backward(x value) value {
	if x = g.tame(x); x.size() == 0 {
		return x
	}
	x = x.reshape(x.size()/x.last(), x.last())
	w := g.fresh(g.dtype, []int{x.last(), g.columns(x)})
	y := x.matmul(w)
	delta := g.tame(y.sub(g.like(g.dtype, y.dims())))
	g.offer(w.sub(x.t().matmul(delta)))
	if g.IntN(2) == 0 {
		g.offer(delta.sum(0))
	}
	return delta.matmul(w.t())
}

// recurrence applies one layer several times, unrolled or in a loop.
func (g *grower) recurrence(x value) value {
	if x = g.tame(x); x.size()*x.last() > 20*g.recipe.limit {
		return x
	}
	w, times := g.matrix(x.last(), x.last()), 1+g.IntN(3)
	step := func(state, w, first value) value {
		return apply(graph.OpMin, state.scaledMatmul(w).add(first).relu(), state.scalar(2))
	}
	if g.IntN(2) == 0 {
		return g.repeat(times, func(_ *builder, _ value, args []value) []value { return []value{step(args[0], args[1], args[2])} }, x, w, x)[1]
	}
	state := x
	for range times {
		state = step(state, w, x)
	}
	return state
}

// messages is a step over a graph's edges, as a scatter or in segments.
func (g *grower) messages(x value) value {
	if x = g.tame(x); x.size() == 0 {
		return x
	}
	x = x.reshape(x.size()/x.last(), x.last())
	vertices, edges := x.dims()[0], 1+g.IntN(min(2*g.recipe.limit/x.last()+1, 10_000))
	sent := x.takeRows(g.windowNumbers(choose(g, indexTypes...), vertices, edges))
	if g.IntN(2) == 0 {
		sent = g.combine(sent, g.like(g.dtype, sent.dims()))
	}
	op, index := choose(g, graph.OpAdd, graph.OpAdd, graph.OpMax), choose(g, indexTypes...)
	if g.IntN(2) == 0 {
		return sent.segments(op, g.offsets(index, vertices, edges)).relu()
	}
	return choose(g, x, x.scalar(0).broadcast(x.dims()...)).scatter(op, g.windowNumbers(index, vertices, edges), sent, graph.Rows(x.dims()...))
}

// rotate exchanges the halves of each row, as rotary embeddings do.
func (g *grower) rotate(x value) value {
	x = g.tame(x)
	axis, half := x.rank()-1, x.last()/2
	return x.add(concat(axis, x.slice(axis, half, x.last(), 1).neg(), x.slice(axis, 0, half, 1)).mul(g.like(g.dtype, x.dims())))
}

func (g *grower) norm(x value) value {
	x = g.tame(x)
	if g.IntN(2) == 0 { // this one stays exact
		return x.sub(x.reduceKeep(choose(g, graph.OpAdd, graph.OpMax), choose(g, x.rank()-1, x.rank()-1, g.IntN(x.rank()))))
	}
	return g.normalise(x, g.IntN(x.rank()))
}

func (g *grower) narrowed(x value) value {
	return g.tame(x).convert(choose(g, layouts.BFloat16, layouts.Float16, layouts.Int8, layouts.Float64)).convert(g.dtype)
}

// update writes some rows of x, which can be done in place.
func (g *grower) update(x value) value {
	if x = g.tame(x); x.size() == 0 {
		return x
	}
	return g.overwritten(x, g.IntN(x.rank()))
}

func (g *grower) overwritten(x value, axis int) value {
	w := sliding(x.dims(), axis, 1+g.IntN(min(x.dims()[axis], 3)), 1)
	return x.scatter(graph.OpCopy, g.windowNumbers(layouts.Int32, w.Dims[0], 1), g.full(x.dtype(), resized(w.Dims, 0, 1)...), w)
}

// attention takes its queries from x. Its keys and values are new, projected, shared among heads or cached.
func (g *grower) attention(x value) value {
	if x = g.tame(x); x.size() == 0 {
		return x
	}
	batch, heads, features := choose(g, 1, 1, 2, 3), choose(g, 1, 1, 2, 4), choose(g, 1+g.IntN(20), 4, 8, 16)
	keys := choose(g, 1+g.IntN(130), 128+g.IntN(200), 128+g.IntN(200), 128, 256, 768+g.IntN(70))
	queries := max(min(choose(g, 1, 1+g.IntN(12), 1+g.IntN(keys), keys), keys, 2*g.recipe.limit/(batch*heads*keys)), 1)
	operand := func(positions int) value {
		dims := []int{batch, heads, positions, features}
		switch g.IntN(6) {
		case 0:
			return g.project(fit(x, g.dtype, []int{batch, positions, min(x.last(), 8)}), heads*features).reshape(batch, positions, heads, features).transpose(0, 2, 1, 3)
		case 1:
			return g.fresh(g.dtype, resized(dims, 1, 1)).broadcast(dims...)
		case 2:
			cache := g.overwritten(g.fresh(g.dtype, dims), 2)
			g.offer(cache)
			return cache
		case 3:
			return g.inputOf(choose(g, layouts.BFloat16, layouts.Int8), whole(2), dims...).convert(g.dtype)
		}
		return choose(g, g.fresh(g.dtype, dims), g.fresh(g.dtype, []int{batch, positions, heads, features}).transpose(0, 2, 1, 3))
	}
	scores := fit(x, g.dtype, []int{batch, heads, queries, features}).batchMatmul(operand(keys).transpose(0, 1, 3, 2)).times(0.125)
	query := g.iota(0, queries, 1).plus(float64(g.IntN(keys - queries + 1)))
	mask := choose(g, maskings...).mask
	if g.IntN(2) == 0 || g.dtype.Size() < 4 { // the others' lowest score is infinite in a narrow type
		mask = g.masking
	}
	mixed := mask(g.builder, scores, query, g.iota(0, keys)).batchMatmul(operand(keys))
	return choose(g, mixed, mixed.transpose(0, 2, 1, 3).reshape(batch, queries, heads*features))
}

// masking hides scores in several ways at once.
func (g *grower) masking(_ *builder, s, query, key value) value {
	hidden := s.scalar(max(lowest/8, -s.dtype().Format().Largest()/8))
	for range g.IntN(3) {
		dims := each(s.dims(), func(d int) int { return choose(g, 1, d) })
		limit := g.input(uniform(0, float64(s.last())), resized(dims, 3, 1)...)
		visible := choose(g, key.less(query.plus(float64(g.IntN(9)))), key.less(limit), limit.less(key),
			g.input(oneIn(choose(g, 2, 100), oneOf(1), oneOf(0)), dims...).convert(layouts.Bool))
		s = choose(g, visible.pick(s, hidden), apply(graph.OpNot, visible).pick(hidden, s), s.add(visible.pick(s.scalar(0), hidden)))
	}
	shares := s.softmax(3)
	g.values = append(g.values, shares)
	if g.IntN(4) == 0 { // dropout
		shares = shares.mul(g.input(oneOf(0, 2), s.dims()...))
	}
	return shares
}

// convolution takes x as images if it can, and else makes images of its elements.
func (g *grower) convolution(x value) value {
	if x = g.tame(x); x.size() == 0 {
		return x
	}
	if x.rank() != 4 || g.isLarge(x) {
		batch, channels := choose(g, 1, 1, 2, 3), choose(g, 1, 3, 8, 16, 24, 1+g.IntN(40))
		side := 1 + int(math.Sqrt(float64(g.recipe.limit/(batch*channels))))
		height, width := 1+g.IntN(side), choose(g, side, 1+g.IntN(2*side))
		x = choose(g, fit(x, g.dtype, []int{batch, channels, height, width}), fit(x, g.dtype, []int{batch, height, width, channels}).transpose(0, 3, 1, 2))
	}
	channels, taps := x.dims()[1], choose(g, []int{1, 1}, []int{3, 3}, []int{3, 3}, []int{1 + g.IntN(5), 1 + g.IntN(5)})
	groups := choose(g, filter([]int{1, 1, 1, 1, 2, channels}, func(n int) bool { return channels%n == 0 })...)
	filters := groups * max(min(choose(g, channels, 16, 1+g.IntN(40)), 100*g.recipe.limit/(x.size()*layouts.Product(taps)))/groups, 1)
	dims := slices.Concat([]int{filters, channels / groups}, taps)
	kernel := choose(g, g.fresh(g.dtype, dims), g.inputOf(layouts.Int8, whole(3), dims...).convert(g.dtype))
	if channels/groups >= 8 && layouts.Product(taps) > 1 { // Winograd's errors follow the largest terms nearby
		x, kernel = x.convert(layouts.Float32).tanh().add(g.inputOf(layouts.Float32, uniform(2, 3), x.dims()...)), g.inputOf(layouts.Float32, noise, dims...)
	}
	y := x.convolve(kernel, choose(g, 1, 1, 1, 2))
	if y = y.add(g.like(y.dtype(), choose(g, y.dims(), []int{filters, 1, 1}))); g.IntN(3) == 0 {
		return y.halved(choose(g, graph.OpMax, graph.OpAdd))
	}
	return y
}
