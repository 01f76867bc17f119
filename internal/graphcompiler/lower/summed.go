package lower

import (
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/tile"
)

// This file is the template for a product that sums over its group's bands. Each is a block of depths.

// summed emits one band's pass over all of the results.
func (mm *matmul) summed() {
	outer := mm.group.Outer
	copy(mm.chunk, mm.kernel.chunk)
	for a := outer; a < mm.k; a++ {
		mm.chunk[a] = tile.Whole(mm.Builder, mm.loop.Space[a])
	}
	// The sum of the positions tells the first band and the last from the others.
	mm.deep = tile.Whole(mm.Builder, 0)
	progress := mm.deep
	for _, band := range mm.chunk[outer-mm.group.Summed() : outer] {
		progress.First, progress.End = mm.Add(progress.First, band.First), mm.Add(progress.End, band.End)
		mm.deep.End = mm.Plus(mm.deep.End, band.Extent)
	}
	mm.pass(progress)
}

// sumBand adds the band's rows to a tile's sums, unless masks hide the tile from all of them.
func (mm *matmul) sumBand(row, column ir.Value, rows, columns int, sums []ir.Value) []ir.Value {
	last := mm.group.Outer - 1
	band := mm.chunk[last]
	if skip := mm.loop.Skip; skip.Unit > 0 {
		at := map[int]ir.Value{mm.m: row, mm.n: column}[skip.Axis]
		inside := mm.PickLess(mm.Plus(mm.Sub(at, mm.visible.First), 1), mm.Sub(mm.visible.End, at))
		band.End = mm.If(mm.Int(0), inside, func() []ir.Value { return []ir.Value{band.End} }, func() []ir.Value { return []ir.Value{band.First} })[0]
	}
	points := func(row, k ir.Value, columns int) []*point {
		s := mm.stepAt(row, column, nil, 1, columns)
		s.origin[last] = k
		return s.points()
	}
	return tile.Product{
		Rows: rows, Vectors: mm.vectors(columns), Unroll: 1,
		Left:  func(r int, k ir.Value) ir.Value { return points(mm.Plus(row, r), k, 1)[0].value(mm.loop.Dot.Left) },
		Right: func(v int, k ir.Value) ir.Value { return points(row, k, columns)[v].value(mm.loop.Dot.Right) },
	}.Accumulate(mm.Builder, band, sums)
}
