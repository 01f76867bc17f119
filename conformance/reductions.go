package conformance

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

var (
	numericCombiners = []graph.Op{graph.OpAdd, graph.OpMul, graph.OpMax, graph.OpMin}
	combiners        = append(slices.Clip(numericCombiners), graph.OpAnd, graph.OpOr, graph.OpXor)
)

func combinersFor(t layouts.DType) []graph.Op {
	return filter(combiners, func(op graph.Op) bool { return op.Accepts(t) })
}

// usualFor returns the type that op is tried on in the most shapes.
func usualFor(op graph.Op) []layouts.DType {
	return filter([]layouts.DType{layouts.Bool, layouts.Float32}, op.Accepts)
}

// terms adds an input in which a lost term or a stray zero shows, if op combines about length of them.
func (b *builder) terms(op graph.Op, length int, dims ...int) value {
	far := 1e6
	if b.dtype.Size() < 4 {
		far = 127
	}
	data := map[graph.Op]source{
		graph.OpAdd: whole(9),
		graph.OpMul: factors,
		graph.OpMax: uniform(-far, -1),
		graph.OpMin: uniform(1, far),
		graph.OpAnd: bitsSet(length, length+1),
		graph.OpOr:  bitsSet(1, length+1),
	}[op]
	if data == nil || op == graph.OpMax && b.dtype.Is(layouts.Unsigned) {
		data = noise
	}
	return b.input(data, dims...)
}

func (b *builder) reduction(op graph.Op, dims []int, axes ...int) value {
	length := 1
	for _, a := range axes {
		length *= max(dims[a], 1)
	}
	return b.terms(op, length, dims...).reduce(op, axes...)
}

// axisSubsets returns every set of axes but the empty one.
func axisSubsets(rank int) [][]int {
	return each(upTo(1<<rank-1), func(set int) []int {
		return slices.DeleteFunc(axesBelow(rank), func(a int) bool { return set>>a&1 == 0 })
	})
}

func (s *suite) reductions() {
	for _, op := range combiners {
		types, usual := typesFor(op), usualFor(op)
		add := func(types []layouts.DType, dims []int, subsets ...[]int) {
			for _, axes := range subsets {
				s.add(path("reduce", op, dims, axes), types, func(b *builder) { b.output(b.reduction(op, dims, axes...)) })
			}
		}
		add(types, []int{19, 37}, axisSubsets(2)...)
		add(types, []int{3, 0}, []int{1})
		add(usual, []int{5, 7, 37}, axisSubsets(3)...)
		add(usual, []int{0, 3}, axisSubsets(2)...)
		add(usual, []int{1, 19, 1}, axisSubsets(3)...)
		add(usual, []int{2, 3, 2, 4, 3, 5}, []int{0, 2, 4}, []int{1, 3, 5}, []int{0, 1, 4, 5})
		add(usual, []int{20011, 3}, axisSubsets(2)...)
		add(usual, []int{2, 40009}, []int{0}, []int{1})
	}
	for _, axes := range axisSubsets(4) {
		s.add(path("reduce/four-axes", axes), floats, func(b *builder) { b.output(b.noise(4, 3, 9, 18).sum(axes...)) })
	}
	s.add("reduce/long", append(slices.Clip(dotTypes), layouts.BFloat16), func(b *builder) { b.output(b.reduction(graph.OpAdd, []int{1<<19 + 3}, 0)) })
	for _, axes := range axisSubsets(2) {
		s.add(path("reduce/large", axes), f32, func(b *builder) { b.output(b.reduction(graph.OpAdd, []int{1031, 263}, axes...)) })
		for _, op := range numericCombiners {
			s.add(path("reduce/special", op, axes), floats, func(b *builder) {
				b.output(b.input(oneIn(40, nonFinite, factors), 29, 37).reduce(op, axes...),
					b.input(oneIn(40, oneOf(0), oneOf(negativeZero)), 29, 37).reduce(op, axes...),
					b.input(oneIn(40, oneOf(negativeZero), oneOf(0)), 29, 37).reduce(op, axes...))
			})
		}
	}
	for _, n := range upTo(70, 4097) {
		// A lane past the end holds zero, which none of these producers leave neutral.
		s.add(path("reduce/tail", n), f32, func(b *builder) {
			x := b.input(uniform(1, 2), 3, n)
			b.output(x.exp().sum(1), x.neg().reduce(graph.OpMax, 1), x.scalar(1).div(x).sum(1), x.reduce(graph.OpMin, 0))
		})
	}
	s.fusedReductions()
	s.normalisations()
}

func (s *suite) fusedReductions() {
	for _, c := range []struct {
		name string
		use  func(x value) value
	}{
		{"twice", func(x value) value { return x.reduce(graph.OpMax, 1).sum(0) }},
		{"of-broadcast", func(x value) value { return x.broadcast(5, 33, 33).sum(0, 2) }},
		{"of-transpose", func(x value) value { return x.mul(x.t()).sum(1) }},
		{"rows-and-columns", func(x value) value { return x.sub(x.reduceKeep(graph.OpMax, 0)).sub(x.reduceKeep(graph.OpMin, 1)) }},
		{"row-sums-by-column", func(x value) value { return x.sub(x.sum(1)) }},
		{"reversed-sums", func(x value) value { return x.sub(x.reduceKeep(graph.OpAdd, 1).reverse(0)) }},
		{"everything", func(x value) value { return x.sub(x.reduce(graph.OpMax, 0, 1)) }},
		{"sliced-result", func(x value) value { return x.sum(1).slice(0, 3, 30, 2).plus(1) }},
		{"part-of-row", func(x value) value { return x.sub(x.slice(1, 4, 20, 1).reduceKeep(graph.OpAdd, 1)) }},
		{"count", func(x value) value { return x.less(x.t()).convert(layouts.Int64).sum(1) }},
		{"any", func(x value) value { return x.plus(2).less(x.scalar(0)).reduceKeep(graph.OpOr, 1).pick(x, x.neg()) }},
		{"widened", func(x value) value { return x.convert(layouts.Float64).sum(1).convert(layouts.Float32) }},
		{"pooling", func(x value) value { return x.view([]int{16, 16, 3, 3}, 0, 66, 2, 33, 1).reduce(graph.OpMax, 2, 3) }},
	} {
		s.add(path("reduce/fused", c.name), dotTypes, func(b *builder) { b.output(c.use(b.noise(33, 33))) })
	}
	for _, size := range [][3]int{{70, 83, 3}, {37, 13, 41}} {
		s.add(path("reduce/pairs", size), dotTypes, func(b *builder) {
			x, y := b.noise(size[0], 1, size[2]), b.noise(1, size[1], size[2])
			apart := x.sub(y)
			b.output(apart.mul(apart).sum(2), apart.mul(b.noise(size[1], size[2])).reduce(graph.OpMax, 2), apart.sum(1))
		})
	}
}

func (s *suite) normalisations() {
	for _, norm := range []struct {
		name  string
		apply func(x value, axis int) value
	}{{"softmax", value.softmax}, {"layernorm", value.layerNorm}, {"rmsnorm", value.rmsNorm}} {
		for _, dims := range [][]int{{1}, {45}, {0, 4}, {300, 3}, {7, 16}, {4, 10, 33}, {130, 257}, {3, 9001}} {
			for axis := range dims {
				s.add(path(norm.name, dims, axis), floats, func(b *builder) {
					x := b.noise(dims...).add(b.noise(dims[len(dims)-1]))
					b.output(norm.apply(x, axis).mul(b.noise(dims[len(dims)-1])))
				})
			}
		}
		s.add(path(norm.name, "halves"), halves, func(b *builder) { b.output(norm.apply(b.input(whole(3), 7, 32), 1)) })
		// One row's infinity must not reach another row.
		s.add(path(norm.name, "special"), floats, func(b *builder) { b.output(norm.apply(b.input(oneIn(60, nonFinite, noise), 40, 21), 1)) })
		s.add(path(norm.name, "both-axes"), floats, func(b *builder) { b.output(norm.apply(norm.apply(b.noise(19, 23), 1), 0)) })
	}
	s.add("softmax/far-from-zero", floats, func(b *builder) {
		b.output(b.input(uniform(-1010, -1000), 5, 21).softmax(1), b.input(normal(300), 5, 21).softmax(1))
	})
	s.add("softmax/masked", floats, func(b *builder) { b.output(b.input(oneIn(12, noise, oneOf(-inf)), 40, 21).softmax(1)) })
}
