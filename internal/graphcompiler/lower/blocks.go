package lower

import (
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/tile"
)

// This file is how a task walks a matrix product's results. A product that is alone
// has one block of them for each task. One in a band has all that its rows give.

// part returns what the current task covers of an axis of a loop's space.
func (k *kernel) part(space []int, axis int) tile.Range {
	if axis < k.group.Outer {
		return k.chunk[axis]
	}
	return tile.Whole(k.Builder, space[axis])
}

// blocks emits the template for each block, along the axes from one on.
func (mm *matmul) blocks(axis int) {
	if axis == mm.k {
		mm.emit()
		return
	}
	part := mm.part(mm.loop.Space, axis)
	if mm.chunk[axis] = part; axis < mm.group.Outer && mm.Block[axis] >= mm.group.Schedule.Chunks[axis] {
		mm.blocks(axis + 1)
		return
	}
	mm.Loop(part.First, part.End, mm.Block[axis], func(first ir.Value) {
		mm.chunk[axis] = tile.Chunk(mm.Builder, first, mm.Block[axis], part.Extent)
		mm.blocks(axis + 1)
	})
}

// following returns where the block starts that the same thread is likeliest to
// take next: the next columns, or else the first of the following task.
func (mm *matmul) following() []tile.Range {
	starts := func(chunk []tile.Range) []ir.Value {
		at := make([]ir.Value, mm.k)
		for a := range at {
			if at[a] = mm.Int(0); a < len(chunk) {
				at[a] = chunk[a].First
			}
		}
		return at
	}
	columns := mm.chunk[mm.n]
	at := mm.If(columns.End, mm.part(mm.loop.Space, mm.n).End,
		func() []ir.Value { return append(starts(mm.chunk)[:mm.n], columns.End) },
		func() []ir.Value { return starts(mm.locate(mm.Plus(mm.task, 1))) })
	next := make([]tile.Range, mm.k)
	for a := range next {
		next[a].First = at[a]
	}
	return next
}
