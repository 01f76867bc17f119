// Package fuse turns a rewritten graph into a plan without schedules or addresses.
//
// It first picks the roots: the nodes that must not be computed afresh for each
// reader. Every other node folds into the terms and index maps of its readers.
// Each root then joins the latest group that it reads from, if it can: in the
// same loop if it walks the same space, and in a new loop if it keeps to the
// same rows. Last, each value gets the nearest level that all its readers reach.
package fuse

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/graphcompiler/rewrite"
	"github.com/kiln/kiln/layouts"
)

// Bounds on the size of a kernel, which keep compile time linear in the graph.
const maxFolded, maxTerms, maxLoops = 48, 128, 16

// A member is what a loop computes: a root, or one part of a concatenation.
type member struct {
	node *graph.Node
	part int
	at   int // where the part starts along the axis
	// copies is how many obstacles had been copied out when the member was placed.
	// It goes on folding later ones, as their groups may come after its own.
	copies int
}

type group struct {
	id      int
	members [][]member // for each loop
	loops   []*plan.Loop
}

type fuser struct {
	threads int
	values  []*plan.Value // by node: set for roots, parameters and constants
	writers map[*plan.Value][]*group
	groups  []*group
	copies  map[*graph.Node]int // obstacles, numbered from 1
}

// Plan fuses a program, keeping enough tasks for so many threads.
func Plan(p rewrite.Program, threads int) *plan.Plan {
	f := &fuser{threads: threads, values: make([]*plan.Value, len(p.Graph.Nodes())),
		writers: map[*plan.Value][]*group{}, copies: map[*graph.Node]int{}}
	for i, n := range p.Graph.Parameters() {
		f.store(n, plan.Input).At = i
	}
	for i, n := range p.Outputs {
		f.store(n, plan.Output).At = i
	}
	live := p.Live()
	for _, n := range live {
		if n.Kind == graph.KindConstant {
			f.store(n, plan.Constant)
		}
	}
	f.pickRoots(live)
	for _, n := range live {
		if f.values[n.ID()] != nil && len(n.Args) > 0 && n.Shape.Size() > 0 {
			f.place(n)
		}
	}
	return f.finish()
}

// store gives a node a value, unless it has one.
func (f *fuser) store(n *graph.Node, level plan.Level) *plan.Value {
	if f.values[n.ID()] == nil {
		f.values[n.ID()] = &plan.Value{ID: n.ID(), DType: n.Shape.DType, Size: n.Shape.Size(), Level: level, Literal: n.Literal}
	}
	return f.values[n.ID()]
}

func (f *fuser) place(n *graph.Node) {
	if n.Kind != graph.KindConcat {
		f.add(member{node: n})
		return
	}
	at := 0
	for i, part := range n.Args {
		f.add(member{node: n, part: i, at: at})
		at += part.Shape.Dims[n.Axes[0]]
	}
}

// add finds a group for a member.
func (f *fuser) add(m member) {
	m.copies = len(f.copies)
	alone, obstacle := f.resolve([]member{m})
	if alone == nil {
		// No index map reaches through this node, so it is copied out first.
		f.store(obstacle, plan.Arena)
		f.copies[obstacle] = len(f.copies) + 1
		f.place(obstacle)
		f.add(m)
		return
	}
	g := f.latestSource(alone)
	if g == nil || alone.Dot != nil || !f.join(g, m, alone) {
		g = &group{len(f.groups), [][]member{{m}}, []*plan.Loop{alone}}
		f.groups = append(f.groups, g)
	}
	v := f.values[m.node.ID()]
	f.writers[v] = append(f.writers[v], g)
}

// latestSource returns the last group that a loop reads from, if the loop may
// join it. Joining it cannot make a cycle, as all other sources come earlier.
func (f *fuser) latestSource(l *plan.Loop) *group {
	var latest *group
	inParts := false
	for _, t := range l.Reads() {
		writers := f.writers[t.From.Value]
		for _, g := range writers {
			if latest == nil || g.id > latest.id {
				latest, inParts = g, false
			}
			inParts = inParts || g == latest && len(writers) > 1
		}
	}
	if inParts {
		return nil
	}
	return latest
}

// join adds a member to a group's last loop, or else as a loop of its own.
func (f *fuser) join(g *group, m member, alone *plan.Loop) bool {
	last := len(g.loops) - 1
	if alone.Widest() != g.loops[last].Widest() { // one kernel has one number of lanes
		return false
	}
	members := append(slices.Clip(g.members[last]), m)
	if merged, _ := f.resolve(members); merged != nil && len(merged.Terms()) <= maxTerms {
		if loops := append(slices.Clone(g.loops[:last]), merged); last == 0 || f.sharedAxes(loops) != nil {
			g.members[last], g.loops = members, loops
			return true
		}
	}
	loops := append(slices.Clip(g.loops), alone)
	if g.loops[0].Dot != nil || len(loops) > maxLoops || f.sharedAxes(loops) == nil {
		return false
	}
	g.members, g.loops = append(g.members, []member{m}), loops
	return true
}

// finish sets the levels and the phases.
func (f *fuser) finish() *plan.Plan {
	level := map[*plan.Value]plan.Level{} // of the values that are read from memory
	phases := make([]int, len(f.groups))
	for _, g := range f.groups {
		for _, l := range g.loops {
			for _, t := range l.Reads() {
				for _, writer := range f.writers[t.From.Value] {
					if writer == g {
						level[t.From.Value] = max(level[t.From.Value], plan.Band)
					} else {
						level[t.From.Value] = plan.Arena
						phases[g.id] = max(phases[g.id], phases[writer.id]+1)
					}
				}
			}
		}
	}
	p := &plan.Plan{}
	for _, g := range f.groups {
		for _, l := range g.loops {
			l.Stores = slices.DeleteFunc(l.Stores, func(s plan.Store) bool {
				v := s.To.Value
				if v.Level != plan.Output {
					v.Level = level[v]
				}
				return v.Level == 0
			})
		}
		if phases[g.id] == len(p.Phases) {
			p.Phases = append(p.Phases, nil)
		}
		p.Phases[phases[g.id]] = append(p.Phases[phases[g.id]], f.aligned(g.loops))
	}
	return p
}

// aligned returns a group of the loops, with their shared axes cut alike.
func (f *fuser) aligned(loops []*plan.Loop) *plan.Group {
	if len(loops) == 1 {
		return &plan.Group{Loops: loops, Outer: loops[0].Kept}
	}
	shared := f.sharedAxes(loops)
	for _, l := range loops {
		for a, extent := range shared {
			if l.Space[a] != extent {
				l.Cut(layouts.Cut{Axis: a, Inner: l.Space[a] / extent})
			}
		}
	}
	return &plan.Group{Loops: loops, Outer: len(shared)}
}
