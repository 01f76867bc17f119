package schedule

import (
	"slices"

	"github.com/kiln/kiln/layouts"
)

// inGroups chooses the tile and the block of a product in groups. Its weights are
// small enough to be decoded by every tile, and to stay in cache at their whole depth.
func (p *product) inGroups() {
	const maxRows = 8
	l := p.loop
	main, bytes := l.Weights()
	p.bytes, p.unroll = bytes, 1
	accumulators, panel := p.Registers*5/8, min(p.Registers/8, ceilDiv(p.n, p.lanes))
	vectors := max(panel, min(4, floorPow2(accumulators/p.m), floorPow2(ceilDiv(p.n, p.lanes))))
	if main != nil && !main.From.Value.Packs() {
		vectors = min(vectors, 2)
		panel = vectors
	}
	p.Panel, p.columns = panel*p.lanes, vectors/panel*panel*p.lanes
	p.rows = evenly(p.m, min(accumulators/vectors, maxRows), 1)
	unrolled := p.writeOut()
	p.wholeWords()

	// The innermost loop takes a few steps at a time.
	p.depthTiles = slices.Repeat([]int{1}, len(l.Space))
	g, steps := l.Dot.Groups, 1
	g.Pace = l.GroupAxis() - 1
	for a := len(l.Space) - 1; a >= g.Period; a-- {
		switch {
		case slices.Contains(unrolled, a):
			p.depthTiles[a] = l.Space[a]
			steps *= l.Space[a]
		case a > g.Pace:
			g.Pace, p.depthTiles[a] = a, gcd(l.Space[a], max(8/steps, 1))
		}
	}
	p.depthTiles = p.depthTiles[l.Kept:]
	p.Depth = l.Space[l.Kept]
	p.chunkM, p.chunkN = p.m, evenly(p.n, p.L2/4*p.n/max(bytes, 1), p.columns)
	if p.weights > p.L2*p.threads/2 {
		p.prefetchRecords()
	}
}

// prefetchRecords fetches memory in the order in which it lies, at the pace at which it is
// used: a little ahead in a packed copy, and otherwise the columns of the next tile.
func (p *product) prefetchRecords() {
	l, g := p.loop, p.loop.Dot.Groups
	for _, r := range p.records {
		for _, q := range r.parts {
			ahead, perPeriod := q.packed, q.entries*p.Panel
			switch stride := r.from.Strides[l.Kept-1]; {
			case q.transposed == nil:
				ahead.Offset = min(4096, 2*perPeriod*ahead.Value.DType.Size()) / ahead.Value.DType.Size()
			case stride > 0 && stride <= 2*r.count*layouts.Product(l.Space[l.Kept:g.Period]):
				ahead, perPeriod = r.from, stride*p.columns/layouts.Product(l.Space[l.Kept:g.Period])
				ahead.Offset += stride * p.columns
			default:
				continue
			}
			ahead.Strides = append(slices.Clone(ahead.Strides[:l.Kept]), make([]int, len(l.Space)-l.Kept)...)
			for a := l.Kept; a <= g.Pace; a++ {
				ahead.Strides[a] = perPeriod * layouts.Product(l.Space[a+1:]) / layouts.Product(l.Space[g.Period:])
			}
			g.Ahead = append(g.Ahead, ahead)
		}
	}
}
