package fuse

import (
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/layouts"
)

// This file is about updates in place. A scatter, a While and an If start from a copy
// of the operand that they update. If all who read the operand can run before the update, the
// two share their memory and the copy goes. So may an output and a donated input.

// reuse drops the copies that it can, and returns the donors of each output.
func (f *fuser) reuse(outputs []*plan.Value) [][]int {
	heir, origin := map[*plan.Value]*plan.Value{}, map[*plan.Value]*plan.Value{}
	var inherited []*plan.Value
	for _, g := range f.groups {
		from, to := g.Copy()
		if from != nil && from.Level == plan.Arena && heir[from] == nil && f.overwrite(from, g, f.lastWriter(to)) {
			heir[from], origin[to], g.Loops = to, from, nil
			inherited = append(inherited, from)
		}
	}
	donors := make([][]int, len(outputs))
	for i, v := range outputs {
		changed := len(f.writers[v]) > 1
		for ; origin[v] != nil; v = origin[v] {
			changed = true
		}
		donors[i] = f.donors(v, changed)
	}
	leastWantedFirst(donors)
	for _, v := range slices.Backward(inherited) {
		if last := heir[heir[v]]; last != nil {
			heir[v] = last
		}
	}
	for _, g := range f.groups {
		g.Replace(heir)
	}
	return donors
}

// leastWantedFirst orders each output's donors so that it leaves to the others what they need:
// new weights could go over their moments, but the new moments could go nowhere else.
func leastWantedFirst(donors [][]int) {
	wanted := map[int]int{}
	for _, input := range slices.Concat(donors...) {
		wanted[input]++
	}
	for _, inputs := range donors {
		slices.SortStableFunc(inputs, func(a, b int) int { return wanted[a] - wanted[b] })
	}
}

// overwrite makes a writer wait for all who read v, apart from one group, if
// that cannot make a cycle: they all come earlier, or nothing waits for the writer.
func (f *fuser) overwrite(v *plan.Value, apart, writer *group) bool {
	for _, g := range slices.Backward(f.readers[v]) {
		if g != apart && (g.id >= writer.id || g.deferred) {
			if g == writer || writer.pinned {
				return false
			}
			writer.deferred = true
		}
	}
	for _, g := range f.readers[v] {
		if g != apart {
			writer.waitsFor, g.pinned = append(writer.waitsFor, g), true
		}
	}
	return true
}

// donors returns the inputs whose memory v can be written to. changed says
// whether later groups may go on to update it.
func (f *fuser) donors(v *plan.Value, changed bool) []int {
	if len(f.writers[v]) == 0 {
		return nil
	}
	g := f.writers[v][0]
	if from, _ := g.Copy(); from != nil {
		if from.Level == plan.Input && (!changed || f.overwrite(from, g, f.lastWriter(v))) {
			return []int{from.At}
		}
		return nil
	}
	var inputs []int
	for _, input := range g.Needs() {
		if input.Level == plan.Input && input.Size == v.Size && input.DType.Size() == v.DType.Size() &&
			!slices.Contains(inputs, input.At) && readsFirst(g.Group, input, v) && f.overwrite(input, g, g) {
			inputs = append(inputs, input.At)
		}
	}
	return inputs
}

// readsFirst reports whether a group writes all of v, and reads no element of
// input after it has written the same element of v.
func readsFirst(g *plan.Group, input, v *plan.Value) bool {
	var store *plan.Store
	for _, l := range g.Loops {
		done := store != nil
		if i := slices.IndexFunc(l.Stores, func(s plan.Store) bool { return s.To.Value == v }); i >= 0 {
			store = &l.Stores[i]
			space := l.Space
			if l.Dot != nil || l.Segments != nil {
				space = space[:l.Kept]
			}
			if done || store.Combiner != 0 || layouts.Product(space) != v.Size || !store.To.InRows(l.Space, g.Outer) {
				return false
			}
		}
		for _, t := range l.Reads() {
			switch {
			case t.From.Value != input:
			case done || t.Kind != plan.Read || !t.From.InRows(l.Space, g.Outer):
				return false
			case store != nil && (!t.From.Same(store.To.Strided, l.Space) || !slices.Contains(store.Term.All(), t)):
				return false
			}
		}
	}
	return store != nil
}
