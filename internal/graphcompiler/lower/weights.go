package lower

import (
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

func (mm *matmul) storedSize() int { return mm.loop.Dot.Right.From.Value.DType.Size() }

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
	p := mm.packing()
	if p != nil {
		offset = p.Panels.At(0, offset)
	}
	if mm.Ahead > 0 && offset*mm.storedSize()%memory.Alignment == 0 {
		buffer, index := mm.inSource(k, column)
		mm.Prefetch(buffer, mm.Plus(index, offset+mm.Ahead))
	}
	if p == nil {
		return mm.valueAt(mm.loop.Dot.Right, mm.Int(0), mm.Plus(column, offset), k, columns)
	}
	buffer, index := mm.inSource(k, column)
	return mm.loaded(mm.loop.Dot.Right, mm.Load(buffer, mm.Plus(index, offset), mm.Lanes()))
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
		// With fewer rows at a time, the writes to different panels would fight for cache sets.
		mm.depths.Walk(mm.Builder, plan.DepthUnit, func(first ir.Value, depths int) {
			mm.chunk[mm.n].Walk(mm.Builder, mm.Panel, func(panel ir.Value, columns int) {
				mm.Loop(first, mm.Plus(first, depths), 1, func(k ir.Value) { copyTile(panel, 0, k, columns, 1, -1) })
			})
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
	if mm.Period == 0 {
		return nil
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
	line := memory.Alignment / mm.storedSize()
	lines := ceilDiv(length, line)
	periods := mm.tilesAlong(mm.m) * mm.tilesAlong(mm.n) * ceilDiv(mm.Depth, mm.Period)
	// A segment is a part of one run, or several whole ones, so that there is a period for each.
	tall := ceilDiv(runs, periods)
	wide := ceilDiv(lines, max(periods/runs, 1))
	return func(number, k ir.Value) {
		period, _ := mm.DivMod(mm.Sub(k, mm.depths.First), mm.Period)
		run, segment := mm.DivMod(mm.Affine(period, []ir.Value{number}, []int{ceilDiv(mm.Depth, mm.Period)}), ceilDiv(lines, wide))
		run = mm.PickLess(run, mm.Int(ceilDiv(runs, tall)-1))
		index := mm.Affine(start, []ir.Value{run, segment}, []int{tall * apart, wide * line})
		for i := range tall * wide {
			mm.Prefetch(buffer, mm.Plus(index, i/wide*apart+i%wide*line))
		}
	}
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
