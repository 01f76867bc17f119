package lower

import (
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/microkernels/ir"
)

// This file is how a reduction of sliding windows keeps to its registers.

// inImageOrder sorts points by the element that they read, which then needs its register only briefly.
func (n *nest) inImageOrder(points []*point) []*point {
	if image, _ := n.loop.Slides(n.lane); image != nil && !slices.ContainsFunc(image.From.Strides, func(stride int) bool { return stride < 0 }) {
		slices.SortStableFunc(points, func(p, q *point) (order int) {
			for a, stride := range image.From.Strides {
				order += (p.offsets[a] - q.offsets[a]) * stride
			}
			return order
		})
	}
	return points
}

// findFollower returns the group's loop i if it can be run on each tile of n's results, which nothing else needs.
func (n *nest) findFollower(i int) *nest {
	loops, l := n.group.Loops, n.loop
	if image, _ := l.Slides(n.lane); image == nil || i == len(loops) || len(l.Stores) != 1 || l.Segments != nil || l.IsBounded() || n.across >= 0 {
		return nil
	}
	next, t, results := loops[i], n.group.Schedule.Tiles[i], l.Stores[0].To
	elsewhere := func(r *plan.Term) bool {
		return r.From.Value.Memory() == results.Value && (r.Kind != plan.Read || r.DType != results.Value.DType || r.DType.Size() < 4 || !r.From.Same(results.Strided, next.Space))
	}
	if results.Value.Level != plan.Band || next.Kept != len(next.Space) || !slices.Equal(next.Space, l.Space[:l.Kept]) || !next.Light() || next.IsBounded() ||
		t.Lane != n.lane || t.Across >= 0 || len(next.Weaves(n.lane)) > 0 || slices.ContainsFunc(next.Reads(), elsewhere) {
		return nil
	}
	for _, later := range loops[i+1:] {
		if slices.ContainsFunc(later.Reads(), func(r *plan.Term) bool { return r.From.Value.Memory() == results.Value }) {
			return nil
		}
	}
	return newNest(n.kernel, next, t)
}

// handOn makes the next loop's stores for the current tile, given its results.
func (n *nest) handOn(results []ir.Value) {
	e := n.follower
	copy(e.origin, n.origin)
	copy(e.sizes, n.sizes)
	for i, p := range e.points() {
		for _, r := range e.loop.Reads() {
			if n.loop.Writes(r.From.Value) {
				p.set(r, results[i])
			}
		}
		for _, s := range e.loop.Stores {
			p.store(s.To, p.stored(s.Term), p.count)
		}
	}
}
