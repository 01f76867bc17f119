package lower

import (
	"math/bits"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/tile"
	"github.com/kiln/kiln/layouts"
)

// This file is how a matrix product reaches its right operand: packed in
// advance, repacked a block at a time, or where it lies.

// block returns the layout of a repacked block.
func (mm *matmul) block() layouts.Panels {
	return layouts.Panels{Rows: mm.Depth, Columns: mm.group.Schedule.Chunks[mm.n], Width: mm.Panel}
}

func (mm *matmul) packing() *plan.Packing {
	if v := mm.loop.Dot.Right.From.Value; v != nil {
		return v.Packing
	}
	return nil
}

// inBlock returns the index, in the block's copy, of a depth and a column that starts a panel.
func (mm *matmul) inBlock(k, column ir.Value) ir.Value {
	return mm.Affine(0, []ir.Value{mm.chunk[mm.n].First, mm.depths.First, column, k}, []int{-mm.Depth, -mm.Panel, mm.Depth, mm.Panel})
}

// inSource returns the right operand's buffer, and the index in it of a depth
// and a column that starts a tile.
func (mm *matmul) inSource(k, column ir.Value) (ir.Buffer, ir.Value) {
	from := mm.place(mm.loop.Dot.Right.From)
	index := mm.index(from, mm.stepAt(mm.Int(0), column, k, 1, 1, 1).origin)
	if p := mm.packing(); p != nil {
		index = mm.Affine(index, []ir.Value{column, k}, []int{p.Panels.Rows, mm.Panel})
	}
	return from.buffer, index
}

// right returns the vector that lies offset columns into a tile, with so many columns left.
func (mm *matmul) right(column ir.Value, offset int, k ir.Value, columns int) ir.Value {
	if mm.Repack {
		return mm.Load(mm.panels, mm.Plus(mm.inBlock(k, column), mm.block().At(0, offset)), mm.Lanes())
	}
	if p := mm.packing(); p != nil {
		buffer, index := mm.inSource(k, column)
		return mm.Load(buffer, mm.Plus(index, p.Panels.At(0, offset)), mm.Lanes())
	}
	return mm.valueAt(mm.loop.Dot.Right, mm.Int(0), mm.Plus(column, offset), k, columns)
}

// repack copies the current block, reading it in the order in which it lies.
func (mm *matmul) repack() {
	right, lanes := mm.loop.Dot.Right, mm.Lanes()
	copyTile := func(panel ir.Value, offset int, k ir.Value, columns, depths, across int) {
		s := mm.stepAt(mm.Int(0), mm.Plus(panel, offset), k, 1, columns, depths)
		s.across = across
		for _, p := range s.points() {
			mm.Store(mm.panels, mm.Plus(mm.inBlock(p.at[mm.k], panel), offset+p.offsets[mm.n]), p.value(right), lanes)
		}
	}
	if right.From.Strides[mm.k] != 1 || right.From.Strides[mm.n] == 1 {
		mm.depths.Walk(mm.Builder, 1, func(k ir.Value, _ int) {
			mm.chunk[mm.n].Walk(mm.Builder, mm.Panel, func(panel ir.Value, columns int) { copyTile(panel, 0, k, columns, 1, -1) })
		})
		return
	}
	mm.chunk[mm.n].Walk(mm.Builder, mm.Panel, func(panel ir.Value, columns int) {
		for offset := 0; offset < columns; offset += lanes {
			mm.depths.Walk(mm.Builder, lanes, func(k ir.Value, depths int) {
				copyTile(panel, offset, k, min(lanes, columns-offset), depths, mm.k)
			})
		}
	})
}

// prefetcher returns code that, run at every unrolled step of every tile, brings
// the next block into L2 at an even pace. After a task's last block comes the
// first of the following task, which the same thread is likeliest to take.
func (mm *matmul) prefetcher() func(number, k ir.Value) {
	if !mm.Prefetch {
		return func(_, _ ir.Value) {}
	}
	var buffer ir.Buffer
	start := mm.If(mm.depths.End, mm.Int(mm.depths.Extent),
		func() []ir.Value {
			_, index := mm.inSource(mm.depths.End, mm.chunk[mm.n].First)
			return []ir.Value{index}
		},
		func() []ir.Value {
			defer func(chunk []tile.Range) { mm.chunk = chunk }(mm.chunk)
			mm.chunk = mm.locate(mm.Plus(mm.task, 1))
			var index ir.Value
			buffer, index = mm.inSource(mm.Int(0), mm.chunk[mm.n].First)
			return []ir.Value{index}
		})[0]

	// The block is runs of contiguous elements, which are fetched in segments.
	strides, block := mm.loop.Dot.Right.From.Strides, mm.block()
	runs, length, apart := block.Rows, block.Columns, strides[mm.k]
	if p := mm.packing(); p != nil {
		runs, length, apart = block.Count(), block.Stride(), p.Panels.Stride()
	} else if strides[mm.n] != 1 {
		runs, length, apart = block.Columns, block.Rows, strides[mm.n]
	}
	line := memory.Alignment / mm.dtype.Size()
	lines := (length + line - 1) / line
	steps := mm.tilesAlong(mm.m) * mm.tilesAlong(mm.n) * mm.Depth
	perSegment := min(1<<bits.Len(uint(runs*lines*mm.tiles[mm.k]/steps)), lines)
	segments := (lines + perSegment - 1) / perSegment

	const fraction = 24 // bits
	rate := runs * segments << fraction / steps
	return func(number, k ir.Value) {
		done := mm.Add(mm.Sub(mm.Times(number, mm.Depth), mm.depths.First), k)
		run, segment := mm.DivMod(mm.ShiftRight(mm.Times(done, rate+1), mm.Int(fraction)), segments)
		index := mm.Affine(start, []ir.Value{run, segment}, []int{apart, perSegment * line})
		for i := range perSegment {
			mm.Builder.Prefetch(buffer, mm.Plus(index, i*line))
		}
	}
}
