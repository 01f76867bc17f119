package lower

import (
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/tile"
	"github.com/kiln/kiln/layouts"
)

// This file is how a reduction's accumulators become its results.

func (n *nest) combiner(r plan.Store) func(x, y ir.Value) ir.Value {
	return func(x, y ir.Value) ir.Value { return binary[r.Combiner](n.Builder, x, y) }
}

// joined combines the accumulators of one result, which start at sums.
func (n *nest) joined(r plan.Store, sums []ir.Value) ir.Value {
	parts := make([]ir.Value, n.partials())
	for i := range parts {
		parts[i] = sums[i*len(n.reductions)]
	}
	for len(parts) > 1 {
		parts = append(parts[2:], n.combiner(r)(parts[0], parts[1]))
	}
	return toLanes(n.Builder, parts[0])
}

// finish stores one result.
func (n *nest) finish(p *point, r plan.Store, sums []ir.Value) {
	result := n.joined(r, sums)
	if n.lane >= n.loop.Kept {
		result = tile.Fold(n.Builder, result, n.loop.Space[n.lane], n.combiner(r))
	}
	p.store(r.To, result, p.count)
}

// stripRows returns how many rows along an axis have their lanes folded together, or 0. It
// pays for short ones. The results are the same bits either way.
func (n *nest) stripRows(axis int) int {
	const longRow, fewRows = 64, 4
	l := n.loop
	if axis != l.Kept-1 || n.lane < l.Kept || len(n.reductions) == 0 || l.Scans() || l.Segments != nil ||
		layouts.Product(n.tiles[:l.Kept]) > 1 || layouts.Product(l.Space[l.Kept:]) > longRow*n.Lanes() {
		return 0
	}
	rows, covered := n.Lanes(), l.Space[axis]
	if axis < n.group.Outer {
		covered = n.group.Schedule.Chunks[axis]
	}
	for l.Space[axis]%covered != 0 && covered%rows != 0 {
		rows /= 2
	}
	if min(rows, covered) < fewRows || l.Skip.Along(axis) {
		return 0
	}
	return rows
}

// strips walks the last kept axis so many rows at a time, and sets their vectors aside until it has them all.
func (n *nest) strips(part tile.Range, rows int) {
	axis, lanes := n.loop.Kept-1, n.Lanes()
	aside := make([]ir.Buffer, len(n.reductions))
	for i, r := range n.reductions {
		aside[i] = n.Scratch(r.Term.DType.Wide(), rows*lanes)
	}
	part.Walk(n.Builder, rows, func(first ir.Value, rows int) {
		n.Loop(n.Int(0), n.Int(rows), 1, func(row ir.Value) {
			n.origin[axis], n.sizes[axis] = n.Add(first, row), 1
			sums := n.sums()
			for i, r := range n.reductions {
				n.Store(aside[i], n.Times(row, lanes), n.joined(r, sums[i:]), lanes)
			}
		})
		n.origin[axis] = first
		at := n.results()[0].at
		for i, r := range n.reductions {
			vectors := make([]ir.Value, rows)
			for row := range vectors {
				vectors[row] = n.Load(aside[i], n.Int(row*lanes), lanes)
			}
			to := n.place(r.To)
			tile.Store(n.Builder, to.buffer, n.index(to, at), tile.FoldEach(n.Builder, vectors, n.combiner(r)), to.strides[axis], rows)
		}
	})
}
