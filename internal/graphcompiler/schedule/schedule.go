// Package schedule is the cost model. It proposes a schedule for each group of
// a plan, and decides which constants are packed.
package schedule

import (
	"math/bits"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/microkernels/target"
)

// Machine is what the schedules are for.
type Machine struct {
	target.Description
	Threads int
	L2      int // bytes for each core
}

// Propose gives every group a schedule.
func Propose(p *plan.Plan, m Machine) {
	for _, g := range p.Groups() {
		s := scheduler{m, m.Lanes(g.Widest())}
		if g.Loops[0].Dot != nil {
			g.Schedule = s.matmul(g.Loops[0])
		} else {
			g.Schedule = s.band(g)
		}
	}
}

type scheduler struct {
	Machine
	lanes int
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func roundUp(a, b int) int { return ceilDiv(a, b) * b }

// floorPow2 returns the greatest power of two up to n, and at least 1.
func floorPow2(n int) int { return 1 << (bits.Len(uint(max(n, 1))) - 1) }

// evenly returns the size, a multiple of unit, that cuts extent into the fewest
// parts no larger than limit, as alike as they can be.
func evenly(extent, limit, unit int) int {
	parts := ceilDiv(extent, max(limit/unit, 1)*unit)
	return min(roundUp(ceilDiv(extent, parts), unit), extent)
}
