package lower

import (
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/tile"
	"github.com/kiln/kiln/layouts"
)

// This file is how a matrix product reaches its right operand: packed in
// advance, repacked a block at a time, or where it lies.

// block returns the layout of a repacked block.
func (mm *matmul) block() tile.Panels {
	return tile.Panels{Rows: mm.Depth * mm.loop.InnerDepth(), Columns: mm.Block[mm.n], Width: mm.Panel}
}

// inBlock returns the index, in the block's copy, of a depth and a column that starts a panel.
func (mm *matmul) inBlock(depth []ir.Value, column ir.Value) ir.Value {
	rows := mm.block().Rows
	strides := layouts.RowMajor(append(slices.Clone(mm.loop.Space[mm.k:]), mm.Panel)).Strides[:len(depth)]
	return mm.Affine(0, append([]ir.Value{mm.chunk[mm.n].First, mm.depths.First, column}, depth...), append([]int{-rows, -strides[0], rows}, strides...))
}

// right returns the source of the vectors of a tile with so many columns, which are taken in order at each depth.
func (mm *matmul) right(column ir.Value, columns int, depth func(k ir.Value) []ir.Value) func(vector int, k ir.Value) ir.Value {
	var points []*point
	return func(vector int, k ir.Value) ir.Value {
		place := func() ir.Value { return mm.Plus(mm.inBlock(depth(k), column), mm.block().At(0, vector*mm.Lanes())) }
		return mm.viaPanels(place, func() ir.Value {
			if vector == 0 || !mm.Zips { // shared loads would keep their registers
				points = mm.stepAt(mm.Int(0), column, depth(k), 1, columns).points()
			}
			return mm.fetch(points[vector])
		})
	}
}

// copiesOnTheWay reports whether the first row of tiles fills the panels, as its multiply-adds hide that work.
func (mm *matmul) copiesOnTheWay() bool {
	dot := mm.loop.Dot
	return mm.Repack && (dot.Groups != nil || mm.tiled == nil && mm.across() < 0 && (mm.Zips || dot.Right.Kind == plan.Read))
}

// eitherSource emits a tile's sums for weights that are in the panels by then, or are not, or both.
func (mm *matmul) eitherSource(row ir.Value, rows int, emit func() []ir.Value) []ir.Value {
	from := func(copied bool) func() []ir.Value {
		return func() []ir.Value { mm.copied = copied; return emit() }
	}
	block := mm.Block[mm.m]
	if mayBeFirst := slices.Contains([]int{mm.tiles[mm.m], block, mm.loop.Space[mm.m] % block}, rows); mayBeFirst && mm.copiesOnTheWay() {
		return mm.If(mm.chunk[mm.m].First, row, from(true), from(false))
	}
	return from(mm.Repack)()
}

// viaPanels returns a vector of the weights, which it takes from its place in the panels or leaves there, if there are any.
func (mm *matmul) viaPanels(place, fetch func() ir.Value) ir.Value {
	if mm.copied {
		return mm.Load(mm.panels, place(), mm.Lanes())
	}
	x := fetch()
	if mm.Repack {
		mm.Store(mm.panels, place(), x, mm.Lanes())
	}
	return x
}

// fetch returns the right operand at a point, from where it lies.
func (mm *matmul) fetch(p *point) ir.Value {
	if mm.Ahead > 0 && p.offsets[mm.n]*mm.Main.From.Value.DType.Size()%memory.Alignment == 0 {
		from, index := p.element(mm.Main.From)
		mm.prefetch(mm.asker(mm.Main.From.Value), from.buffer, mm.Plus(index, mm.Ahead))
	}
	right := mm.loop.Dot.Right
	if span := len(right.Args) * mm.Lanes(); mm.Zips && p.offsets[mm.n] < p.sizes[mm.n]/span*span {
		return p.zipped(right.Args, p.offsets[mm.n]%span)
	}
	return p.value(right)
}

// zipped is word for a point so many columns into some whole vectors of the parts, which its neighbours share.
func (p *point) zipped(parts []*plan.Term, column int) ir.Value {
	rows := make([]ir.Value, len(parts))
	for i, part := range parts {
		from, index := p.element(part.From)
		key := load{buffer: from.buffer, index: p.Plus(index, -column), count: len(parts) * p.Lanes()}
		if p.loads[key] == nil {
			p.loads[key] = []ir.Value{p.LoadWords(key.buffer, key.index, p.Lanes())}
		}
		rows[i] = p.loads[key][0]
	}
	return tile.ZipRows(p.Builder, rows)[column/p.Lanes()]
}

// asker returns how to prefetch a little way ahead in some weights. Packed ones are read in order, so L1 keeps them until then.
func (mm *matmul) asker(weights *plan.Value) func(ir.Buffer, ir.Value) {
	if weights.Packing != nil {
		return mm.PrefetchSoon
	}
	return mm.Prefetch
}

// prefetch asks for an element of the weights, and for the rest of its word.
func (mm *matmul) prefetch(ask func(ir.Buffer, ir.Value), buffer ir.Buffer, index ir.Value) {
	for _, t := range mm.loop.Dot.Right.All() {
		if main := mm.Main.From; t.From.Value == main.Value && slices.Equal(t.From.Strides, main.Strides) {
			ask(buffer, mm.Plus(index, t.From.Offset-main.Offset))
		}
	}
}

// repack copies the current block, reading it in the order in which it lies.
func (mm *matmul) repack() {
	columns, across := mm.chunk[mm.n], mm.across()
	switch {
	case across >= 0:
		columns.Walk(mm.Builder, mm.Panel, func(panel ir.Value, width int) {
			for offset := 0; offset < width; offset += mm.Lanes() {
				mm.copyDepths(mm.stepAt(mm.Int(0), panel, nil, 1, width), mm.k, mm.depths, across, offset)
			}
		})
	case mm.Main == nil || mm.Main.From.Value.Packing != nil:
		columns.Walk(mm.Builder, mm.Panel, func(panel ir.Value, width int) {
			mm.copyDepths(mm.stepAt(mm.Int(0), panel, nil, 1, width), mm.k, mm.depths, -1, -1)
		})
	default:
		// With fewer rows at a time, the writes to different panels would fight for
		// cache sets. With more the reads would, and a word is several rows.
		mm.depths.Walk(mm.Builder, ints.CeilDiv(mm.loop.DepthUnit(), mm.loop.Dot.Words.Depths()), func(first ir.Value, depths int) {
			columns.Walk(mm.Builder, mm.Panel, func(panel ir.Value, width int) {
				mm.copyDepths(mm.stepAt(mm.Int(0), panel, nil, 1, width), mm.k, tile.Range{First: first, End: mm.Plus(first, depths)}, -1, -1)
			})
		})
	}
}

// across returns the depth axis along which the weights lie, if they are to be transposed, or else -1.
func (mm *matmul) across() int {
	if mm.Main == nil || mm.Main.From.Value.Packing != nil || mm.Main.From.Strides[mm.n] == 1 {
		return -1
	}
	axis := mm.k + slices.Index(mm.Main.From.Strides[mm.k:], 1)
	if axis < mm.k || axis == mm.k && mm.loop.DepthUnit()%mm.Lanes() != 0 {
		return -1
	}
	return axis
}

// copyDepths copies a range of one depth axis of a step's panel, and all of the
// axes after it. It takes only the vector at an offset, unless that is -1.
func (mm *matmul) copyDepths(s *step, axis int, depths tile.Range, across, offset int) {
	const fewDepths = 4 // that share the transposed elements
	size := 1
	if s.across = across; axis == across {
		size = mm.Lanes()
	} else if across >= 0 && axis > across && layouts.Product(mm.loop.Space[across+1:]) <= fewDepths {
		size = fewDepths
	}
	depths.Walk(mm.Builder, size, func(k ir.Value, count int) {
		if s.origin[axis], s.sizes[axis] = k, count; axis < len(s.sizes)-1 {
			mm.copyDepths(s, axis+1, tile.Whole(mm.Builder, mm.loop.Space[axis+1]), across, offset)
			return
		}
		for _, p := range s.points() {
			if column := p.offsets[mm.n]; offset < 0 || column == offset {
				mm.Store(mm.panels, mm.Plus(mm.inBlock(p.at[mm.k:], s.origin[mm.n]), column), mm.fetch(p), mm.Lanes())
			}
		}
	})
}

// blockAt returns the weights' buffer, and the index in it of the task's first column at a depth.
func (mm *matmul) blockAt(k ir.Value) (ir.Buffer, ir.Value) {
	from, index := mm.stepAt(mm.Int(0), mm.chunk[mm.n].First, []ir.Value{k}, 1, 1).points()[0].element(mm.Main.From)
	return from.buffer, index
}

// prefetcher returns code that, run at every unrolled step of every tile, brings
// the next block into L2 at an even pace. After the last depths come the first
// of the following block of results.
func (mm *matmul) prefetcher() func(number, k ir.Value) {
	if mm.Period == 0 {
		return func(_, _ ir.Value) {}
	}
	var buffer ir.Buffer
	start := mm.If(mm.depths.End, mm.deep.End,
		func() []ir.Value {
			_, index := mm.blockAt(mm.depths.End)
			return []ir.Value{index}
		},
		func() []ir.Value {
			defer func(chunk []tile.Range) { mm.chunk = chunk }(mm.chunk)
			mm.chunk = mm.following()
			var index ir.Value
			buffer, index = mm.blockAt(mm.Int(0))
			return []ir.Value{index}
		})[0]

	// The block is runs of contiguous elements, which are fetched in segments.
	strides, block := mm.Main.From.Strides, mm.block()
	runs, length, apart := block.Rows, block.Columns, strides[mm.k]
	if p := mm.Main.From.Value.Packing; p != nil {
		runs, length, apart = block.Count(), block.Stride(), p.Panels.Stride()
	} else if strides[mm.n] != 1 {
		runs, length, apart = block.Columns, block.Rows, strides[mm.n]
	}
	line := memory.Alignment / mm.Main.From.Value.DType.Size()
	lines := ints.CeilDiv(length, line)
	periods := mm.tilesAlong(mm.m) * mm.tilesAlong(mm.n) * ints.CeilDiv(mm.Depth, mm.Period)
	// A segment is a part of one run, or several whole ones, so that there is a period for each.
	tall := ints.CeilDiv(runs, periods)
	wide := ints.CeilDiv(lines, max(periods/runs, 1))
	return func(number, k ir.Value) {
		period, _ := mm.DivMod(mm.Sub(k, mm.depths.First), mm.Period)
		run, segment := mm.DivMod(mm.Affine(period, []ir.Value{number}, []int{ints.CeilDiv(mm.Depth, mm.Period)}), ints.CeilDiv(lines, wide))
		run = mm.PickLess(run, mm.Int(ints.CeilDiv(runs, tall)-1))
		index := mm.Affine(start, []ir.Value{run, segment}, []int{tall * apart, wide * line})
		for i := range tall * wide {
			mm.prefetch(mm.Prefetch, buffer, mm.Plus(index, i/wide*apart+i%wide*line))
		}
	}
}
