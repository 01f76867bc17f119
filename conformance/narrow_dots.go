package conformance

import (
	"maps"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

var (
	octets   = []layouts.DType{layouts.Int8, layouts.Uint8}
	bfloat16 = []layouts.DType{layouts.BFloat16}
	extremes = oneOf(-inf, inf) // of an integer type
)

// narrowDots are the products that a CPU may have dot instructions for.
func (s *suite) narrowDots() {
	types := append([]layouts.DType{layouts.Int16, layouts.BFloat16}, octets...)
	for i, size := range [][3]int{
		{1, 70, 64}, {2, 33, 5}, {3, 130, 12}, {5, 9, 2}, {7, 64, 4}, {9, 19, 3}, {13, 67, 33}, {12, 35, 70}, {30, 17, 479}, {41, 100, 24},
		{100, 130, 36}, {20, 40, 2300}, {14, 300, 520}, {3, 500, 400}, {9, 10, 8200}, {3, 9, 33002}, {2, 130, 135}, {6, 70, 101},
	} {
		for j, form := range forms {
			m, n, k := size[0], size[1], size[2]
			chosen := types
			if j > 0 || m*n*k > 200_000 {
				chosen = types[(i+j)%len(types):][:1]
			}
			if j < 2 || m*n*k <= 200_000 {
				s.add(path("words", form, size), chosen, func(b *builder) {
					data := source(noise)
					if b.dtype == layouts.BFloat16 {
						data = whole(9)
					}
					wide := b.dtype.Wide()
					if wide == layouts.Uint32 && i%2 == 0 {
						wide = layouts.Int32
					}
					b.output(b.matrix(form[0], data, m, k).convert(wide).matmul(b.matrix(form[1], data, k, n).convert(wide)))
				})
			}
		}
	}
	for _, c := range dotOperands {
		s.add(path("words", c.name), []layouts.DType{layouts.Int8, layouts.BFloat16}, func(b *builder) { b.output(c.product(b)) })
	}
	s.add("words/unaligned", types, func(b *builder) {
		b.output(b.noise(11, 27).slice(1, 1, 25, 1).matmul(b.noise(37, 27).slice(1, 2, 26, 1).t()))
	})
	for _, channels := range []int{3, 8} {
		s.add(path("words/windows", channels), types, func(b *builder) {
			const side, width = 7, 3
			line, lines := side*channels, side-width+1
			windows := b.input(whole(2), side, side, channels).view([]int{lines, lines, width, width, channels}, 0, line, channels, line, channels, 1)
			b.output(windows.reshape(lines*lines, width*width*channels).matmul(b.input(whole(2), width*width*channels, 19)))
		})
	}
	s.add("words/layers", bfloat16, func(b *builder) {
		hidden := b.input(whole(1), 19, 12).matmul(b.input(whole(1), 12, 22)).add(b.input(whole(3), 22)).relu()
		b.output(hidden.matmul(b.input(whole(1), 22, 35)))
	})
	for _, m := range []int{1, 23} {
		s.add(path("words/special", m), bfloat16, func(b *builder) {
			data := oneIn(50, nonFinite, whole(2))
			b.output(b.input(whole(2), m, 13).matmul(b.input(data, 13, 37)), b.input(data, m, 14).matmul(b.input(whole(2), 37, 14).t()))
		})
	}
	s.add("words/subnormal", bfloat16, func(b *builder) {
		b.output(b.input(oneIn(9, oneOf(1e-39, -1e-40), whole(2)), 13, 14).matmul(b.input(whole(9), 14, 37)))
	})
	for _, m := range []int{3, 40} {
		s.add(path("words/decoded", m), types, func(b *builder) {
			codes := b.inputOf(layouts.Uint8, noise, 24, 37)
			low := apply(graph.OpAnd, codes, codes.scalar(15)).convert(b.dtype).sub(b.input(whole(3), 3, 1, 37).broadcast(3, 8, 37).reshape(24, 37))
			b.output(b.input(whole(1), m, 24).matmul(low))
		})
	}
	s.zeroPoints()
	s.tileDots()
}

// zeroPoints are subtracted from operands after they are widened.
func (s *suite) zeroPoints() {
	// The dimensions of each operand's zero point, if it has one.
	zeros := func(m, n, k int) map[string][2][]int {
		return map[string][2][]int{
			"none": {}, "left": {{}, nil}, "right": {nil, {}}, "scalars": {{}, {}}, "vectors": {{m, 1}, {n}}, "along-depth": {{k}, {k, 1}},
		}
	}
	for _, size := range [][3]int{{1, 40, 32}, {4, 19, 7}, {34, 35, 20}} {
		m, n, k := size[0], size[1], size[2]
		all := zeros(m, n, k)
		for _, name := range slices.Sorted(maps.Keys(all)) {
			for _, right := range append([]layouts.DType{layouts.Int16}, octets...) {
				s.add(path("words/zeros", name, size, right), octets, func(b *builder) {
					operand := func(t layouts.DType, zero []int, dims ...int) value {
						x := b.inputOf(t, oneIn(2, extremes, noise), dims...).convert(layouts.Int32)
						if zero == nil {
							return x
						}
						return x.sub(b.inputOf(t, noise, zero...).convert(layouts.Int32))
					}
					b.output(operand(b.dtype, all[name][0], 2, m, k).matmul(operand(right, all[name][1], k, n)))
				})
			}
		}
	}
	// Every product is as large as it can be, and their sum wraps.
	for i, right := range octets {
		s.add(path("words/wrapping", right), octets[1-i:][:1], func(b *builder) {
			farthest := map[layouts.DType]source{layouts.Int8: oneOf(-128), layouts.Uint8: oneOf(255)}
			const depth = 66_000
			b.output(b.input(farthest[b.dtype], 2, depth).convert(layouts.Int32).matmul(b.inputOf(right, farthest[right], depth, 5).convert(layouts.Int32)))
		})
	}
}
