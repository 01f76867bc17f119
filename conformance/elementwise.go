package conformance

import (
	"math"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// oddShapes have rank 0, no elements, one element, or many axes.
var oddShapes = [][]int{{}, {0}, {3, 0, 5}, {1}, {1, 1, 1}, {37, 1}, {2, 3, 1, 4, 2, 5}}

func (s *suite) elementwise() {
	for _, op := range graph.Ops() {
		types := typesFor(op)
		switch {
		case op == graph.OpConvert:
			s.retypings(op, types, value.convert)
		case op == graph.OpBitcast:
			s.retypings(op, types, value.bitcast)
		case op.Arity() == 1:
			s.add(path(op), types, func(b *builder) { b.output(apply(op, b.sweep())) })
		case op.Arity() == 2:
			s.binary(op, types)
		default:
			s.add(path(op), types, func(b *builder) {
				x := b.sweep()
				b.output(apply(op, b.inputOf(layouts.Bool, noise, x.dims()...), x, b.noise(x.dims()...)))
			})
		}
	}
	s.tails()
	s.broadcasts()
	s.chains()
}

// sweep adds an input with every edge of the type, and values of all sizes.
func (b *builder) sweep() value {
	spread := oneIn(3, anyMagnitude, oneIn(2, noise, normal(30)))
	return b.input(func(d *draw) element {
		if d.position < edgeCount(d.tensor) {
			return edges(1)(d)
		}
		return spread(d)
	}, 3001)
}

func (s *suite) retypings(op graph.Op, types []layouts.DType, retype func(value, layouts.DType) value) {
	for _, to := range types {
		from := slices.DeleteFunc(slices.Clone(types), func(t layouts.DType) bool {
			return t == to || op == graph.OpBitcast && t.Size() != to.Size()
		})
		s.add(path(op, "to", to), from, func(b *builder) { b.output(retype(b.sweep(), to)) })
		if op == graph.OpConvert {
			s.add(path(op, "through", to), from, func(b *builder) { b.output(b.sweep().convert(to).convert(b.dtype)) })
		}
	}
}

func (s *suite) binary(op graph.Op, types []layouts.DType) {
	s.add(path(op, "edges"), types, func(b *builder) {
		n := edgeCount(b.dtype)
		b.output(apply(op, b.input(edges(1), n*n), b.input(edges(n), n*n)))
	})
	s.add(path(op, "sweep"), types, func(b *builder) { b.output(apply(op, b.sweep().reverse(0), b.sweep())) })
	// These operands tempt a compiler into algebra that does not hold at the edges.
	s.add(path(op, "tempting"), types, func(b *builder) {
		x := b.input(edges(1), edgeCount(b.dtype))
		b.output(apply(op, x, x))
		for _, c := range []float64{0, negativeZero, 1, -1, 2, 3, 0.5, 32, inf, math.NaN()} {
			b.output(apply(op, x, x.scalar(c)), apply(op, x.scalar(c), x))
		}
	})
}

func (s *suite) tails() {
	for _, n := range upTo(70, 127, 129, 4095, 4096, 4097, 4133, 70001) {
		s.add(path("tail/arithmetic", n), f32, func(b *builder) { b.output(b.noise(n).mul(b.noise(n)).plus(1)) })
		s.add(path("tail/mixed", n), f32, func(b *builder) {
			x, wide := b.noise(n), b.inputOf(layouts.Float64, noise, n)
			mask := apply(graph.OpXor, x.less(x.scalar(0)), b.inputOf(layouts.Bool, noise, n))
			b.output(mask, mask.pick(wide, x.convert(layouts.Float64)), wide.times(100).convert(layouts.Int32))
		})
		s.add(path("tail/narrow", n), halves[n%2:][:1], func(b *builder) {
			x, bytes := b.noise(n), b.inputOf(layouts.Int8, noise, n)
			b.output(x.add(bytes.convert(b.dtype)), bytes.neg(), bytes.convert(layouts.Int16))
		})
		s.add(path("tail/rows", n), f32, func(b *builder) { b.output(b.noise(3, n).add(b.noise(n)).mul(b.noise(3, 1))) })
	}
	for _, dims := range oddShapes {
		s.add(path("tail/odd", dims), append(slices.Clip(dotTypes), layouts.Uint8, layouts.Float16, layouts.Complex64), func(b *builder) { b.output(b.noise(dims...).sub(b.noise(dims...))) })
	}
}

func (s *suite) broadcasts() {
	for _, dims := range [][2][]int{
		{{}, {19}}, {{19, 1}, {21}}, {{300, 3}, {3}}, {{300, 3}, {300, 1}}, {{5, 1, 17}, {4, 1}}, {{1}, {0}},
		{{2, 1, 3, 1, 2, 1}, {1, 3, 1, 4, 1, 5}}, {{257, 1}, {1, 515}},
	} {
		s.add(path("broadcast", dims), dotTypes, func(b *builder) { b.output(b.noise(dims[0]...).sub(b.noise(dims[1]...))) })
	}
	s.add("broadcast/condition", eachSize, func(b *builder) {
		x, y := b.noise(7, 35), b.noise()
		for _, dims := range [][]int{{}, {35}, {7, 1}} {
			b.output(b.inputOf(layouts.Bool, noise, dims...).pick(x, y))
		}
	})
	for axis := range 3 {
		s.add(path("iota", axis), allTypes, func(b *builder) { b.output(b.iota(axis, 3, 19, 37)) })
	}
	s.add("iota/views", numbers, func(b *builder) {
		b.output(b.iota(0, 5000).reverse(0).slice(0, 3, 4999, 7), b.iota(0, 35*6).reshape(35, 6).t().add(b.noise(35)), b.iota(0, 0))
	})
	s.add("broadcast/thin", floats, func(b *builder) {
		x, table := b.input(whole(2), 5, 17, 19), b.input(whole(2), 19, 17, 40)
		first := table.view(x.dims(), 0, 0, 40, 17*40)
		lastReversed := table.view(x.dims(), 17*40-1, 0, -40, 17*40)
		b.output(x.mul(first).add(lastReversed).sum(2), lastReversed.mul(x))
	})
}

func (s *suite) chains() {
	s.add("chain/deep", dotTypes, func(b *builder) {
		x, y := b.noise(77), b.noise(77)
		for i := range 150 {
			x = apply(graph.OpMax, x.plus(float64(i%7-3)), y).neg()
		}
		b.output(x)
	})
	// More live values, constants and buffers than there are registers.
	s.add("chain/wide", dotTypes, func(b *builder) {
		terms := each(upTo(40), func(i int) value { return b.noise(3, 45).plus(float64(i)) })
		total := terms[0]
		for _, term := range terms {
			total = total.add(term)
		}
		b.output(each(terms, total.sub)...)
	})
	s.add("chain/maths", floats, func(b *builder) {
		x, y := b.noise(9, 101), b.noise(9, 101)
		wave := apply(graph.OpSin, x).mul(apply(graph.OpErf, y)).add(apply(graph.OpLog1p, x.exp()))
		b.output(x.tanh().mul(y).add(y.logistic().mul(x)).add(wave))
	})
	// Narrow integers wrap after each op. Halves need not round, unless the next op could tell.
	// That leaves too much open in a chain of 8-bit floats.
	s.add("chain/narrow", filter(numbers, func(t layouts.DType) bool { return t.Size() == 2 || t.Size() == 1 && t.Is(layouts.Integer) }), func(b *builder) {
		x, y := b.noise(300), b.noise(300)
		product := x.mul(y)
		z := product.add(x)
		b.output(z.div(y), apply(graph.OpMax, z, y), z.less(x),
			z.convert(layouts.Float64), x.times(1000).convert(layouts.Int32), product.bitcast(layouts.Sized(layouts.Unsigned, b.dtype.Size())))
	})
	s.add("chain/undoing", floats, func(b *builder) {
		x := b.input(edges(1), edgeCount(b.dtype))
		b.output(x.neg().neg(), x.plus(1).plus(-1), x.times(0x1p100).times(0x1p-100), x.mul(x).sqrt(),
			apply(graph.OpNot, x.less(x.scalar(1))), x.less(x.scalar(0)).pick(x.scalar(0), x))
	})
}
