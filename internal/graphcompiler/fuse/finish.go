package fuse

import (
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/layouts"
)

// finish sets the levels, shares memory where it can, and orders the groups in phases.
func (f *fuser) finish(outputs []*plan.Value) *plan.Plan {
	f.setLevels()
	for _, g := range f.groups {
		f.align(g.Group)
		skipMasked(g.Group)
	}
	p := &plan.Plan{Donors: f.reuse(outputs)}
	p.Phases = f.phases()
	return p
}

// setLevels gives each value the nearest level that all its readers reach, and
// drops the stores that no one reads.
func (f *fuser) setLevels() {
	level := map[*plan.Value]plan.Level{}
	clear(f.readers) // to have them in their final order
	for _, g := range f.groups {
		for _, v := range g.Needs() {
			f.needs(g, v)
			for _, writer := range f.writers[v] {
				if writer != g {
					g.waitsFor = append(g.waitsFor, writer)
				}
				if writer == g && g.Call == nil {
					level[v] = max(level[v], plan.Band)
				} else {
					level[v] = plan.Arena
				}
			}
		}
	}
	for v := range f.writers {
		if v.Level != plan.Output {
			v.Level = level[v]
		}
	}
	for _, g := range f.groups {
		for _, l := range g.Loops {
			if l.Segments != nil { // the reduction stays, though only its epilogue may be stored
				l.Stores[0].To.Value.Level = max(l.Stores[0].To.Value.Level, plan.Band)
			}
			l.Stores = slices.DeleteFunc(l.Stores, func(s plan.Store) bool { return s.To.Value.Level == 0 })
		}
	}
}

// align cuts the shared axes of a group's loops alike.
func (f *fuser) align(g *plan.Group) {
	switch len(g.Loops) {
	case 0:
	case 1:
		g.Outer = g.Loops[0].Kept
	default:
		shared := f.sharedAxes(g.Loops)
		if loops, _ := f.backward(g.Loops); loops != nil {
			g.Loops = loops
		}
		g.Outer = len(shared)
		for _, l := range g.Loops {
			for a, extent := range shared {
				if l.Space[a] != extent {
					l.Cut(layouts.Cut{Axis: a, Inner: l.Space[a] / extent})
				}
			}
		}
	}
}
