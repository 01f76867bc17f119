package schedule

import (
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/layouts"
)

// summed returns the tiles of a product that sums over its group's bands, and a guess at the cycles
// for all of them. Both operands are read where they lie, as the band has just brought them near.
func (s scheduler) summed(l *plan.Loop) (plan.Tiles, int) {
	m, n, k := l.Axes()
	p := &product{scheduler: s, loop: l, m: l.Space[m], n: l.Space[n]}
	if p.chooseTile(); l.Skip.Along(m) { // what is visible has to be whole tiles
		p.rows = floorPow2(p.rows)
	}
	t := plan.Tiles{Sizes: slices.Repeat([]int{1}, k+1), Lane: n, Across: -1, Strands: s.strands(l),
		Matmul: plan.Matmul{Block: append(slices.Repeat([]int{1}, m), p.m, p.n), Depth: 1, Panel: p.Panel}}
	t.Sizes[m], t.Sizes[n] = p.rows, p.columns
	return t, layouts.Product(l.Space) / s.lanes / 2
}
