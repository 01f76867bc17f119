package lower

import (
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/tile"
)

// sparseRow is how far a kernel has come along a row of sparse weights. A tile takes a row's vectors in order.
type sparseRow struct {
	start, mask ir.Value // of the next vector
}

// expand returns a vector of sparse weights, with real zeros between them.
func (p *point) expand(t *plan.Term) ir.Value {
	panels, form := t.From.Value.Packing.Panels, t.From.Value.Packing.Sparse
	units, starts, masks := p.buffer(t.From.Value), p.buffer(t.Args[0].From.Value), p.buffer(t.Args[1].From.Value)
	strides := make([]int, len(p.at))
	for a, stride := range t.From.Strides {
		strides[a] = stride / panels.Width
	}
	panel, _ := p.DivMod(p.origin[p.lane], panels.Width)
	row := p.Affine(p.Times(p.Plus(panel, p.offsets[p.lane]/panels.Width), panels.Rows), p.at, strides)

	at, vector := &p.sparseRow, p.offsets[p.lane]%panels.Width/p.Lanes()
	if vector == 0 {
		at.start = p.LoadIndex(starts, p.Plus(row, form.StartsAt()/4))
	}
	if bit := vector * form.VectorBits(); bit%64 == 0 {
		_, count := form.MaskType()
		at.mask = p.LoadIndex(masks, p.Plus(p.Times(row, count), bit/64))
	}
	index := p.Plus(at.start, form.UnitsAt()/form.Size)
	if form.Ahead > 0 && p.offsets[p.lane]%panels.Width*form.Size%memory.Alignment == 0 {
		p.Prefetch(units, p.Plus(index, form.Ahead))
	}
	expander := tile.Expander{Builder: p.Builder, Parts: form.Parts, ByTable: form.ByTable, Table: starts}
	if form.ByTable {
		expander.At = t.Args[0].From.Value.Size - (p.Lanes()+1)<<p.Lanes()
	}
	weights, used := expander.Expand(p.Load(units, index, p.Lanes()), at.mask)
	at.start, at.mask = p.Add(at.start, used), p.ShiftRight(at.mask, p.Int(form.VectorBits()))
	return weights
}
