package lower

import (
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/tile"
	"github.com/kiln/kiln/layouts"
)

// matmul is the template for one block of a matrix product's results:
//
//	for each block of depths
//		copy the right operand's block into panels, if the schedule says so
//		for each tile of rows and columns
//			start from zero, or from the sums so far
//			accumulate, and meanwhile prefetch the next block and what the epilogue reaches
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
	strands int
	streams []plan.Access // of the epilogue, which each tile prefetches

	chunk    []tile.Range // the current block of results, which may be a part of the kernel's chunk
	deep     tile.Range   // all the depths that count
	depths   tile.Range   // of the current block
	panels   ir.Buffer    // its copy
	copied   bool         // the current tile finds its weights there
	partial  ir.Buffer    // the sums so far, tile after tile
	spilled  ir.Buffer    // a tile on its way to a rolled epilogue
	*tiled                // if the sums are made in tile registers
	*skipper              // if it skips zeros
}

func newMatmul(k *kernel, l *plan.Loop, t plan.Tiles, task ir.Value) *matmul {
	mm := &matmul{kernel: k, Matmul: t.Matmul, loop: l, uses: countUses(l), task: task,
		dtype: l.Dot.Sum(), tiles: t.Sizes, strands: t.Strands, streams: t.Ahead, chunk: make([]tile.Range, l.Kept)}
	mm.m, mm.n, mm.k = l.Axes()
	if l.Dot.Groups != nil {
		mm.dtype = layouts.Float32
	} else if mm.Repack {
		mm.panels = k.Scratch(l.Dot.Right.DType, mm.block().Size())
	}
	if mm.Depth < l.Space[mm.k] || l.SumsBands() {
		mm.partial = k.Scratch(mm.dtype, mm.tilesAlong(mm.m)*mm.tilesAlong(mm.n)*mm.tileSize())
	}
	if mm.TileStep > 0 {
		mm.tiled = mm.newTiled()
	}
	if !l.Light() || mm.tiled != nil {
		mm.spilled = k.Scratch(mm.dtype, mm.tileSize())
	}
	return mm
}

func (mm *matmul) tileSize() int { return mm.tiles[mm.m] * mm.tiles[mm.n] }

// tilesAlong returns how many tiles a whole block has along an axis.
func (mm *matmul) tilesAlong(axis int) int { return ints.CeilDiv(mm.Block[axis], mm.tiles[axis]) }

// stepAt returns a step over the task's matrix of the batch, at one depth.
func (mm *matmul) stepAt(row, column ir.Value, depth []ir.Value, rows, columns int) *step {
	s := &step{kernel: mm.kernel, uses: mm.uses, lane: mm.n, across: -1, sizes: slices.Repeat([]int{1}, len(mm.loop.Space))}
	s.sizes[mm.m], s.sizes[mm.n] = rows, columns
	for _, batch := range mm.chunk[:mm.m] {
		s.origin = append(s.origin, batch.First)
	}
	s.origin = append(append(s.origin, row, column), depth...)
	for len(s.origin) < len(s.sizes) {
		s.origin = append(s.origin, mm.Int(0))
	}
	return s
}

// accumulate adds a range of the next depth axis to a tile's sums, given the position on those before it.
func (mm *matmul) accumulate(row, column ir.Value, rows, columns int, outer []ir.Value, depths tile.Range, sums []ir.Value) []ir.Value {
	at := func(k ir.Value) []ir.Value { return append(slices.Clip(outer), k) }
	axis := mm.k + len(outer)
	if axis < len(mm.loop.Space)-1 {
		return depths.Carry(mm.Builder, 1, sums, func(k ir.Value, _ int, sums []ir.Value) []ir.Value {
			return mm.accumulate(row, column, rows, columns, at(k), tile.Whole(mm.Builder, mm.loop.Space[axis+1]), sums)
		})
	}
	return tile.Product{
		Rows: rows, Vectors: mm.vectors(columns), Unroll: mm.tiles[axis], Words: mm.loop.Dot.Words,
		Left: func(r int, k ir.Value) ir.Value {
			p := mm.stepAt(mm.Plus(row, r), column, at(k), 1, mm.Lanes()).points()[0]
			if r == 0 && mm.AheadLeft > 0 {
				from, index := p.element(mm.loop.Dot.Left.From)
				mm.Prefetch(from.buffer, mm.Plus(index, mm.AheadLeft))
			}
			return p.value(mm.loop.Dot.Left)
		},
		Right: mm.right(column, columns, at),
	}.Accumulate(mm.Builder, depths, sums)
}

func (mm *matmul) emit() {
	if mm.loop.Dot.Groups != nil {
		mm.inGroups()
		return
	}
	mm.findWindow()
	mm.deep = mm.part(mm.loop, mm.k)
	mm.pieces(mm.deep, mm.Depth, mm.pass)
}

// pass takes a block of depths through all of the tiles.
func (mm *matmul) pass(depths tile.Range) {
	mm.depths = depths
	if mm.Repack && !mm.copiesOnTheWay() {
		mm.repack()
	}
	ahead := mm.prefetcher()
	if mm.skipper != nil {
		mm.skippingPass(ahead)
		return
	}
	if mm.tiled != nil {
		mm.unit.Shape(mm.tiles[mm.m])
	}
	// number counts the block's tiles.
	number := []ir.Value{mm.Int(0)}
	mm.chunk[mm.m].Carry(mm.Builder, mm.tiles[mm.m], number, func(row ir.Value, rows int, number []ir.Value) []ir.Value {
		mm.prefetchRows(mm.Plus(row, rows), rows)
		emitTile := mm.tile
		if mm.tiled != nil {
			emitTile = mm.tilesOfStrip(row, rows)
		}
		return mm.chunk[mm.n].Carry(mm.Builder, mm.tiles[mm.n], number, func(column ir.Value, columns int, number []ir.Value) []ir.Value {
			emitTile(number[0], row, column, rows, columns, ahead)
			return []ir.Value{mm.Plus(number[0], 1)}
		})
	})
}

// findWindow reads which window the block's weights lie in, if they are picked at run time.
func (mm *matmul) findWindow() {
	for _, t := range mm.loop.Dot.Right.All() {
		if number := t.From.Window; number != nil {
			mm.window = mm.nearest(number, mm.stepAt(mm.Int(0), mm.Int(0), nil, 1, 1).points()[0].number(number, 0), t.From.Windows-1)
			return
		}
	}
}

func (mm *matmul) tile(number, row, column ir.Value, rows, columns int, ahead func(number, k ir.Value)) {
	vectors, lanes := mm.vectors(columns), mm.Lanes()
	kept := func(i int) ir.Value { return mm.Plus(mm.Times(number, mm.tileSize()), i*lanes) }
	sums := mm.If(mm.deep.First, mm.depths.First,
		func() []ir.Value {
			sums := make([]ir.Value, rows*vectors)
			for i := range sums {
				sums[i] = mm.Load(mm.partial, kept(i), lanes)
			}
			return sums
		},
		func() []ir.Value { return slices.Repeat([]ir.Value{mm.Number(ir.Type(mm.dtype), 0)}, rows*vectors) })

	if mm.skipper != nil {
		ahead(number, mm.depths.First)
		sums = mm.accumulateNonZeros(row, column, sums)
	} else {
		sums = mm.eitherSource(row, rows, func() []ir.Value { return mm.accumulateBlock(number, row, column, rows, columns, ahead, sums) })
	}
	mm.Branch(mm.depths.End, mm.deep.End,
		func() {
			for i, sum := range sums {
				mm.Store(mm.partial, kept(i), sum, lanes)
			}
		},
		func() { mm.epilogue(row, column, rows, columns, sums) })
}

// accumulateBlock adds the current depths to a tile's sums, and prefetches on the way.
func (mm *matmul) accumulateBlock(number, row, column ir.Value, rows, columns int, ahead func(number, k ir.Value), sums []ir.Value) []ir.Value {
	period := mm.period()
	switch {
	case mm.loop.SumsBands():
		return mm.sumBand(row, column, rows, columns, sums)
	case period == 0:
		return mm.accumulate(row, column, rows, columns, nil, mm.depths, sums)
	}
	return mm.depths.Carry(mm.Builder, period, sums, func(k ir.Value, depths int, sums []ir.Value) []ir.Value {
		ahead(number, k)
		mm.prefetchStreams(row, column, rows, columns, k)
		return mm.accumulate(row, column, rows, columns, nil, tile.Range{First: k, End: mm.Plus(k, depths)}, sums)
	})
}

func (mm *matmul) epilogue(row, column ir.Value, rows, columns int, sums []ir.Value) {
	if mm.loop.Light() {
		mm.finish(row, column, rows, columns, func(i int) ir.Value { return sums[i] })
		return
	}
	for i, sum := range sums {
		mm.Store(mm.spilled, mm.Int(i*mm.Lanes()), sum, mm.Lanes())
	}
	mm.rolledEpilogue(row, column, rows, columns, tile.Matrix{Buffer: mm.spilled, Stride: mm.vectors(columns) * mm.Lanes()})
}

func (mm *matmul) rolledEpilogue(row, column ir.Value, rows, columns int, sums tile.Matrix) {
	vectors := mm.vectors(columns)
	together := max(mm.strands/max(vectors, 2), 1) // rows, if one has too few vectors for the strands
	tile.Whole(mm.Builder, rows).Walk(mm.Builder, together, func(r ir.Value, rows int) {
		mm.finish(mm.Add(row, r), column, rows, columns, func(i int) ir.Value {
			return mm.Load(sums.Buffer, sums.At(mm.Builder, mm.Plus(r, i/vectors), mm.Int(i%vectors*mm.Lanes())), mm.Lanes())
		})
	})
}

// finish makes the loop's stores for some rows of a tile, given its vectors of sums.
func (mm *matmul) finish(row, column ir.Value, rows, columns int, sum func(i int) ir.Value) {
	light := mm.loop.Light()
	mm.stepAt(row, column, nil, rows, columns).each(mm.strands, func(i int, p *point) {
		if light { // the accumulators leave no registers to keep loads in
			clear(p.loads)
		}
		p.product = sum(i)
		for _, s := range mm.loop.Stores {
			p.store(s.To, p.stored(s.Term), p.count)
		}
	})
}
