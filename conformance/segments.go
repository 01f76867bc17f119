package conformance

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/reference"
	"github.com/kiln/kiln/layouts"
)

func (x value) segments(op graph.Op, offsets value) value {
	return pair(graph.ReduceSegments(op, x.node, offsets.node), func() *tensor { return reference.ReduceSegments(op.String(), x.want(), offsets.want()) })
}

// offsets adds the bounds of so many segments. Most are short or empty, and the last few have the most edges.
func (b *builder) offsets(t layouts.DType, segments, edges int) value {
	return b.inputOf(t, func(d *draw) element {
		share := float64(d.position) / float64(max(segments, 1))
		return d.FromFloat(float64(edges) * share * share * share)
	}, segments+1)
}

func (s *suite) segments() {
	for _, op := range combiners {
		types := filter(typesFor(op), func(t layouts.DType) bool { return op == graph.OpAdd || !t.Is(layouts.Complex) })
		s.add(path("segments", op), types, func(b *builder) {
			b.output(b.terms(op, 5, 40, 37).segments(op, b.offsets(layouts.Int32, 9, 40)), b.terms(op, 5, 70).segments(op, b.offsets(layouts.Int64, 21, 70)))
		})
	}
	for _, size := range [][3]int{{0, 5, 3}, {4, 0, 3}, {4, 5, 0}, {1, 1, 1}, {1, 50, 16}, {3001, 20_000, 1}, {301, 2000, 70}, {5, 40, 1100}} {
		segments, edges, width := size[0], size[1], size[2]
		for _, index := range indexTypes {
			s.add(path("segments/product", size, index), f32, func(b *builder) {
				messages := b.input(whole(9), 33, width).takeRows(b.windowNumbers(index, 33, edges)).mul(b.input(whole(9), edges, 1))
				b.output(messages.segments(graph.OpAdd, b.offsets(index, segments, edges)).relu())
			})
		}
	}
	for _, width := range []int{1, 3, 70} {
		s.add(path("segments/epilogue", width), dotTypes, func(b *builder) {
			sums := func() value {
				return b.input(whole(3), 50, width).segments(graph.OpAdd, b.offsets(layouts.Int32, 24, 50))
			}
			kept, turned, summed := sums(), sums(), sums()
			b.output(sums().add(b.input(whole(3), width)).mul(b.input(whole(3), 24, 1)).relu(), kept, kept.add(b.input(whole(3), 24, width)), kept.neg(),
				turned.t().neg(), summed.sum(1), sums().reshape(2, 12, width).add(b.input(whole(3), 12, width)), concat(1, sums(), sums().neg()))
		})
	}
	// The table is larger than a cache, and so is prefetched.
	s.add("segments/large-table", f32, func(b *builder) {
		b.output(b.iota(0, 1<<14, 40).neg().takeRows(b.rowsOf(1<<14, 300)).segments(graph.OpMin, b.offsets(layouts.Int32, 20, 300)))
	})
	s.add("segments/bags", f32, func(b *builder) {
		b.output(b.iota(0, 1<<15, 40).neg().takeRows(b.rowsOf(1<<15, 1100)).reshape(100, 11, 40).sum(1))
	})
	s.add("segments/stray-offsets", f32, func(b *builder) {
		b.output(each(indexTypes, func(index layouts.DType) value {
			return b.input(whole(9), 40, 3).segments(graph.OpAdd, b.windowNumbers(index, 40, 5001))
		})...)
	})
	s.add("segments/views", dotTypes, func(b *builder) {
		offsets := b.offsets(layouts.Int32, 7, 30)
		for _, x := range []value{
			b.input(whole(9), 19, 30).t(), b.input(whole(9), 5, 6).t().reshape(30), b.input(whole(9), 30, 4, 5).transpose(0, 2, 1),
			b.input(whole(9), 30, 3, 1).mul(b.input(whole(9), 30, 1, 17)), b.iota(0, 30, 2), b.input(whole(9), 30, 9).sum(1),
		} {
			b.output(x.segments(graph.OpAdd, offsets))
		}
	})
}
