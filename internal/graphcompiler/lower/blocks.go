package lower

import (
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/ints"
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
	if mm.loop.SumsBands() {
		mm.summed()
		return
	}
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

// period returns the depths from one round of prefetches to the next, or 0 if there are none.
func (mm *matmul) period() int {
	if mm.Period > 0 || len(mm.streams) == 0 {
		return mm.Period
	}
	period := mm.loop.DepthUnit()
	for period > mm.tiles[mm.k] && period*mm.tiles[mm.m] > mm.Depth || mm.Depth < mm.loop.Space[mm.k] && mm.Depth%period != 0 {
		period /= 2
	}
	return period
}

// prefetchStreams asks for a few rows of what a tile's epilogue reaches, at each of the last block's first periods.
func (mm *matmul) prefetchStreams(row, column ir.Value, rows, columns int, k ir.Value) {
	if len(mm.streams) == 0 {
		return
	}
	each := ints.CeilDiv(rows, ints.CeilDiv(mm.Depth, mm.period()))
	period, _ := mm.DivMod(mm.Sub(k, mm.depths.First), mm.period())
	mm.Branch(mm.depths.End, mm.deep.End, func() {}, func() {
		mm.Branch(period, mm.Int(ints.CeilDiv(rows, each)), func() {
			for _, p := range mm.stepAt(mm.Add(row, mm.Times(period, each)), column, nil, each, columns).points() {
				p.prefetch(mm.streams)
			}
		}, func() {})
	})
}

// prefetch asks for the point's elements of some accesses, once for each cache line.
func (p *point) prefetch(accesses []plan.Access) {
	for _, a := range accesses {
		again := p.offsets[p.lane]*a.Value.DType.Size()%memory.Alignment != 0
		for axis, offset := range p.offsets {
			again = again || offset > 0 && a.Strides[axis] == 0
		}
		if again {
			continue
		}
		if from, index := p.element(a); slices.Contains(p.group.Writes(), a.Value) {
			p.PrefetchToWrite(from.buffer, index)
		} else {
			p.Prefetch(from.buffer, index)
		}
	}
}
