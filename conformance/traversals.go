package conformance

import (
	"fmt"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// traversals have enough edges to be sorted, or shared among threads.
func (s *suite) traversals() {
	for _, c := range []struct {
		name                      string
		vertices, edges, features int
	}{
		{"copies", 301, 9001, 1},
		{"copy-in-place", 4001, 9001, 3},
		{"heavy-rows", 2, 70001, 3},
		{"columns", 97, 4099, 37},
		{"owners", 9001, 4201, 16},
	} {
		for _, op := range []graph.Op{graph.OpAdd, graph.OpMin} {
			s.add(path("traversal", c.name, op), f32, func(b *builder) {
				dims := []int{c.vertices, c.features}
				from, to := b.windowNumbers(layouts.Int64, c.vertices, c.edges), b.windowNumbers(layouts.Int32, c.vertices, c.edges)
				x, weights := b.input(whole(3), dims...), b.input(whole(3), c.edges, 1)
				b.output(x.scatter(op, to, x.takeRows(from).mul(weights.broadcast(c.edges, c.features)), graph.Rows(dims...)))
			})
		}
	}
	s.add("traversal/edge-list", []layouts.DType{layouts.BFloat16, layouts.Int8, layouts.Float64}, func(b *builder) {
		const vertices, edges = 203, 8200
		list := b.rowsOf(vertices, 2*edges)
		x := b.input(whole(1), vertices)
		b.output(x.neg().scatter(graph.OpMax, list.slice(0, 1, 2*edges, 2), x.takeRows(list.slice(0, 0, 2*edges, 2)), graph.Rows(vertices)))
	})
	for _, features := range []int{1, 5, 48} {
		s.add(path("traversal/bag-gradient", fmt.Sprint(features)), f32, func(b *builder) {
			const words, bags, length = 50, 1171, 7
			spread := b.input(whole(3), bags, 1, features).broadcast(bags, length, features)
			weighted := spread.mul(b.input(whole(3), bags, length, 1)).add(b.input(whole(3), length, features))
			dims := []int{words, features}
			b.output(each([]value{spread, weighted}, func(updates value) value {
				return b.input(whole(3), dims...).scatter(graph.OpAdd, b.rowsOf(words, bags*length), updates.reshape(bags*length, features), graph.Rows(dims...))
			})...)
		})
	}
	s.add("traversal/minus-zero", f32, func(b *builder) {
		const vertices, edges = 4000, 8200
		b.output(b.input(oneOf(negativeZero), vertices).scatter(graph.OpAdd, b.rowsOf(vertices, edges), b.input(oneOf(0, 1), edges), graph.Rows(vertices)))
	})
}
