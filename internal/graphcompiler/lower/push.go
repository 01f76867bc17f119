package lower

import (
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/tile"
	"github.com/kiln/kiln/layouts"
)

// This file is how a nest walks a scatter's edges one at a time.

// push emits the axis that counts edges, and all inside it.
func (n *nest) push(axis int, part tile.Range) {
	edge := func(i ir.Value) ir.Value { return i }
	first, end, last := part.First, part.End, n.Int(n.loop.Space[axis]-1)
	if n.group.Schedule.Owners > 1 {
		list := n.Scratch(layouts.Int32, n.group.Schedule.Chunks[axis])
		first, end = n.Int(0), n.listOwned(axis, part, list)
		edge, last = func(i ir.Value) ir.Value { return n.Add(part.First, n.LoadIndex(list, i)) }, n.Plus(end, -1)
	}
	n.Loop(first, end, 1, func(i ir.Value) {
		if n.lead > 0 {
			n.enterEdge(axis, edge(n.PickLess(n.Plus(i, n.lead), last)))
			n.prefetchWindows()
		}
		n.origin[axis], n.sizes[axis] = edge(i), 1
		n.parallel(axis + 1)
	})
}

// enterEdge moves to the first tile that the task has of an edge.
func (n *nest) enterEdge(axis int, edge ir.Value) {
	n.origin[axis], n.sizes[axis] = edge, 1
	for a := axis + 1; a < len(n.sizes); a++ {
		n.origin[a], n.sizes[a] = n.chunk[a].First, min(n.tiles[a], n.loop.Space[a])
	}
}

// listOwned lists the edges that lead to the task's range of windows, and returns
// how many there are. A branch on each would be a toss-up.
func (n *nest) listOwned(axis int, part tile.Range, list ir.Buffer) ir.Value {
	s := n.loop.Stores[0]
	size := ceilDiv(s.To.Windows, n.group.Schedule.Owners)
	before, zero, one := n.Plus(n.Times(n.owner, size), -1), n.Int(0), n.Int(1)
	after := n.Plus(before, size+1)
	return n.For(part.First, part.End, 1, []ir.Value{zero}, func(edge ir.Value, count []ir.Value) []ir.Value {
		n.enterEdge(axis, edge)
		number := n.PickLess(n.PickGreater(n.points()[0].number(s.Number, 0), before), after)
		n.Store(list, count[0], n.Splat(ir.I32, n.Sub(edge, part.First)), 1)
		return []ir.Value{n.Add(count[0], n.PickLess(n.PickLess(n.Sub(number, before), n.Sub(after, number)), one))}
	})[0]
}

// prefetchWindows asks for what the step gathers and scatters, which no hardware could foresee.
func (n *nest) prefetchWindows() {
	points := n.points()
	prefetch := func(a plan.Access, number *plan.Term) {
		if a.Value.Size*a.Value.DType.Size() <= cachedTable || a.Strides[n.lane] != 1 && n.sizes[n.lane] > 1 {
			return
		}
		for _, p := range points {
			if p.offsets[n.lane]*a.Value.DType.Size()%memory.Alignment == 0 {
				n.Prefetch(n.buffer(a.Value), p.inWindow(a, p.number(number, 0), 0))
			}
		}
	}
	for _, t := range slices.DeleteFunc(slices.Clone(n.loop.Reads()), func(t *plan.Term) bool { return t.Kind != plan.Lookup }) {
		prefetch(t.From, t.Args[0])
	}
	if n.loop.Scatters() {
		prefetch(n.loop.Stores[0].To, n.loop.Stores[0].Number)
	}
}

// cachedTable is the size in bytes up to which a table stays in any L2.
const cachedTable = 1 << 17
