package conformance

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// scattered combines so many new updates into a new input. Their numbers repeat, and stray.
func (b *builder) scattered(op graph.Op, index layouts.DType, dims []int, w graph.Windows, count int) value {
	return b.terms(op, 3, dims...).scatter(op, b.windowNumbers(index, w.Dims[0], count), b.terms(op, 3, resized(w.Dims, 0, count)...), w)
}

func (s *suite) scatters() {
	s.add("scatter/edges-along-two-axes", f32, func(b *builder) {
		updates := b.input(whole(9), 4).broadcast(16, 4).reshape(64)
		b.output(b.input(whole(9), 4).scatter(graph.OpAdd, b.rowsOf(4, 64), updates, graph.Rows(4)))
	})
	for _, op := range append([]graph.Op{graph.OpCopy}, combiners...) {
		s.add(path("scatter", op), typesFor(op), func(b *builder) {
			b.output(b.scattered(op, layouts.Int32, []int{9, 37}, graph.Rows(9, 37), 20), b.scattered(op, layouts.Int64, []int{40}, graph.Rows(40), 70))
		})
	}
	for _, c := range windowKinds {
		for _, op := range []graph.Op{graph.OpCopy, graph.OpAdd} {
			s.add(path("scatter", op, c.name), filter(eachSize, op.Accepts), func(b *builder) {
				b.output(each(indexTypes, func(index layouts.DType) value { return b.scattered(op, index, c.dims, c.windows, c.count) })...)
			})
		}
	}
	for _, op := range combiners {
		s.add(path("scatter/sliver", op), filter([]layouts.DType{layouts.Bool, layouts.Uint8, layouts.Int16, layouts.BFloat16}, op.Accepts), func(b *builder) {
			patches := graph.Windows{Dims: []int{7, 2, 3}, Map: layouts.Strided{Offset: 90, Strides: []int{-2, 40, 1}}}
			b.output(b.scattered(op, layouts.Int32, []int{2500}, graph.Rows(5, 3), 40), b.scattered(op, layouts.Int64, []int{2500}, patches, 9),
				b.scattered(op, layouts.Int64, []int{9, 20}, graph.Rows(9, 20), 1))
		})
	}
	s.add("scatter/no-windows", f32, func(b *builder) { b.output(b.scattered(graph.OpAdd, layouts.Int32, []int{0, 3}, graph.Rows(0, 3), 5)) })
	for _, op := range numericCombiners {
		s.add(path("scatter/special", op), floats, func(b *builder) {
			special := oneIn(4, nonFinite, oneOf(0, negativeZero, 1))
			b.output(b.input(special, 9, 21).scatter(op, b.rowsOf(9, 12), b.input(special, 12, 21), graph.Rows(9, 21)))
		})
	}
	// However the updates lie, the last one to reach an element wins.
	s.add("scatter/in-order", eachSize, func(b *builder) {
		overlapping := graph.Windows{Dims: []int{9, 4, 3}, Map: layouts.Strided{Strides: []int{4, 1, 4}}}
		b.output(b.noise(44).scatter(graph.OpCopy, b.rowsOf(9, 39), b.noise(4, 3).broadcast(39, 4, 3), overlapping),
			b.noise(4).scatter(graph.OpCopy, b.rowsOf(4, 64), b.noise(4).broadcast(16, 4).reshape(64), graph.Rows(4)),
			b.noise(4).scatter(graph.OpCopy, b.rowsOf(4, 63), b.noise(7, 9).t().reshape(63), graph.Rows(4)))
	})
	s.add("scatter/in-order/long-windows", eachSize, func(b *builder) {
		overlapping := graph.Windows{Dims: []int{7, 2, 2, 88}, Map: layouts.Strided{Offset: 2, Strides: []int{2, 1, -2, 16}}}
		b.output(b.noise(1408).scatter(graph.OpCopy, b.rowsOf(7, 23), b.noise(2, 88).broadcast(23, 2, 2, 88), overlapping))
	})
	s.fusedScatters()
	s.traversals()
}

// fusedScatters tempt the compiler to update in place what is still needed.
func (s *suite) fusedScatters() {
	put := func(x, rows, updates value) value { return x.scatter(graph.OpCopy, rows, updates, graph.Rows(21, 21)) }
	add := func(x, rows, updates value) value { return x.scatter(graph.OpAdd, rows, updates, graph.Rows(21, 21)) }
	for _, c := range []struct {
		name string
		use  func(x, rows, y value) []value
	}{
		{"into-zeros", func(x, rows, y value) []value { return []value{add(x.scalar(0).broadcast(21, 21), rows, x.mul(y))} }},
		{"into-computed", func(x, rows, y value) []value { return []value{add(x.mul(y).t(), rows.plus(1), y.t()).neg()} }},
		{"into-dot", func(x, rows, y value) []value { return []value{add(x.matmul(y), rows, y.matmul(x)).matmul(x)} }},
		{"into-concat", func(x, rows, y value) []value {
			return []value{put(concat(1, x.slice(1, 0, 5, 1), y.slice(1, 5, 21, 1)), rows, x)}
		}},
		{"one-update", func(x, rows, y value) []value { return []value{add(x, rows, y.scalar(1).broadcast(21, 21))} }},
		{"one-row", func(x, rows, y value) []value { return []value{add(x, rows.scalar(7).broadcast(21), y)} }},
		{"itself", func(x, rows, y value) []value { return []value{put(x, rows, x), add(y.neg(), rows, y.neg().t())} }},
		{"own-rows", func(x, rows, _ value) []value { return []value{put(x, rows, x.takeRows(rows.reverse(0)))} }},
		{"operand-read-later", func(x, rows, y value) []value { z := x.matmul(y); return []value{put(z, rows, y).sub(z.t())} }},
		{"operand-returned", func(x, rows, y value) []value { z := x.add(y); return []value{put(z, rows, y), z, x} }},
		{"operand-reduced", func(x, rows, y value) []value { return []value{put(x, rows, y), x.sum(0), x.matmul(y)} }},
		{"forked", func(x, rows, y value) []value { return []value{put(x, rows, y), add(x, rows, y)} }},
		{"chained", func(x, rows, y value) []value {
			first := put(x, rows, y)
			return []value{add(put(first, rows.plus(1), first.t()), rows, x), first.sum(1)}
		}},
		{"read-back", func(x, rows, y value) []value { return []value{add(x, rows, y).takeRows(rows)} }},
	} {
		s.add(path("scatter", c.name), dotTypes, func(b *builder) {
			b.output(c.use(b.input(whole(5), 21, 21), b.rowsOf(21, 21), b.input(whole(5), 21, 21))...)
		})
	}
}
