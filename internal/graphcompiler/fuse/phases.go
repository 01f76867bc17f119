package fuse

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
)

// This file is when groups run.

// settingsFirst moves to the front the nodes that make one number from others, as an
// optimiser does with its step count. All the updates would wait for a late group that had them.
func settingsFirst(live []*graph.Node) []*graph.Node {
	var settings, others []*graph.Node
	early := map[*graph.Node]bool{}
	for _, n := range live {
		if n.Shape.Size() != 1 || n.Callee != nil || slices.ContainsFunc(n.Args, func(x *graph.Node) bool { return !early[x] }) {
			others = append(others, n)
		} else {
			settings, early[n] = append(settings, n), true
		}
	}
	return append(settings, others...)
}

// phases runs each group as early as it can. But one that takes much of the arena keeps behind
// those before it that may give much back, so that independent branches take turns with the memory.
func (f *fuser) phases() (phases [][]*plan.Group) {
	large := func(v *plan.Value) bool { return v.Level == plan.Arena && v.Bytes() >= f.Cache }
	after := map[*group]int{} // the earliest phase of the groups that wait for one
	released := 0             // the last phase so far that reads a large value
	var visit func(g *group) int
	visit = func(g *group) int {
		if phase, ok := after[g]; ok {
			return phase
		}
		phase := 0
		if g.beside != nil {
			phase = max(visit(g.beside)-1, 0)
		}
		for _, other := range g.waitsFor {
			phase = max(phase, visit(other))
		}
		if f.Vertical {
			phase = len(phases)
		}
		if after[g] = phase; g.Call == nil && len(g.Loops) == 0 {
			return phase
		}
		if slices.ContainsFunc(g.Writes(), large) {
			phase = max(phase, released)
		}
		if slices.ContainsFunc(g.Needs(), large) && !g.Serial() { // scatters share the threads by running side by side
			released = max(released, phase)
		}
		if after[g] = phase + 1; phase == len(phases) {
			phases = append(phases, nil)
		}
		phases[phase] = append(phases[phase], g.Group)
		return after[g]
	}
	for _, g := range f.groups {
		visit(g)
	}
	return phases
}
