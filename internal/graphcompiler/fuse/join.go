package fuse

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// This file is how a member finds its group. Groups stand in an order in which
// they could run, so joining one that follows all of a member's sources makes no cycle.

// joinAny adds a member to the group that writes the most of what it reads, or to
// the last that writes any, or else to one that reads the same.
func (f *fuser) joinAny(m member, alone *plan.Loop) bool {
	var latest, main *group
	most := 0
	for _, t := range alone.Reads() {
		if g := f.lastWriter(t.From.Value); g != nil && (latest == nil || g.id > latest.id) {
			latest = g
		}
	}
	for _, t := range streams(alone) {
		if g := f.lastWriter(t.From.Value); g != nil && (t.From.Value.Size > most || t.From.Value.Size == most && g.id > main.id) {
			main, most = g, t.From.Value.Size
		}
	}
	// Each row is best written in one go.
	if earlier := f.lastWriter(m.into); m.sharesRows() && earlier != nil && (latest == nil || latest.id < earlier.id) {
		latest, main = earlier, nil
	}
	try := func(g *group, join func(*group, member, *plan.Loop) bool) bool {
		early := g != nil && latest != nil && g.id < latest.id
		if g == nil || !f.admits(g, m, alone, early) || !join(g, m, alone) {
			return false
		}
		if early {
			f.postpone(g)
		}
		f.reads(g, alone)
		f.wrote(g, m.into)
		f.tell(m, g, f.reason)
		return true
	}
	if f.reason = noSource; try(f.otherScores(alone), f.addLoop) || main != latest && try(main, f.follow) || try(latest, f.follow) {
		return true
	}
	unfollowed := f.reason
	return !f.Vertical && try(f.sibling(m, alone), f.accompany) || f.because(unfollowed, false)
}

// boundsFrom reports whether a group writes a loop's bounds, which have to be ready before its own starts.
func (f *fuser) boundsFrom(g *group, l *plan.Loop) bool {
	return slices.ContainsFunc(l.Bounds, func(b plan.Bound) bool { return f.lastWriter(b.End.From.Value) == g })
}

// streams returns the reads that a loop might take from a band: not a product's weights.
func streams(l *plan.Loop) []*plan.Term {
	if l.Dot == nil {
		return l.Reads()
	}
	return slices.DeleteFunc(l.Dot.Left.All(), func(t *plan.Term) bool { return t.From.Value == nil })
}

// sibling returns the last group that reads the largest of a loop's operands.
func (f *fuser) sibling(m member, l *plan.Loop) *group {
	reads := streams(l)
	if len(reads) == 0 || m.copied || m.node.Kind == graph.KindConcat || m.node.Op == graph.OpCopy {
		return nil
	}
	readers := f.readers[slices.MaxFunc(reads, func(a, b *plan.Term) int { return a.From.Value.Size - b.From.Value.Size }).From.Value]
	if len(readers) == 0 {
		return nil
	}
	g := readers[len(readers)-1]
	if from, _ := g.Copy(); from != nil { // which may yet be saved
		return nil
	}
	return g
}

// postpone moves a group, which no other needs yet, to the end.
func (f *fuser) postpone(g *group) {
	f.groups[g.id] = &group{Group: &plan.Group{}, id: g.id}
	g.id, f.groups = len(f.groups), append(f.groups, g)
	for _, v := range g.Writes() {
		f.writers[v] = append(slices.DeleteFunc(f.writers[v], func(other *group) bool { return other == g }), g)
	}
}

func pin(groups []*group) {
	for _, g := range groups {
		g.pinned = true
	}
}

// follow adds a member to the group that it reads from: to its last loop, or else as a loop of its own.
func (f *fuser) follow(g *group, m member, alone *plan.Loop) bool {
	if alone.Dot != nil {
		return f.because(outgrowing, !startsGroup(g, alone)) && f.addLoop(g, m, alone)
	}
	const anyReads = maxTerms
	if f.merge(g, m, anyReads) {
		return true
	}
	if m.order = f.orderOf(g, m, alone); m.order != nil && m.order.turnsLanes() {
		if l, _ := f.resolve([]member{m}); l != nil && f.addLoop(g, m, l) {
			return true
		}
	} else if m.order != nil && f.merge(g, m, anyReads) {
		return true
	}
	m.order = nil
	return f.addLoop(g, m, alone)
}

// accompany adds a member to a group with the same operand, if that is then read once for both.
func (f *fuser) accompany(g *group, m member, alone *plan.Loop) bool {
	last := g.Loops[len(g.Loops)-1]
	if alone.Dot != nil {
		return last.Dot != nil && !startsGroup(g, alone) && f.addLoop(g, m, alone) && f.because(asSibling, true)
	}
	return last.Dot == nil && last.Segments == nil && f.merge(g, m, len(last.Reads())+len(alone.Reads())-1) && f.because(asSibling, true)
}

// merge adds a member to a group's last loop, if that then has at most so many reads.
func (f *fuser) merge(g *group, m member, reads int) bool {
	last := len(g.Loops) - 1
	members := append(slices.Clip(g.members[last]), m)
	merged, _ := f.resolve(members)
	if merged == nil || len(members) > maxTerms || len(merged.Terms()) > maxTerms || len(merged.Reads()) > reads ||
		merged.Segments != nil && !suitsSegments(merged) {
		return false
	}
	loops := append(slices.Clone(g.Loops[:last]), merged)
	if last > 0 && f.sharedAxes(loops) == nil {
		return false
	}
	if g.members[last], g.Loops = members, loops; merged.Dot != nil {
		return f.because(asEpilogue, true)
	}
	if merged.Segments != nil {
		return f.because(onTotals, true)
	}
	return f.because(inLoop, true)
}

// addLoop gives a member a loop of its own. That goes before a last product which it does not
// need, as the product may yet take an epilogue.
func (f *fuser) addLoop(g *group, m member, l *plan.Loop) bool {
	if g.Loops[0].Segments != nil {
		return f.because(noEpilogue, false)
	}
	at := len(g.Loops)
	if last := g.Loops[at-1]; at > 1 && last.Dot != nil && l.Dot == nil && !l.ReadsFrom(last) {
		at--
	}
	loops, terms := slices.Insert(slices.Clone(g.Loops), at, l), 0
	for _, l := range loops {
		terms += len(l.Terms())
	}
	if len(loops) > maxLoops || terms > maxGroupTerms {
		return f.because(tooLarge, false)
	}
	f.reason = otherRows
	switch shared := f.sharedAxes(loops); {
	case shared == nil:
		return false
	case len(shared) == 0 && !skips(loops) && !m.sharesRows() && standsAlone(g, l):
		return f.because(ownKernel, false)
	}
	g.members, g.Loops = slices.Insert(g.members, at, []member{m}), loops
	return f.because(inBand, true)
}

// standsAlone reports whether a loop over a matrix and a group are both worth a call, and have little memory in common, as
// in a chain of matrices that each meet a vector. Apart, their kernels are found again in graphs of any length or branching.
func standsAlone(g *group, l *plan.Loop) bool {
	const worthCall, little = 1 << 11, 8
	worthy := func(l *plan.Loop) bool { return layouts.Product(l.Space) >= worthCall }
	if l.Dot != nil || len(l.Space) < 2 || !worthy(l) || plan.HasProduct(g.Loops) || !slices.ContainsFunc(g.Loops, worthy) {
		return false
	}
	reached := slices.Concat(g.Needs(), g.Writes())
	return !slices.ContainsFunc(l.Reads(), func(t *plan.Term) bool {
		return t.From.Value.Size*little > layouts.Product(l.Space) && slices.Contains(reached, t.From.Value.Memory())
	})
}

// turnsLanes reports whether an epilogue would store so many elements one by one that a loop which transposes them is faster.
func (o *order) turnsLanes() bool {
	const few = 1 << 10
	return o.Strides[len(o.dims)-1] != 1 && layouts.Product(o.dims) > few
}

// orderOf returns the order in which a member would meet the results of a group's
// product as they are made, if it reads each once, but transposed.
func (f *fuser) orderOf(g *group, m member, alone *plan.Loop) *order {
	last := g.Loops[len(g.Loops)-1]
	i := slices.IndexFunc(alone.Reads(), func(t *plan.Term) bool { return t.Kind == plan.Read && last.Writes(t.From.Value) })
	if last.Dot == nil || i < 0 || m.domain() != m.node || m.node.Kind == graph.KindScan {
		return nil
	}
	from, axes := alone.Reads()[i].From, ints.Below(len(alone.Space))
	slices.SortFunc(axes, func(a, b int) int { return from.Strides[b] - from.Strides[a] })
	dims := ints.Pick(alone.Space, axes)
	if !layouts.RowMajor(dims).Same(layouts.Strided{Offset: from.Offset, Strides: ints.Pick(from.Strides, axes)}, dims) {
		return nil
	}
	return &order{dims, layouts.Strided{Strides: ints.Pick(layouts.RowMajor(alone.Space).Strides, axes)}}
}
