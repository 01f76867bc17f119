package lower

import (
	"slices"

	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/tile"
	"github.com/kiln/kiln/layouts"
)

// This file is how a matrix product's sums are made in tile registers. Those see
// all the depth axes as one.

// tiled is what the template has for that.
type tiled struct {
	unit  *tile.Unit
	strip ir.Buffer // the copy of the left operand's current rows
}

func (mm *matmul) newTiled() *tiled {
	t := &tiled{unit: tile.NewUnit(mm.Builder, mm.loop.Dot.Words, layouts.Product(mm.loop.Space[mm.k:]), mm.TileStep)}
	if mm.CopyLeft {
		t.strip = mm.Scratch(layouts.Uint32, mm.tiles[mm.m]*tile.Unaliased(mm.block().Rows))
	}
	return t
}

// tilesOfStrip prepares for some rows, and returns what takes the place of tile for them.
func (mm *matmul) tilesOfStrip(row ir.Value, rows int) func(number, row, column ir.Value, rows, columns int, ahead func(number, k ir.Value)) {
	if rows != mm.tiles[mm.m] { // these are the block's last
		mm.unit.Shape(rows)
	}
	left := mm.leftStrip(row, rows)
	return func(number, row, column ir.Value, rows, columns int, ahead func(number, k ir.Value)) {
		mm.unitTile(left, number, row, column, rows, columns, ahead)
	}
}

// leftStrip returns some rows of the left operand.
func (mm *matmul) leftStrip(row ir.Value, rows int) tile.Matrix {
	if !mm.CopyLeft {
		from, index := mm.stepAt(row, mm.Int(0), nil, 1, 1).points()[0].element(mm.loop.Dot.Left.From)
		return tile.Matrix{Buffer: from.buffer, Origin: index, Stride: from.strides[mm.m]}
	}
	strip := tile.Matrix{Buffer: mm.strip, Origin: mm.Times(mm.depths.First, -mm.loop.InnerDepth()), Stride: tile.Unaliased(mm.block().Rows)}
	mm.Loop(mm.Int(0), mm.Int(rows), 1, func(r ir.Value) {
		mm.copyLeft(mm.Add(row, r), strip.From(mm.Builder, r, mm.Int(0)), nil, mm.depths)
	})
	return strip
}

// copyLeft copies a row over a range of the next depth axis, given the position on those before it.
func (mm *matmul) copyLeft(row ir.Value, to tile.Matrix, outer []ir.Value, depths tile.Range) {
	axis := mm.k + len(outer)
	if axis < len(mm.loop.Space)-1 {
		depths.Walk(mm.Builder, 1, func(k ir.Value, _ int) {
			mm.copyLeft(row, to, append(slices.Clip(outer), k), tile.Whole(mm.Builder, mm.loop.Space[axis+1]))
		})
		return
	}
	depths.Walk(mm.Builder, mm.Lanes(), func(k ir.Value, count int) {
		s := mm.stepAt(row, mm.Int(0), append(slices.Clip(outer), k), 1, 1)
		s.lane, s.sizes[axis] = axis, count
		index := mm.Affine(to.Origin, s.origin[mm.k:], layouts.RowMajor(mm.loop.Space[mm.k:]).Strides)
		mm.Store(to.Buffer, index, s.points()[0].value(mm.loop.Dot.Left), count)
	})
}

// unitTile is tile for tile registers. The sums are in memory after every block.
func (mm *matmul) unitTile(left tile.Matrix, number, row, column ir.Value, rows, columns int, ahead func(number, k ir.Value)) {
	right := tile.Matrix{Buffer: mm.panels, Stride: mm.Panel}
	if mm.Repack {
		right.Origin = mm.inBlock([]ir.Value{mm.Int(0)}, column)
	} else {
		from, index := mm.stepAt(mm.Int(0), column, nil, 1, 1).points()[0].element(mm.loop.Dot.Right.From)
		right.Buffer, right.Origin = from.buffer, index
	}
	sums := tile.Matrix{Buffer: mm.spilled, Origin: mm.Int(0), Stride: mm.vectors(columns) * mm.Lanes()}
	if mm.Depth < mm.depths.Extent {
		sums.Buffer, sums.Origin = mm.partial, mm.Times(number, mm.tileSize())
	}
	inner := mm.loop.InnerDepth()
	depths := tile.Range{First: mm.Times(mm.depths.First, inner), End: mm.Times(mm.depths.End, inner), Extent: mm.depths.Extent * inner}
	mm.unit.Multiply(rows, mm.vectors(columns), sums, mm.Sub(mm.depths.First, mm.deep.First), func(p tile.Pass) {
		p.Accumulate(left, right, depths, func(k ir.Value) {
			if p.First == 0 {
				ahead(number, k)
			}
		})
	})
	mm.Branch(mm.depths.End, mm.deep.End, func() {}, func() { mm.rolledEpilogue(row, column, rows, columns, sums) })
}
