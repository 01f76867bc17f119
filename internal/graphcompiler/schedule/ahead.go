package schedule

import (
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/layouts"
)

// overlap has the heavy loops of a band prefetch what its other loops stream, for
// this task or the next. Otherwise memory would idle while they compute.
func (s scheduler) overlap(g *plan.Group, schedule plan.Schedule) {
	rows := layouts.Product(g.Loops[0].Space[:g.Outer])
	for i, l := range g.Loops {
		heavy := heavyBefore(g, schedule.Tiles, i)
		if heavy < 0 {
			continue
		}
		if l.Cost() > g.Loops[heavy].Cost() { // it has more time to fetch for itself
			heavy = i
		}
		for _, a := range l.Accesses() {
			large := a.Value.Level != plan.Band && a.Value.Bytes() >= s.L2*s.threads
			if !large || a.Windows > 0 || a.Strides[schedule.Tiles[i].Lane] != 1 || !a.InRows(l.Space, g.Outer) {
				continue
			}
			if heavy >= i {
				a.Offset += a.Value.Size / rows * layouts.Product(schedule.Chunks)
			}
			schedule.Tiles[heavy].Ahead = append(schedule.Tiles[heavy].Ahead, a)
		}
	}
}

// heavyBefore returns the last heavy loop that runs before loop i and walks the
// same way, counting round from the task before, or -1.
func heavyBefore(g *plan.Group, tiles []plan.Tiles, i int) int {
	for back := 1; back < len(g.Loops); back++ {
		j := (i - back + len(g.Loops)) % len(g.Loops)
		if l := g.Loops[j]; !l.Light() && slices.Equal(l.Space, g.Loops[i].Space) && tiles[j].Lane == tiles[i].Lane {
			return j
		}
	}
	return -1
}

// streams returns what a product's epilogue reads and writes beyond the cache. A tile asks for its
// part while it makes its sums, as the hardware does not see such short runs coming.
func (p *product) streams() (streams []plan.Access) {
	l := p.loop
	m, n, k := l.Axes()
	bytes := 0
	for _, a := range l.Accesses() {
		if a.Value.Level != plan.Band && a.Windows == 0 && a.Strides[n] == 1 && a.Strides[m] != 0 && a.Varying(l.Space, k, len(l.Space)) == nil {
			streams, bytes = append(streams, a), bytes+layouts.Product(l.Space[:k])*a.Value.DType.Size()
		}
	}
	if p.Scalar || l.Dot.Groups != nil || p.TileStep > 0 || bytes+p.weights <= p.L2*p.threads {
		return nil
	}
	slices.Reverse(streams) // stores first: an update in place then fetches each line once, ready to be written
	return streams
}
