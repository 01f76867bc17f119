package conformance

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
)

// viewChains each start from a tensor of the given dimensions.
var viewChains = []struct {
	name  string
	dims  []int
	chain func(x value) value
}{
	{"reshape", []int{6, 35}, func(x value) value { return x.reshape(5, 2, 21) }},
	{"scalar", []int{1, 1}, func(x value) value { return x.reshape().broadcast(3, 17) }},
	{"one-element", []int{6, 35}, func(x value) value { return x.slice(0, 5, 6, 1).slice(1, 34, 35, 1).reshape() }},
	{"empty-slice", []int{6, 35}, func(x value) value { return x.slice(1, 35, 35, 1).t() }},
	{"empty-operand", []int{0, 5}, func(x value) value { return x.t().reverse(0, 1).reshape(3, 0) }},
	{"rows", []int{9, 35}, func(x value) value { return x.slice(0, 2, 7, 1) }},
	{"columns", []int{9, 35}, func(x value) value { return x.slice(1, 3, 34, 1) }},
	{"one-column", []int{67, 35}, func(x value) value { return x.slice(1, 34, 35, 1) }},
	{"steps", []int{9, 71}, func(x value) value { return x.slice(0, 0, 9, 4).slice(1, 0, 71, 2) }},
	{"reverse-inner", []int{5, 37}, func(x value) value { return x.reverse(1) }},
	{"reverse-outer", []int{5, 37}, func(x value) value { return x.reverse(0) }},
	{"reverse-all", []int{5, 3, 37}, func(x value) value { return x.reverse(0, 1, 2) }},
	{"reverse-steps", []int{5, 100}, func(x value) value { return x.reverse(1).slice(1, 0, 100, 3).t() }},
	{"reverse-reshape", []int{6, 35}, func(x value) value { return x.reverse(1).reshape(10, 21).reverse(0) }},
	{"broadcast-inner", []int{7}, func(x value) value { return x.broadcastInDim([]int{7, 19}, 0) }},
	{"broadcast-swapped", []int{7, 1, 5}, func(x value) value { return x.broadcastInDim([]int{5, 2, 3, 7}, 3, 1, 0) }},
	{"broadcast-reshape", []int{7, 1}, func(x value) value { return x.broadcast(3, 7, 10).reshape(6, 35).t() }},
	{"slice-reshape", []int{6, 37}, func(x value) value { return x.slice(1, 1, 36, 1).reshape(14, 15) }},
	{"flatten-slice", []int{6, 35}, func(x value) value { return x.t().reshape(210).slice(0, 5, 200, 4) }},
	{"undone", []int{6, 35}, func(x value) value { return x.t().reverse(0).t().reverse(1) }},
	{"even-reshape", []int{12, 20}, func(x value) value { return x.t().reshape(4, 5, 3, 4).transpose(2, 0, 3, 1).reshape(240) }},
	{"uneven-reshape", []int{6, 35}, func(x value) value { return x.t().reshape(10, 21).t() }},
	{"uneven-thrice", []int{6, 35}, func(x value) value { return x.t().reshape(14, 15).t().reshape(21, 10).t().reshape(2, 105) }},
	{"heads", []int{2, 7, 24}, func(x value) value { return x.reshape(2, 7, 3, 8).transpose(0, 2, 1, 3).reshape(6, 7, 8) }},
	{"six-axes", []int{2, 3, 4, 1, 5, 3}, func(x value) value { return x.transpose(5, 2, 3, 0, 4, 1).reverse(1, 4).slice(0, 1, 3, 1) }},
	{"windows", []int{50}, func(x value) value { return x.view([]int{32, 19}, 0, 1, 1) }},
	{"image-windows", []int{9, 9, 5}, func(x value) value { return x.view([]int{4, 4, 3, 3, 5}, 0, 90, 10, 45, 5, 1).reshape(16, 45) }},
	{"toeplitz", []int{41}, func(x value) value { return x.view([]int{21, 21}, 20, 1, -1) }},
	{"diagonal", []int{19, 19}, func(x value) value { return x.view([]int{2, 19}, 0, 0, 20) }},
	{"windows-of-transpose", []int{6, 7}, func(x value) value { return x.t().view([]int{8, 5}, 2, 5, 1) }},
}

func (s *suite) views() {
	for _, v := range viewChains {
		s.add(path("view", v.name), eachSize, func(b *builder) { b.output(v.chain(b.noise(v.dims...))) })
		s.add(path("view", v.name, "fused"), f32, func(b *builder) {
			x := v.chain(b.noise(v.dims...).plus(1))
			b.output(x.sub(b.noise(x.dims()...)))
		})
		s.add(path("view", v.name, "reduced"), f32, func(b *builder) {
			x := v.chain(b.input(whole(100), v.dims...))
			b.output(each(axesBelow(x.rank()), func(a int) value { return x.sum(a) })...)
			b.output(x.sum(axesBelow(x.rank())...))
		})
	}
	s.add("view/every-type", allTypes, func(b *builder) {
		x := b.noise(19, 37)
		b.output(x.t(), x.reverse(1), x.slice(1, 1, 37, 3), x.slice(1, 5, 6, 1).broadcast(19, 21))
	})
	for _, order := range permutations(4) {
		s.add(path("view/transpose", order), eachSize, func(b *builder) { b.output(b.noise(3, 17, 2, 9).transpose(order...)) })
	}
	for _, dims := range [][]int{{8, 8}, {16, 16}, {64, 48}, {33, 65}, {2, 5000}, {5000, 3}, {517, 259}, {256, 512}} {
		s.add(path("view/transpose", dims), eachSize, func(b *builder) { b.output(b.noise(dims...).t()) })
	}
	s.add("view/transpose/symmetrise", floats, func(b *builder) {
		x := b.noise(130, 130).tanh()
		b.output(x.add(x.t()))
	})
	for _, n := range upTo(35) {
		s.add(path("view/tail", n), f32, func(b *builder) {
			b.output(b.noise(n).reverse(0), b.noise(2*n-1).slice(0, 0, 2*n-1, 2), b.noise(n, 36-n).t())
		})
	}
	s.concats()
	s.pads()
}

func permutations(n int) [][]int {
	if n == 0 {
		return [][]int{{}}
	}
	var all [][]int
	for _, shorter := range permutations(n - 1) {
		for at := range n {
			all = append(all, slices.Insert(slices.Clone(shorter), at, n-1))
		}
	}
	return all
}

// resized returns dims with another size on one axis.
func resized(dims []int, axis, size int) []int {
	dims = slices.Clone(dims)
	dims[axis] = size
	return dims
}

func (s *suite) concats() {
	s.add("concat/every-type", allTypes, func(b *builder) { b.output(concat(0, concat(1, b.noise(3, 19), b.noise(3, 2)), b.noise(2, 21))) })
	for axis := range 3 {
		for _, sizes := range [][]int{{1, 1}, {16, 16}, {3, 0, 17, 1}, {0, 0}, {0, 5}, {700, 333}, upTo(20)} {
			parts := func(b *builder) []value {
				return each(sizes, func(size int) value { return b.noise(resized([]int{3, 2, 19}, axis, size)...) })
			}
			s.add(path("concat", axis, sizes), eachSize, func(b *builder) { b.output(concat(axis, parts(b)...)) })
			s.add(path("concat", axis, sizes, "fused"), f32, func(b *builder) {
				x := concat(axis, each(parts(b), value.tanh)...)
				b.output(x.mul(b.noise(x.dims()...)), x.reduce(graph.OpMax, axis))
			})
		}
	}
	for _, c := range []struct {
		name string
		use  func(x, y value) []value
	}{
		{"itself", func(x, _ value) []value { return []value{concat(1, x, x, x)} }},
		{"nested", func(x, y value) []value { return []value{concat(0, concat(1, x, y), concat(1, y.neg(), x))} }},
		{"sliced", func(x, y value) []value { return []value{concat(1, x, y).slice(1, 15, 30, 2)} }},
		{"reshaped", func(x, y value) []value { return []value{concat(1, x, y).t().reshape(7, 36).reverse(1)} }},
		{"misaligned", func(x, y value) []value {
			return []value{concat(1, x.slice(1, 0, 5, 1), y).sub(concat(1, x, y.slice(1, 0, 5, 1)))}
		}},
		{"parts-used", func(x, y value) []value { return []value{x.neg(), concat(0, x.neg(), y), concat(1, y, x.neg())} }},
		{"of-reductions", func(x, y value) []value { return []value{concat(0, x.sum(0), y.sum(1), x.sum(0, 1).reshape(1))} }},
		{"of-dots", func(x, y value) []value { return []value{concat(1, x.matmul(y.t()), x, y.matmul(x.t()).relu())} }},
		{"into-dot", func(x, y value) []value { return []value{concat(1, x, y).matmul(concat(0, y.t(), x.t()))} }},
		{"rotary", func(x, y value) []value {
			return []value{x.mul(y).add(concat(1, x.slice(1, 10, 21, 1).neg(), x.slice(1, 0, 10, 1)))}
		}},
	} {
		s.add(path("concat", c.name), dotTypes, func(b *builder) { b.output(c.use(b.noise(6, 21), b.noise(6, 21))...) })
	}
}

func (s *suite) pads() {
	for axis := range 2 {
		for _, margin := range [][2]int{{1, 0}, {0, 1}, {3, 20}} {
			s.add(path("pad", axis, margin), eachSize, func(b *builder) { b.output(b.noise(5, 23).pad(b.noise(), axis, margin[0], margin[1])) })
			s.add(path("pad", axis, margin, "fused"), floats, func(b *builder) {
				x := b.noise(5, 23).exp()
				b.output(x.pad(x.scalar(-1), axis, margin[0], margin[1]).exp().sum(axis))
			})
		}
	}
	s.add("pad/every-type", allTypes, func(b *builder) { b.output(b.noise(3, 19).pad(b.noise(), 1, 2, 5)) })
	s.add("pad/empty", eachSize, func(b *builder) { b.output(b.noise(3, 0).pad(b.noise(), 1, 2, 2)) })
	s.add("pad/convolution", dotTypes, func(b *builder) {
		x := b.noise(7, 7, 5)
		windows := x.pad(x.scalar(0), 0, 1, 1).pad(x.scalar(0), 1, 1, 1).view([]int{7, 7, 3, 3, 5}, 0, 45, 5, 45, 5, 1)
		b.output(dot(windows, []int{2, 3, 4}, nil, b.noise(3, 3, 5, 18), []int{0, 1, 2}, nil).relu())
	})
}
