package conformance

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

func (s *suite) scans() {
	for _, op := range combiners {
		add := func(types []layouts.DType, dims []int, axes ...int) {
			for _, axis := range axes {
				s.add(path("scan", op, dims, axis), types, func(b *builder) { b.output(b.terms(op, dims[axis], dims...).scan(op, axis)) })
			}
		}
		add(typesFor(op), []int{19, 37}, 0, 1)
		add(usualFor(op), []int{5, 7, 21}, 0, 1, 2)
		add(usualFor(op), []int{3, 0, 1}, 0, 1, 2)
		add(usualFor(op), []int{2, 3, 2, 4, 3, 5}, 3)
		// These are cut into pieces, with and without a remainder.
		add(usualFor(op), []int{8209, 3}, 0)
		add(usualFor(op), []int{2, 9000, 2}, 1)
	}
	s.add("scan/long", []layouts.DType{layouts.Float32, layouts.Int64, layouts.Int8}, func(b *builder) {
		b.output(b.terms(graph.OpAdd, 0, 131101).scan(graph.OpAdd, 0))
	})
	s.add("scan/overlapping-windows", dotTypes, func(b *builder) {
		windows := b.input(whole(9), 11, 2).view([]int{10, 2, 2}, 0, 2, 1, 2)
		patches := b.input(whole(9), 9, 20).view([]int{7, 3, 20}, 0, 20, 20, 1)
		b.output(windows.add(windows.transpose(2, 0, 1).reshape(10, 2, 2)).scan(graph.OpMax, 0), patches.scan(graph.OpAdd, 1))
	})
	s.add("scan/large", f32, func(b *builder) {
		x := b.terms(graph.OpAdd, 0, 263, 301)
		b.output(x.scan(graph.OpAdd, 0), x.scan(graph.OpAdd, 1))
	})
	for _, op := range numericCombiners {
		s.add(path("scan/special", op), floats, func(b *builder) {
			x := b.input(oneIn(40, nonFinite, factors), 29, 37)
			b.output(x.scan(op, 0), x.scan(op, 1), b.input(oneOf(0, negativeZero), 29, 37).scan(op, 1))
		})
	}
	cumsum := func(x value, axis int) value { return x.scan(graph.OpAdd, axis) }
	for _, c := range []struct {
		name string
		use  func(x value) value
	}{
		{"computed", func(x value) value { return cumsum(x.mul(x.t()), 1).sub(x) }},
		{"backwards", func(x value) value { return cumsum(x.reverse(1), 1).reverse(1) }},
		{"exclusive", func(x value) value { return cumsum(x.pad(x.scalar(0), 0, 1, 0).slice(0, 0, 33, 1), 0) }},
		{"both-axes", func(x value) value { return cumsum(cumsum(x, 0), 1) }},
		{"side-by-side", func(x value) value { return cumsum(x, 0).sub(cumsum(x, 1)).add(x.scan(graph.OpMax, 1)) }},
		{"of-broadcast", func(x value) value { return cumsum(x.broadcast(5, 33, 33), 0) }},
		{"of-dot", func(x value) value { return cumsum(x.matmul(x), 1).matmul(x) }},
		{"less-its-total", func(x value) value { return cumsum(x, 1).sub(x.reduceKeep(graph.OpAdd, 1)) }},
		{"reduced", func(x value) value { return cumsum(x, 1).reduce(graph.OpMax, 1) }},
		{"count", func(x value) value { return cumsum(x.less(x.t()).convert(layouts.Int64), 1) }},
	} {
		s.add(path("scan", c.name), dotTypes, func(b *builder) { b.output(c.use(b.input(whole(5), 33, 33))) })
	}
}
