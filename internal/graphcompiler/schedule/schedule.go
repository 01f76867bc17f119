// Package schedule is the cost model. It proposes a schedule for each group of
// a plan, and decides which constants are packed.
package schedule

import (
	"math/bits"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/internal/microkernels/target"
)

// Propose gives every group a schedule.
func Propose(p *plan.Plan, d target.Description, threads int) {
	weights := 0
	for _, g := range p.Groups() {
		weights += plan.LoadOf(g.Loops).Weights
	}
	scattered := scatteredBeside(p)
	for _, g := range p.Groups() {
		s := scheduler{d, threads, d.Lanes(g.Widest()), plan.Turnover(g.Loops, weights)}
		switch {
		case g.Serial():
			g.Schedule = s.scatter(g, scattered[g])
		case g.Loops[0].Segments != nil:
			g.Schedule = s.segments(g.Loops[0])
		case !plan.HasProduct(g.Loops):
			g.Schedule = s.band(g)
			for i, l := range g.Loops {
				s.gathersAhead(l, &g.Schedule.Tiles[i])
			}
		case g.Loops[0].Dot != nil && g.Outer == g.Loops[0].Kept:
			g.Schedule = s.twins(g.Loops)
		default:
			g.Schedule = s.productBand(g)
		}
		for i, l := range g.Loops {
			s.skipZeros(g, l, &g.Schedule.Tiles[i], func(proposed int) int { return proposed })
		}
	}
}

type scheduler struct {
	target.Description
	threads int
	lanes   int
	weights int // bytes of right operands that are read before the group's own come round again
}

// floorPow2 returns the greatest power of two up to n, and at least 1.
func floorPow2(n int) int { return 1 << (bits.Len(uint(max(n, 1))) - 1) }

// evenly returns the size, a multiple of unit, that cuts extent into the fewest
// parts no larger than limit, as alike as they can be.
func evenly(extent, limit, unit int) int {
	parts := ints.CeilDiv(extent, max(limit/unit, 1)*unit)
	return min(ints.RoundUp(ints.CeilDiv(extent, parts), unit), extent)
}
