package schedule

import (
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/tile"
	"github.com/kiln/kiln/layouts"
)

// suitsTiles reports whether the product is for tile registers.
func (p *product) suitsTiles() bool {
	return tile.SuitsUnit(p.Description, p.loop.Dot.Words, p.m)
}

// bandRows returns a number of rows that whole register tiles make up, and the fewest that are worth a band.
func (s scheduler) bandRows(g *plan.Group) (unit, fewest int) {
	if slices.ContainsFunc(g.Loops, func(l *plan.Loop) bool { return l.Dot != nil && s.MultipliesTiles(l.Dot.Words) }) {
		return tile.UnitRows, tile.UnitRows
	}
	return 12, 24
}

// chooseForTiles takes the place of chooseBlock. A strip of the left operand stays
// in L1, while the block passes by from L2. Tiles load only rows of words, so an
// operand that lies in any other way is copied.
func (p *product) chooseForTiles() {
	l := p.loop
	mAxis, _, kAxis := l.Axes()
	p.rows, p.columns = min(p.m, tile.UnitRows), p.Panel
	p.pack()
	p.Repack = !p.inRows(l.Dot.Right, p.Panel) || l.Dot.Right.From.Value.Packing == nil

	inner, unit := l.InnerDepth(), l.DepthUnit()
	for unit*inner%ir.TileSide != 0 {
		unit *= 2
	}
	p.Depth = evenly(l.Space[kAxis], p.L1*2/3/p.size/tile.UnitRows/inner, unit)
	p.chunkM, p.chunkN = p.m, evenly(p.n, p.L2/4/p.size/(p.Depth*inner), p.columns)
	p.TileStep = tile.UnitStep(p.k)
	if p.inBlocks() {
		p.chunkM, p.TileStep = evenly(p.m, p.L2/4/p.size/p.chunkN, p.rows), ir.TileSide
	}
	// Aliased rows would not stay in L1.
	p.CopyLeft = !p.inRows(l.Dot.Left, 1) || l.Dot.Left.From.Strides[mAxis]*p.size%aliasedBytes == 0 && p.n > 2*p.columns
	if !p.Repack && inner == 1 && p.m > p.rows && p.weights > p.L2*p.threads && p.bytes > p.L1 {
		p.Period = p.TileStep
	}
}

// inRows reports whether an operand is stored words, with each depth so far from the one before.
func (p *product) inRows(t *plan.Term, apart int) bool {
	if t.Kind != plan.Read {
		return false
	}
	depths := p.loop.Space[p.loop.Kept:]
	want := layouts.RowMajor(append(slices.Clone(depths), apart)).Strides
	for a, extent := range depths {
		if extent > 1 && t.From.Strides[p.loop.Kept+a] != want[a] {
			return false
		}
	}
	return true
}
