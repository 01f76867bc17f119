package lower

import (
	"math/bits"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/tile"
)

// This file is how a nest walks a segmented reduction, whose first axis counts
// the segments and whose last counts the edges that they share out.

// offset returns the edge at which a segment starts, or the nearest that there is.
func (n *nest) offset(segment ir.Value) ir.Value {
	from := n.place(n.loop.Segments.From)
	return n.nearest(n.loop.Segments, n.LoadIndex(from.buffer, n.Add(from.origin, segment)), n.loop.Space[n.loop.Kept])
}

// segments returns the current task's segments. Each task takes an equal share of
// the segments and the edges together, rounded to whole segments.
func (n *nest) segments() tile.Range {
	count, tasks := n.loop.Space[0], n.group.Grid()[0]
	if tasks == 1 {
		return tile.Whole(n.Builder, count)
	}
	share := ints.CeilDiv(count+n.loop.Space[n.loop.Kept]+1, tasks)
	task, _ := n.DivMod(n.chunk[0].First, n.group.Schedule.Chunks[0])
	done := n.Times(task, share)
	return tile.Range{First: n.segmentAfter(done), End: n.segmentAfter(n.Plus(done, share)), Extent: count}
}

// segmentAfter returns the first segment that has so much work before it. A
// bisection never falls as its goal rises, so tasks do not overlap even if the offsets are out of order.
func (n *nest) segmentAfter(work ir.Value) ir.Value {
	count := n.loop.Space[0]
	return n.For(n.Int(0), n.Int(bits.Len(uint(count))), 1, []ir.Value{n.Int(0), n.Int(count)}, func(_ ir.Value, span []ir.Value) []ir.Value {
		low, high := span[0], span[1]
		middle, _ := n.DivMod(n.Add(low, high), 2)
		return n.If(n.Add(n.offset(middle), middle), work,
			func() []ir.Value { return []ir.Value{n.PickLess(n.Plus(middle, 1), high), high} },
			func() []ir.Value { return []ir.Value{low, middle} })
	})[0]
}

// finishSegment stores what is wanted of a tile's totals, and of their epilogue.
func (n *nest) finishSegment(sums []ir.Value) {
	for i, p := range n.results() {
		if p.product = sums[i]; n.reductions[0].To.Value.Level != plan.Band {
			n.finish(p, n.reductions[0], sums[i:])
		}
		for _, s := range n.epilogue {
			p.store(s.To, p.stored(s.Term), p.count)
		}
	}
}

// segment adds the current segment's edges to sums.
func (n *nest) segment(sums []ir.Value) []ir.Value {
	axis := n.loop.Kept
	first, end := n.offset(n.origin[0]), n.offset(n.Plus(n.origin[0], 1))
	if n.loop.Longest > 0 {
		end = n.If(n.Plus(first, n.loop.Longest), end, func() []ir.Value { return []ir.Value{first} }, func() []ir.Value { return []ir.Value{end} })[0]
	}
	return n.For(first, end, 1, sums, func(edge ir.Value, sums []ir.Value) []ir.Value {
		if n.sizes[axis] = 1; n.lead > 0 {
			n.origin[axis] = n.PickLess(n.Plus(edge, n.lead), n.Int(n.loop.Space[axis]-1))
			n.prefetchWindows(0)
		}
		n.origin[axis] = edge
		return n.reduced(axis+1, sums)
	})
}
