// Package fuse turns a rewritten graph into a plan without schedules or addresses.
//
// It first picks the roots: the nodes that must not be computed afresh for each
// reader. Every other node folds into the terms and index maps of its readers.
// Each root then joins a group that writes or reads its operands, if it can: in the
// same loop if it walks the same space, and in a new loop if it keeps to the
// same rows. Last, each value gets the nearest level that all its readers reach.
package fuse

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/layouts"
)

// Bounds on the size of a kernel, which keep compile time linear in the graph.
const maxFolded, maxTerms, maxLoops, maxGroupTerms = 48, 128, 16, 384

// A member is what a loop computes: a root, one part of a concatenation, a
// scatter's updates, or a copy of a node.
type member struct {
	node    *graph.Node
	into    *plan.Value
	copied  bool
	barrier *graph.Node // that the copy stands for
	part    *graph.Node // the operand whose elements it visits, if not its own
	at      int         // where a concatenation's part starts
	// copies is how many obstacles had been copied out when the member was placed.
	// It goes on folding later ones, as their groups may come after its own.
	copies int
	order  *order
}

// An order is another arrangement of a member's elements, which it walks instead.
type order struct {
	dims []int
	layouts.Strided
}

func (m member) scatters() bool { return m.node.Kind == graph.KindScatter && !m.copied }

// sharesRows reports whether a member is a part of a concatenation whose parts take turns in memory.
func (m member) sharesRows() bool {
	return m.node.Kind == graph.KindConcat && !m.copied && rowsOf(m.part, m.node) > 1
}

type group struct {
	*plan.Group
	id       int
	members  [][]member // for each loop
	waitsFor []*group
	beside   *group // if set, it runs no earlier than that, so as not to keep its value alive for longer
	pinned   bool   // a later group counts on its coming first
	deferred bool   // it may wait for later groups, so as to write over what they read
}

// Config says what to plan for.
type Config struct {
	Threads  int  // that there should be enough tasks for
	Cache    int  // bytes that each of them has for a band
	Halves   bool // a multiply-add takes f16 factors as they are
	Unfused  bool // every node but a view gets a group of its own
	Vertical bool // only what feeds each other is fused, and each group has a phase of its own
	Listener Listener
}

type fuser struct {
	Config
	values           []*plan.Value // by node: set for roots, parameters and constants
	results          map[result]*plan.Value
	writers, readers map[*plan.Value][]*group
	groups           []*group
	copies           map[*graph.Node]int // obstacles, numbered from 1
	weights          int                 // bytes, in all products
	reason           string              // for where the member in hand goes
	rounds           map[*graph.Node]int

	// These are the resolver's, and are kept only for their memory.
	inLoop map[*graph.Node]computed
	leaves []*plan.Term
}

type result struct {
	call  *graph.Node
	index int
}

// Plan fuses a function.
func Plan(p graph.Function, c Config) *plan.Plan {
	f := &fuser{Config: c, values: make([]*plan.Value, len(p.Graph.Nodes())), results: map[result]*plan.Value{},
		writers: map[*plan.Value][]*group{}, readers: map[*plan.Value][]*group{}, copies: map[*graph.Node]int{}, inLoop: map[*graph.Node]computed{}}
	for i, n := range p.Graph.Parameters() {
		f.store(n, plan.Input).At = i
	}
	outputs := make([]*plan.Value, len(p.Outputs))
	for i, n := range p.Outputs {
		outputs[i] = f.store(n, plan.Output)
		outputs[i].At = i
	}
	live := p.Live()
	for _, n := range live {
		switch n.Kind {
		case graph.KindConstant:
			f.store(n, plan.Constant)
		case graph.KindResult:
			f.results[result{n.Args[0], n.Axes[0]}] = f.store(n, plan.Arena)
		}
	}
	f.weights, f.rounds = weightsOf(live), roundsOf(live)
	live = f.readBeforeUpdates(live)
	f.pickRoots(live)
	f.nestConcats(live)
	for _, n := range settingsFirst(backwardTogether(live)) {
		if f.values[n.ID()] != nil && n.Shape.Size() > 0 {
			f.place(n)
		}
	}
	return f.finish(outputs)
}

// store gives a node a value, unless it has one.
func (f *fuser) store(n *graph.Node, level plan.Level) *plan.Value {
	if f.values[n.ID()] == nil {
		f.values[n.ID()] = &plan.Value{ID: n.ID(), DType: n.Shape.DType, Size: n.Shape.Size(), Level: level, Literal: n.Literal, Frozen: n.Frozen}
	}
	return f.values[n.ID()]
}

func (f *fuser) place(n *graph.Node) {
	switch v := f.values[n.ID()]; n.Kind {
	case graph.KindParameter, graph.KindConstant, graph.KindResult:
	case graph.KindWhile, graph.KindIf, graph.KindRoutine:
		f.placeCall(n)
	case graph.KindScatter:
		f.placeScatter(n)
	case graph.KindBarrier:
		f.placeBarrier(n)
	case graph.KindConcat:
		f.placeConcat(n)
	default:
		f.add(member{node: n, into: v})
	}
}

// add finds a group for a member.
func (f *fuser) add(m member) {
	m.copies = len(f.copies)
	alone, obstacle := f.resolve([]member{m})
	if alone != nil && m.scatters() && f.values[m.domain().ID()] == nil && f.readsOperand(m.node, alone) {
		alone, obstacle = nil, m.domain()
	}
	if alone == nil {
		// No index map reaches through this node, so it is copied out first.
		f.store(obstacle, plan.Arena)
		f.copies[obstacle] = len(f.copies) + 1
		f.place(obstacle)
		f.add(m)
		return
	}
	switch {
	case f.Unfused:
		f.start(m, alone, unfused)
	case m.scatters() || alone.Segments != nil:
		f.start(m, alone, traverses)
	case !f.joinAny(m, alone):
		f.start(m, alone, f.reason)
	}
}

// reads notes that a group reads what a loop does.
func (f *fuser) reads(g *group, l *plan.Loop) {
	for _, t := range l.Reads() {
		f.needs(g, t.From.Value)
	}
}

// needs notes that a group comes after those that write v.
func (f *fuser) needs(g *group, v *plan.Value) {
	for _, writer := range f.writers[v] {
		writer.pinned = writer.pinned || writer != g
	}
	if readers := f.readers[v]; len(readers) == 0 || readers[len(readers)-1] != g {
		f.readers[v] = append(readers, g)
	}
}

// wrote notes that a group writes v, and keeps the latest such group last.
func (f *fuser) wrote(g *group, v *plan.Value) {
	writers := append(f.writers[v], g)
	if n := len(writers); n > 1 && writers[n-2].id > g.id {
		writers[n-2], writers[n-1] = g, writers[n-2]
	}
	f.writers[v] = writers
}

func (f *fuser) lastWriter(v *plan.Value) *group {
	if writers := f.writers[v]; len(writers) > 0 {
		return writers[len(writers)-1]
	}
	return nil
}

func (f *fuser) newGroup() *group {
	g := &group{Group: &plan.Group{}, id: len(f.groups)}
	f.groups = append(f.groups, g)
	return g
}

// start gives a member a new group.
func (f *fuser) start(m member, l *plan.Loop, reason string) *group {
	g := f.newGroup()
	g.members, g.Loops = [][]member{{m}}, []*plan.Loop{l}
	f.reads(g, l)
	f.wrote(g, m.into)
	f.tell(m, g, reason)
	return g
}
