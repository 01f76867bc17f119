package plan

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// Group is a call, or what one kernel computes. Its loops share their first
// Outer axes, along which no loop reads another's results: a task runs them all,
// one after another, on a chunk of those axes.
type Group struct {
	Loops    []*Loop
	Outer    int
	Schedule Schedule
	Call     *Call
	After    []*Value // that it waits for without reading them
}

// Call runs a While, an If or a routine. A While's state is its Results, which it
// updates in place, and its Args are the operands that stay as they are. An If
// updates those of its Results that are also among its Args.
type Call struct {
	Kind          graph.Kind
	Callee        *graph.Callee
	Args, Results []*Value
}

// Needs returns the values that a group reads, updates or waits for, some of them more than once.
func (g *Group) Needs() []*Value {
	needs := slices.Clone(g.After)
	if g.Call != nil {
		return slices.Concat(needs, g.Call.Args, g.Call.Results)
	}
	for _, l := range g.Loops {
		for _, t := range l.Reads() {
			needs = append(needs, t.From.Value.Memory())
		}
		if l.Scatters() {
			needs = append(needs, l.Stores[0].To.Value)
		}
	}
	return needs
}

// Writes returns the values that a group writes.
func (g *Group) Writes() []*Value {
	if g.Call != nil {
		return g.Call.Results
	}
	var writes []*Value
	for _, l := range g.Loops {
		for _, s := range l.Stores {
			writes = append(writes, s.To.Value)
		}
	}
	return writes
}

// Parts returns, for each value that the loops read or write, the least run that holds all that they reach.
func (g *Group) Parts() map[*Value]Part {
	parts := map[*Value]Part{}
	for _, l := range g.Loops {
		for _, a := range l.Accesses() {
			p := a.Part(l.Space)
			if other, ok := parts[p.Value]; ok {
				p.First, p.End = min(p.First, other.First), max(p.End, other.End)
			}
			parts[p.Value] = p
		}
	}
	return parts
}

// Replace puts other values in the place of some.
func (g *Group) Replace(others map[*Value]*Value) {
	replace := func(v **Value) {
		if other := others[*v]; other != nil {
			*v = other
		}
	}
	lists := [][]*Value{g.After}
	if g.Call != nil {
		lists = append(lists, g.Call.Args, g.Call.Results)
	}
	for _, values := range lists {
		for i := range values {
			replace(&values[i])
		}
	}
	for _, l := range g.Loops {
		for _, t := range l.Reads() {
			replace(&t.From.Value)
		}
		for i := range l.Stores {
			replace(&l.Stores[i].To.Value)
		}
	}
}

// Copy returns the two values if all that a group does is to make one the same as the other.
func (g *Group) Copy() (from, to *Value) {
	if len(g.Loops) != 1 || len(g.Loops[0].Stores) != 1 {
		return nil, nil
	}
	space, s := g.Loops[0].Space, g.Loops[0].Stores[0]
	if t, size := s.Term, layouts.Product(space); t.Kind == Read && s.Combiner == 0 && s.Number == nil &&
		t.From.Same(s.To.Strided, space) && t.From.Value.Size == size && s.To.Value.Size == size {
		return t.From.Value, s.To.Value
	}
	return nil, nil
}

// Grid returns the number of chunks along each outer axis.
func (g *Group) Grid() []int {
	grid := make([]int, g.Outer)
	for a, chunk := range g.Schedule.Chunks {
		grid[a] = ints.CeilDiv(g.Loops[0].Space[a], chunk)
	}
	return grid
}

// Tasks returns the number of tasks.
func (g *Group) Tasks() int { return layouts.Product(g.Grid()) / g.Bands() * max(g.Schedule.Owners, 1) }

// Widest returns the size of the group's widest element type, which sets its number of lanes.
func (g *Group) Widest() int {
	widest := 0
	for _, l := range g.Loops {
		widest = max(widest, l.Widest())
	}
	return widest
}
