package conformance

// skippedZeros are products whose left operand is mostly zeros, in sizes at which the cost model skips those.
func (s *suite) skippedZeros() {
	rectified := func(b *builder, storage byte, rows, columns int) value {
		if storage == 't' {
			return b.input(whole(3), columns, rows).plus(-1).relu().t()
		}
		return b.input(whole(3), rows, columns).plus(-1).relu()
	}
	for i, size := range [][3]int{{96, 128, 64}, {50, 300, 100}, {101, 200, 47}, {64, 512, 130}} {
		for j, form := range forms {
			s.add(path("dot/zeros", form, size[:]), floats[(i+j)%len(floats):][:1], func(b *builder) {
				b.output(rectified(b, form[0], size[0], size[2]).matmul(b.matrix(form[1], whole(3), size[2], size[1])))
			})
		}
	}
	s.add("dot/zeros/layers", f32, func(b *builder) {
		x := b.input(whole(1), 200, 9)
		for _, width := range []int{140, 256, 130} {
			x = x.matmul(b.input(whole(1), x.last(), width)).add(b.input(whole(3), width)).relu()
		}
		b.output(x)
	})
	// Zero times infinity is NaN, so a block of weights that has one skips nothing.
	s.add("dot/zeros/special", f32, func(b *builder) {
		x := rectified(b, 'n', 96, 150)
		b.output(x.matmul(b.input(oneIn(8000, nonFinite, whole(2)), 150, 256)),
			b.input(oneIn(2000, nonFinite, whole(2)), 96, 150).relu().matmul(b.input(whole(2), 150, 128)))
	})
	s.add("dot/zeros/none", f32, func(b *builder) {
		x := b.input(whole(3), 96, 70)
		b.output(x.plus(4).relu().matmul(b.input(whole(3), 70, 128)), x.plus(-4).relu().matmul(b.input(whole(3), 70, 128)))
	})
}
