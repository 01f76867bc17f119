package gemm

import (
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/tile"
	"github.com/kiln/kiln/internal/microkernels/vmath"
)

// tasks returns the part of an axis that a call covers, if a task is a step along it.
func tasks(b *ir.Builder, step, extent int) tile.Range {
	first, end := b.Tasks()
	return tile.Range{First: b.Times(first, step), End: b.PickLess(b.Times(end, step), b.Int(extent)), Extent: extent}
}

// packer returns the kernel that packs a B, a panel to a task.
func (s *schedule) packer() *ir.Func {
	b, p := ir.NewBuilder(s.lanes), s.Packing
	from, to := b.Argument(s.B, s.SpanOfB()), b.Argument(p.element(), p.Panels.Size())
	tasks(b, p.Panels.Width, s.N).Walk(b, p.Panels.Width, func(panel ir.Value, width int) {
		tile.Whole(b, s.K).Walk(b, s.lanes, func(k ir.Value, depths int) {
			row, _ := b.DivMod(k, p.Depths)
			origin := b.Affine(0, []ir.Value{panel, row}, []int{p.Panels.Rows, p.Panels.Width})
			for column := 0; column < width; column += s.lanes {
				rows := s.loadB(b, from, k, b.Plus(panel, column), depths, min(width-column, s.lanes))
				for d := 0; d < depths; d += p.Depths {
					x := rows[d]
					if p.Depths > 1 {
						x = tile.Word(b, p.Part, rows[d:min(d+p.Depths, depths)])
					}
					b.Store(to, b.Plus(origin, p.Panels.At(d/p.Depths, column)), x, s.lanes)
				}
			}
		})
		for column := 0; p.Flips && column < width; column += s.lanes {
			s.addUpFlips(b, tile.Matrix{Buffer: to, Origin: b.Plus(b.Times(panel, p.Panels.Rows), column), Stride: p.Panels.Width})
		}
	})
	return b.Finish()
}

// addUpFlips fills the last row of a packed vector of columns.
func (s *schedule) addUpFlips(b *ir.Builder, packed tile.Matrix) {
	sum := tile.Product{
		Rows: 1, Vectors: 1, Unroll: 1, Words: s.words,
		Left:  func(int, ir.Value) ir.Value { return b.Bits(ir.U32, 0x80808080) },
		Right: func(_ int, k ir.Value) ir.Value { return b.Load(packed.Buffer, packed.At(b, k, b.Int(0)), s.lanes) },
	}.Accumulate(b, tile.Whole(b, s.depth), []ir.Value{b.Number(ir.I32, 0)})[0]
	b.Store(packed.Buffer, packed.At(b, b.Int(s.depth), b.Int(0)), b.Bitcast(ir.U32, sum), s.lanes)
}

// loadB returns a vector for each of some depths, padded with zeros.
func (s *schedule) loadB(b *ir.Builder, from ir.Buffer, k, column ir.Value, depths, columns int) []ir.Value {
	line, start, lines, length := k, column, depths, columns
	if s.TransposedB {
		line, start, lines, length = column, k, columns, depths
	}
	rows := make([]ir.Value, s.lanes)
	for i := range rows {
		if rows[i] = b.Element(s.Packing.Part, 0); i < lines {
			x := b.Load(from, b.Affine(start, []ir.Value{b.Plus(line, i)}, []int{s.LDB}), length)
			rows[i] = vmath.Cast(b, s.Packing.Part, s.B, x)
		}
	}
	if s.TransposedB {
		tile.Transpose(b, rows)
	}
	return rows
}
