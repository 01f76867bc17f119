// Package memplan lays a plan's intermediate values out in one arena. A value
// holds its place from the phase that writes it to the last one that uses it.
package memplan

import (
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/memory"
)

// Assign sets the place of every value at the arena level, and the arena's size.
func Assign(p *plan.Plan) {
	lastUse := map[*plan.Value]int{}
	for i, phase := range p.Phases {
		for _, g := range phase {
			for _, v := range slices.Concat(g.Needs(), g.Writes()) {
				lastUse[v] = i
			}
		}
	}
	var a arena
	dying := make([][]*plan.Value, len(p.Phases))
	for i, phase := range p.Phases {
		for _, g := range phase {
			for _, v := range g.Writes() {
				if last, unplaced := lastUse[v]; unplaced && v.Level == plan.Arena && v.Size > 0 {
					delete(lastUse, v)
					v.At = a.take(bytes(v))
					dying[last] = append(dying[last], v)
				}
			}
		}
		for _, v := range dying[i] {
			a.give(gap{v.At, v.At + bytes(v)})
		}
	}
	p.Arena = a.size
}

func bytes(v *plan.Value) int { return memory.Align(v.Bytes()) }

type gap struct{ start, end int }

type arena struct {
	gaps []gap // in order, none touching another
	size int
}

// take returns the first place that fits, and grows the arena if there is none.
func (a *arena) take(size int) int {
	i := slices.IndexFunc(a.gaps, func(g gap) bool { return g.end-g.start >= size || g.end == a.size })
	if i < 0 {
		a.size += size
		return a.size - size
	}
	start := a.gaps[i].start
	if a.gaps[i].start += size; a.gaps[i].start >= a.gaps[i].end {
		a.gaps = slices.Delete(a.gaps, i, i+1)
	}
	a.size = max(a.size, start+size)
	return start
}

func (a *arena) give(free gap) {
	first, _ := slices.BinarySearchFunc(a.gaps, free.start, func(g gap, at int) int { return g.end - at })
	end := first
	for ; end < len(a.gaps) && a.gaps[end].start <= free.end; end++ {
		free = gap{min(free.start, a.gaps[end].start), max(free.end, a.gaps[end].end)}
	}
	a.gaps = slices.Replace(a.gaps, first, end, free)
}
