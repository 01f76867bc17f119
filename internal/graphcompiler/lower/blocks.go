package lower

import (
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/tile"
)

// This file is how a task walks a matrix product's results. A product that is alone
// has one block of them for each task. One in a band has all that its rows give.

// pieces emits body for each piece of a range, of up to so many points.
func (k *kernel) pieces(r tile.Range, size int, body func(tile.Range)) {
	if size >= r.Extent {
		body(r)
		return
	}
	whole := r.First == k.Int(0) && r.End == k.Int(r.Extent)
	k.Loop(r.First, r.End, size, func(first ir.Value) {
		piece := tile.Chunk(k.Builder, first, size, r.Extent)
		if !whole && size > 1 {
			piece.End = k.PickLess(k.Plus(first, size), r.End)
		}
		body(piece)
	})
}

// blocks emits the template for each block, along the axes from one on.
func (mm *matmul) blocks(axis int) {
	if axis == mm.k {
		mm.emit()
		return
	}
	part := mm.part(mm.loop, axis)
	if mm.chunk[axis] = part; axis < mm.group.Outer && mm.Block[axis] >= mm.group.Schedule.Chunks[axis] {
		mm.blocks(axis + 1)
		return
	}
	mm.pieces(part, mm.Block[axis], func(block tile.Range) {
		mm.chunk[axis] = block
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
	at := mm.If(columns.End, mm.part(mm.loop, mm.n).End,
		func() []ir.Value { return append(starts(mm.chunk)[:mm.n], columns.End) },
		func() []ir.Value { return starts(mm.locate(mm.Plus(mm.task, 1))) })
	next := make([]tile.Range, mm.k)
	for a := range next {
		next[a].First = at[a]
	}
	return next
}

// prefetchRows asks for some rows of the left operand, if the schedule says so.
func (mm *matmul) prefetchRows(first ir.Value, rows int) {
	if !mm.NextRows {
		return
	}
	left := mm.loop.Dot.Left.From
	from, index := mm.stepAt(first, mm.Int(0), nil, 1, 1).points()[0].element(left)
	for row := range rows {
		for k := 0; k < mm.loop.Space[mm.k]; k += memory.Alignment / left.Value.DType.Size() {
			mm.Prefetch(from.buffer, mm.Plus(index, row*left.Strides[mm.m]+k))
		}
	}
}
