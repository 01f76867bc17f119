package lower

import (
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/tile"
)

// This file is how a matrix product skips the zeros of its left operand. A tile is one wide
// row, which visits only the depths that a mask names. The sums keep their order, and so their bits.

// skipper is what the template has for that.
type skipper struct {
	*plan.Skipping
	turned ir.Buffer // the left operand's current depths, transposed, if it lies along its rows
	mask   ir.Value  // of the current row
}

// product emits a matrix product. If it can skip zeros, a sample decides whether the task does.
func (k *kernel) product(l *plan.Loop, t plan.Tiles, task ir.Value) {
	dense := func() { newMatmul(k, l, t, task).blocks(0) }
	s := t.Matmul.Skipping
	if s == nil {
		dense()
		return
	}
	mm := newMatmul(k, l, s.Tiles, task)
	if mm.skipper = (&skipper{Skipping: s}); s.Turn > 0 {
		mm.turned = k.Scratch(mm.dtype, mm.Block[mm.m]*mm.Depth)
	}
	k.Branch(k.Int(0), mm.excess(), dense, func() { mm.blocks(0) })
}

// excess returns by how many a sample of the left operand has more elements that are not zero than skipping allows.
func (mm *matmul) excess() ir.Value {
	const runs, longest = 4, 256
	for a := range mm.chunk {
		mm.chunk[a] = mm.part(mm.loop, a)
	}
	along, across, starts := mm.k, mm.m, mm.chunk[mm.m]
	if mm.Turn > 0 {
		along, across, starts = mm.m, mm.k, mm.part(mm.loop, mm.k)
	}
	length := min(mm.loop.Space[along], longest)
	return mm.For(starts.First, mm.PickLess(mm.Plus(starts.First, runs), starts.End), 1, []ir.Value{mm.Int(0)}, func(run ir.Value, total []ir.Value) []ir.Value {
		total[0] = mm.Plus(total[0], -length*mm.Densest/100)
		return tile.Whole(mm.Builder, length).Carry(mm.Builder, mm.Lanes(), total, func(at ir.Value, count int, total []ir.Value) []ir.Value {
			s := mm.stepAt(mm.Int(0), mm.Int(0), nil, 1, 1)
			s.lane, s.sizes[along], s.origin[along], s.origin[across] = along, count, at, run
			x := s.points()[0].value(mm.loop.Dot.Left)
			return []ir.Value{mm.Add(total[0], mm.Ones(mm.differing(x, mm.Number(mm.Type(x), 0), count)))}
		})
	})[0]
}

// differing returns the bits of those of the first lanes in which two vectors differ.
func (mm *matmul) differing(x, y ir.Value, count int) ir.Value {
	differ := mm.NotEqual(x, y)
	if count < mm.Lanes() {
		differ = mm.And(differ, tile.First(mm.Builder, count))
	}
	return mm.LaneBits(differ)
}

// skippingPass takes the current depths through all rows of a block that is one tile wide. Each
// row finds the next one's mask, so that the CPU knows early when each loop ends.
func (mm *matmul) skippingPass(ahead func(number, k ir.Value)) {
	if mm.Turn > 0 {
		mm.turnLeft()
	}
	rows := mm.chunk[mm.m]
	mm.chunk[mm.n].Walk(mm.Builder, mm.tiles[mm.n], func(column ir.Value, columns int) {
		zero := mm.zeroTimesWeights(column, columns)
		mm.For(rows.First, rows.End, 1, []ir.Value{mm.maskOf(rows.First, zero)}, func(row ir.Value, mask []ir.Value) []ir.Value {
			next := mm.maskOf(mm.PickLess(mm.Plus(row, 1), mm.Plus(rows.End, -1)), zero)
			mm.prefetchLeft(row)
			mm.prefetchEpilogue(row, column, columns)
			mm.mask = mask[0]
			mm.tile(mm.Sub(row, rows.First), row, column, 1, columns, ahead)
			return []ir.Value{next}
		})
	})
}

// zeroTimesWeights returns NaN in every lane if any of the block's weights is not finite, and else zero. No
// element equals NaN, so none is skipped then. This also brings the block into L1, or copies it there.
func (mm *matmul) zeroTimesWeights(column ir.Value, columns int) ir.Value {
	zero := mm.Number(ir.Type(mm.dtype), 0)
	mm.copied = mm.Repack && !mm.copiesOnTheWay()
	sums := tile.Product{Rows: 1, Vectors: mm.vectors(columns), Unroll: 1,
		Left:  func(int, ir.Value) ir.Value { return zero },
		Right: mm.right(column, columns, func(k ir.Value) []ir.Value { return []ir.Value{k} }),
	}.Accumulate(mm.Builder, mm.depths, slices.Repeat([]ir.Value{zero}, mm.vectors(columns)))
	for len(sums) > 1 {
		sums = append(sums[2:], mm.Add(sums[0], sums[1]))
	}
	return tile.Fold(mm.Builder, sums[0], mm.Lanes(), mm.Add)
}

// maskOf returns a bit for each of a row's current depths, which is set unless the left operand equals zero there.
func (mm *matmul) maskOf(row, zero ir.Value) ir.Value {
	upTo := func(depths int) func() []ir.Value {
		return func() []ir.Value {
			mask := mm.Int(0)
			for d := (depths - 1) / mm.Lanes() * mm.Lanes(); d >= 0; d -= mm.Lanes() {
				count := min(mm.Lanes(), depths-d)
				mask = mm.Add(mm.Times(mask, 1<<mm.Lanes()), mm.differing(mm.leftAt(row, mm.Int(d), 1, count), zero, count))
			}
			return []ir.Value{mask}
		}
	}
	rest := mm.loop.Space[mm.k] % mm.Depth
	if rest == 0 {
		return upTo(mm.Depth)()[0]
	}
	return mm.If(mm.Sub(mm.depths.End, mm.depths.First), mm.Int(mm.Depth), upTo(rest), upTo(mm.Depth))[0]
}

// leftAt is tile.Load of a row of the left operand, from a depth that counts from the block's first.
func (mm *matmul) leftAt(row, depth ir.Value, stride, count int) ir.Value {
	if mm.Turn > 0 {
		return tile.Load(mm.Builder, mm.turned, mm.Add(mm.Times(mm.Sub(row, mm.chunk[mm.m].First), mm.Depth), depth), stride, count)
	}
	from, start := mm.stepAt(row, mm.Int(0), []ir.Value{mm.depths.First}, 1, 1).points()[0].element(mm.loop.Dot.Left.From)
	return mm.loaded(mm.loop.Dot.Left, tile.Load(mm.Builder, from.buffer, mm.Add(start, depth), stride, count))
}

// accumulateNonZeros adds to a row's sums the depths that its mask names.
func (mm *matmul) accumulateNonZeros(row, column ir.Value, sums []ir.Value) []ir.Value {
	weights, origin, panels := mm.panels, mm.inBlock([]ir.Value{mm.depths.First}, column), mm.block()
	if !mm.Repack {
		from, index := mm.stepAt(mm.Int(0), column, []ir.Value{mm.depths.First}, 1, 1).points()[0].element(mm.Main.From)
		weights, origin, panels = from.buffer, index, mm.Main.From.Value.Packing.Panels
	}
	return mm.For(mm.Int(0), mm.Ones(mm.mask), 1, append(sums, mm.mask), func(_ ir.Value, carried []ir.Value) []ir.Value {
		mask := carried[len(sums)]
		depth := mm.LowestBit(mask)
		x, at := mm.leftAt(row, depth, 0, 1), mm.Add(origin, mm.Times(depth, mm.Panel))
		for v := range sums {
			carried[v] = mm.AddProduct(x, mm.Load(weights, mm.Plus(at, panels.At(0, v*mm.Lanes())), mm.Lanes()), carried[v])
		}
		carried[len(sums)] = mm.And(mask, mm.Plus(mask, -1))
		return carried
	})[:len(sums)]
}

// turnLeft transposes the block's part of the left operand.
func (mm *matmul) turnLeft() {
	mm.depths.Walk(mm.Builder, mm.Lanes(), func(k ir.Value, depths int) {
		mm.chunk[mm.m].Walk(mm.Builder, mm.Turn, func(first ir.Value, rows int) {
			s := mm.stepAt(first, mm.Int(0), []ir.Value{k}, rows, 1)
			s.lane, s.across, s.sizes[mm.k] = mm.k, mm.m, depths
			corner := mm.Add(mm.Times(mm.Sub(first, mm.chunk[mm.m].First), mm.Depth), mm.Sub(k, mm.depths.First))
			for row, p := range s.points() {
				mm.Store(mm.turned, mm.Plus(corner, row*mm.Depth), p.value(mm.loop.Dot.Left), depths)
			}
		})
	})
}

// prefetchLeft asks for the current depths of a row that comes soon, or after the last for the next depths.
func (mm *matmul) prefetchLeft(row ir.Value) {
	if mm.AheadLeft == 0 {
		return
	}
	rows, left := mm.chunk[mm.m], mm.loop.Dot.Left.From
	row = mm.Plus(row, mm.AheadLeft)
	at := mm.If(row, rows.End,
		func() []ir.Value { return []ir.Value{row, mm.depths.First} },
		func() []ir.Value { return []ir.Value{mm.Sub(row, mm.Sub(rows.End, rows.First)), mm.depths.End} })
	from, index := mm.stepAt(at[0], mm.Int(0), at[1:], 1, 1).points()[0].element(left)
	line := memory.Alignment / left.Value.DType.Size()
	for i := range ints.CeilDiv(mm.Depth, line) {
		mm.Prefetch(from.buffer, mm.Plus(index, i*line))
	}
}

// prefetchEpilogue asks, in the last pass, for what the epilogue of a row that comes soon reaches.
func (mm *matmul) prefetchEpilogue(row, column ir.Value, columns int) {
	const rowsAhead = 3
	if len(mm.streams) == 0 {
		return
	}
	mm.Branch(mm.depths.End, mm.deep.End, func() {}, func() {
		for _, p := range mm.stepAt(mm.Plus(row, rowsAhead), column, nil, 1, columns).points() {
			p.prefetch(mm.streams)
		}
	})
}
