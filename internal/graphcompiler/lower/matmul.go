package lower

import (
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/tile"
	"github.com/kiln/kiln/layouts"
)

// matmul is the template for one task of a matrix product:
//
//	for each block of depths
//		copy the right operand's block into panels, if the schedule says so
//		for each tile of rows and columns
//			start from zero, or from the sums so far
//			accumulate, and meanwhile prefetch the next block
//			keep the sums, or after the last block run the epilogue
type matmul struct {
	*kernel
	plan.Matmul
	loop    *plan.Loop
	uses    map[*plan.Term]int
	task    ir.Value
	dtype   layouts.DType
	m, n, k int // axes
	tiles   []int

	depths  tile.Range // of the current block
	panels  ir.Buffer  // its copy
	partial ir.Buffer  // the task's sums so far, tile after tile
	spilled ir.Buffer  // a tile on its way to a rolled epilogue
}

func newMatmul(k *kernel, l *plan.Loop, task ir.Value) *matmul {
	mm := &matmul{kernel: k, Matmul: k.group.Schedule.Matmul, loop: l, uses: countUses(l), task: task,
		dtype: l.Dot.Left.DType, tiles: k.group.Schedule.Tiles[0].Sizes}
	mm.m, mm.n, mm.k = l.Axes()
	if mm.Repack {
		mm.panels = k.Scratch(mm.dtype, mm.block().Size())
	}
	if mm.Depth < l.Space[mm.k] {
		mm.partial = k.Scratch(mm.dtype, mm.tilesAlong(mm.m)*mm.tilesAlong(mm.n)*mm.tileSize())
	}
	if !l.Light() {
		mm.spilled = k.Scratch(mm.dtype, mm.tileSize())
	}
	return mm
}

func (mm *matmul) tileSize() int { return mm.tiles[mm.m] * mm.tiles[mm.n] }

// tilesAlong returns how many tiles a whole task has along an axis.
func (mm *matmul) tilesAlong(axis int) int {
	return (mm.group.Schedule.Chunks[axis] + mm.tiles[axis] - 1) / mm.tiles[axis]
}

// stepAt returns a step over the task's matrix of the batch.
func (mm *matmul) stepAt(row, column, depth ir.Value, rows, columns, depths int) *step {
	s := &step{kernel: mm.kernel, uses: mm.uses, lane: mm.n, across: -1,
		sizes: append(slices.Repeat([]int{1}, mm.m), rows, columns, depths)}
	for _, batch := range mm.chunk[:mm.m] {
		s.origin = append(s.origin, batch.First)
	}
	s.origin = append(s.origin, row, column, depth)
	return s
}

// valueAt returns one vector of a term.
func (mm *matmul) valueAt(t *plan.Term, row, column, depth ir.Value, columns int) ir.Value {
	return mm.stepAt(row, column, depth, 1, min(columns, mm.Lanes()), 1).points()[0].value(t)
}

func (mm *matmul) emit() {
	depth := mm.loop.Space[mm.k]
	mm.Loop(mm.Int(0), mm.Int(depth), mm.Depth, func(first ir.Value) {
		mm.depths = tile.Chunk(mm.Builder, first, mm.Depth, depth)
		if mm.Repack {
			mm.repack()
		}
		ahead := mm.prefetcher()
		// number counts the block's tiles.
		number := []ir.Value{mm.Int(0)}
		mm.chunk[mm.m].Carry(mm.Builder, mm.tiles[mm.m], number, func(row ir.Value, rows int, number []ir.Value) []ir.Value {
			return mm.chunk[mm.n].Carry(mm.Builder, mm.tiles[mm.n], number, func(column ir.Value, columns int, number []ir.Value) []ir.Value {
				mm.tile(number[0], row, column, rows, columns, ahead)
				return []ir.Value{mm.Plus(number[0], 1)}
			})
		})
	})
}

func (mm *matmul) tile(number, row, column ir.Value, rows, columns int, ahead func(number, k ir.Value)) {
	vectors, lanes := mm.vectors(columns), mm.Lanes()
	kept := func(i int) ir.Value { return mm.Plus(mm.Times(number, mm.tileSize()), i*lanes) }
	sums := mm.If(mm.Int(0), mm.depths.First,
		func() []ir.Value {
			sums := make([]ir.Value, rows*vectors)
			for i := range sums {
				sums[i] = mm.Load(mm.partial, kept(i), lanes)
			}
			return sums
		},
		func() []ir.Value { return slices.Repeat([]ir.Value{mm.Number(ir.Type(mm.dtype), 0)}, rows*vectors) })

	product := tile.Product{
		Rows: rows, Vectors: vectors, Unroll: mm.tiles[mm.k],
		Left: func(r int, k ir.Value) ir.Value {
			return mm.valueAt(mm.loop.Dot.Left, mm.Plus(row, r), column, k, lanes)
		},
		Right: func(v int, k ir.Value) ir.Value { return mm.right(column, v*lanes, k, columns-v*lanes) },
	}
	if mm.Period == 0 {
		sums = product.Accumulate(mm.Builder, mm.depths, sums)
	} else {
		sums = mm.depths.Carry(mm.Builder, mm.Period, sums, func(k ir.Value, depths int, sums []ir.Value) []ir.Value {
			ahead(number, k)
			return product.Accumulate(mm.Builder, tile.Range{First: k, End: mm.Plus(k, depths)}, sums)
		})
	}

	mm.Branch(mm.depths.End, mm.Int(mm.depths.Extent),
		func() {
			for i, sum := range sums {
				mm.Store(mm.partial, kept(i), sum, lanes)
			}
		},
		func() { mm.epilogue(row, column, rows, columns, sums) })
}

func (mm *matmul) epilogue(row, column ir.Value, rows, columns int, sums []ir.Value) {
	finish := func(row ir.Value, rows int, sum func(i int) ir.Value) {
		mm.stepAt(row, column, mm.Int(0), rows, columns, 1).each(mm.group.Schedule.Tiles[0].Strands, func(i int, p *point) {
			clear(p.loads) // the accumulators leave no registers to keep them in
			p.product = sum(i)
			for _, s := range mm.loop.Stores {
				p.store(s.To, p.stored(s.Term), p.count)
			}
		})
	}
	if mm.loop.Light() {
		finish(row, rows, func(i int) ir.Value { return sums[i] })
		return
	}
	lanes := mm.Lanes()
	for i, sum := range sums {
		mm.Store(mm.spilled, mm.Int(i*lanes), sum, lanes)
	}
	mm.Loop(mm.Int(0), mm.Int(rows), 1, func(r ir.Value) {
		finish(mm.Add(row, r), 1, func(i int) ir.Value {
			return mm.Load(mm.spilled, mm.Plus(mm.Times(r, mm.vectors(columns)*lanes), i*lanes), lanes)
		})
	})
}
