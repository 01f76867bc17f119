package conformance

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// steps take a counter and three square matrices, and return the first few anew.
var steps = []struct {
	name string
	next func(b *builder, i, x, y, z value) []value
}{
	{"in-place", func(_ *builder, _, x, y, _ value) []value { return []value{x.add(y)} }},
	{"transposed", func(_ *builder, _, x, y, _ value) []value { return []value{x.t().sub(x).add(y)} }},
	{"swapped", func(_ *builder, _, x, y, _ value) []value { return []value{y, x} }},
	{"rotated", func(_ *builder, _, x, y, z value) []value { return []value{y, z, x.add(y)} }},
	{"crossed", func(_ *builder, _, x, y, _ value) []value { return []value{x.add(y), x.sub(y)} }},
	{"passed-through", func(_ *builder, _, x, y, z value) []value { return []value{x, y.add(x), z} }},
	{"one-value-twice", func(_ *builder, _, x, y, _ value) []value { return []value{x.add(y), x.add(y)} }},
	{"overwritten", func(b *builder, _, _, _, z value) []value { return []value{z, b.input(whole(1), z.dims()...)} }},
	{"reduced", func(_ *builder, _, x, y, _ value) []value {
		return []value{x.sub(x.reduceKeep(graph.OpMax, 0)), y.add(x.reduceKeep(graph.OpMin, 1))}
	}},
	{"scanned", func(_ *builder, _, x, _, _ value) []value { return []value{x.scan(graph.OpAdd, 1).t()} }},
	{"shifted", func(_ *builder, _, x, _, _ value) []value {
		return []value{concat(0, x.slice(0, 1, x.dims()[0], 1), x.slice(0, 0, 1, 1))}
	}},
	{"scattered", func(_ *builder, i, x, y, _ value) []value {
		row := i.reshape(1)
		return []value{x.scatter(graph.OpCopy, row.plus(1), x.takeRows(row).add(y.takeRows(row)), graph.Rows(x.dims()...))}
	}},
	{"scattered-and-read", func(_ *builder, i, x, y, z value) []value {
		return []value{x.scatter(graph.OpAdd, i.reshape(1), z.takeRows(i.reshape(1)), graph.Rows(x.dims()...)), y.add(x.t())}
	}},
	{"dot", func(_ *builder, _, x, y, _ value) []value { return []value{x.matmul(y)} }},
	{"dot-on-the-right", func(_ *builder, _, x, y, _ value) []value { return []value{y.matmul(x).add(x)} }},
	{"dot-with-constant", func(b *builder, _, x, _, z value) []value {
		return []value{x.matmul(b.input(whole(1), x.dims()...).t()).add(z)}
	}},
	{"nested", func(b *builder, i, x, y, z value) []value {
		return b.while( // as many rounds as the outer loop has made
			func(_ *builder, s []value) []value { return []value{s[2].less(s[3])} },
			func(_ *builder, s []value) []value { return []value{s[1], s[0].t().add(s[4]), s[2].plus(1)} },
			x, y, i.scalar(0), i, z)[:2]
	}},
	{"branching", func(b *builder, i, x, y, _ value) []value {
		return b.branch(i.less(i.scalar(2)),
			func(_ *builder, s []value) []value { return []value{s[0].add(s[1]), s[1]} },
			func(_ *builder, s []value) []value { return []value{s[1], s[0].t()} }, x, y)
	}},
	{"routine", func(b *builder, _, x, y, _ value) []value { return b.backwards(y, x.add(y)) }},
}

func (s *suite) loops() {
	for _, c := range steps {
		for _, size := range [][2]int{{0, 19}, {1, 3}, {2, 130}, {3, 19}} {
			times, n, types := size[0], size[1], f32
			if times == 3 {
				types = []layouts.DType{layouts.Float32, layouts.Int64}
			}
			s.add(path("while", c.name, size), types, func(b *builder) {
				b.output(b.repeat(times, func(b *builder, i value, s []value) []value { return c.next(b, i, s[0], s[1], s[2]) },
					b.input(whole(2), n, n), b.input(whole(1), n, n), b.input(whole(2), n, n))...)
			})
		}
	}
	swap := func(_ *builder, _ value, s []value) []value { return []value{s[1].reverse(0), s[0], s[2]} }
	s.add("while/moves", allTypes, func(b *builder) { b.output(b.repeat(3, swap, b.noise(37), b.noise(37), b.noise())...) })
	s.add("while/empty", eachSize, func(b *builder) { b.output(b.repeat(3, swap, b.noise(0, 3), b.noise(0, 3), b.noise(0))...) })
	s.add("while/empty-product", f32, func(b *builder) {
		b.output(b.repeat(2, func(b *builder, _ value, args []value) []value {
			return []value{b.noise(20, 20).matmul(args[0].t()).t()}
		}, b.noise(0, 20))...)
	})
	s.add("while/one-operand-thrice", f32, func(b *builder) {
		x := b.noise(37).neg()
		b.output(append(b.repeat(3, swap, x, x, x), x)...)
	})
	s.add("while/no-change", f32, func(b *builder) {
		b.output(b.while(func(b *builder, _ []value) []value { return []value{b.scalar(layouts.Bool, 0)} }, unchanged, b.noise(5))...)
	})
	s.add("while/until-small", layouts.DTypes(layouts.Integer), func(b *builder) {
		b.output(b.while(
			func(_ *builder, s []value) []value { return []value{s[0].scalar(9).less(s[0].reduce(graph.OpMax, 0))} },
			func(_ *builder, s []value) []value { return []value{s[0].div(s[0].scalar(3)), s[1].add(s[0])} },
			b.noise(37), b.noise(37))...)
	})
	s.add("while/many-rounds", f32, func(b *builder) {
		b.output(b.repeat(301, func(b *builder, i value, s []value) []value {
			return []value{s[0].reverse(0).add(i.convert(b.dtype))}
		}, b.input(whole(9), 5))...)
	})
}

func unchanged(_ *builder, args []value) []value { return args }

func (s *suite) branches() {
	for _, holds := range []float64{0, 1} {
		for _, c := range steps {
			s.add(path("if", c.name, holds), f32, func(b *builder) {
				args := []value{b.input(whole(2), 19, 19), b.input(whole(1), 19, 19), b.input(whole(2), 19, 19), b.scalar(layouts.Int32, 2)}
				then := func(b *builder, s []value) []value {
					next := c.next(b, s[3], s[0], s[1], s[2])
					return slices.Concat(next, s[len(next):])
				}
				b.output(b.branch(b.inputOf(layouts.Bool, oneOf(holds)), then, unchanged, args...)...)
			})
		}
		s.add(path("if/moves", holds), allTypes, func(b *builder) {
			swap := func(_ *builder, s []value) []value { return []value{s[1].reverse(0), s[0], s[2]} }
			b.output(b.branch(b.inputOf(layouts.Bool, oneOf(holds)), swap, unchanged, b.noise(37), b.noise(37), b.noise(0))...)
		})
		s.add(path("if/no-operands", holds), f32, func(b *builder) {
			ramp := func(b *builder, _ []value) []value { return []value{b.iota(0, 21).add(b.noise(21))} }
			b.output(b.branch(b.input(oneOf(holds)).convert(layouts.Bool), ramp, ramp)[0].neg())
		})
	}
}

func (s *suite) routines() {
	s.add("routine/moves", allTypes, func(b *builder) { b.output(b.backwards(b.noise(5, 7), b.noise(), b.noise(0))...) })
	s.add("routine/between-kernels", dotTypes, func(b *builder) {
		x := b.noise(21, 21)
		results := b.backwards(x.matmul(x), x.t(), x, x, b.iota(1, 3, 21))
		b.output(results[0].add(b.backwards(results[1])[0]), results[3], results[3], results[4].sum(0))
	})
	s.add("barrier/moves", allTypes, func(b *builder) {
		x, y := b.noise(5, 7), b.noise(5, 7)
		b.output(x.barrier(), y.t().barrier(x), concat(0, x, y).barrier(y.reverse(0)), x.slice(0, 0, 0, 1).barrier(y))
	})
	// The reference admits neither a fused multiply-add nor unrounded halves across one.
	s.add("barrier/rounds", layouts.DTypes(layouts.Float), func(b *builder) {
		x, y := b.noise(300), b.noise(300)
		b.output(x.mul(y).barrier().sub(y), x.mul(x).barrier(y.sum(0)).barrier().add(x))
	})
}
