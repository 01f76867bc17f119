package plan

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
)

// This file is how a scatter's tasks share its result. The axes along which the
// window's number changes count edges, and the others cover a window.

// MostPrefetched is how many elements of a scatter's row are prefetched. The hardware follows on from there.
const MostPrefetched = 512

// EdgeAxis returns the last axis that counts a scatter's edges, or -1 if it has one window.
func (l *Loop) EdgeAxis() int {
	if l.Scatters() {
		for a := range slices.Backward(l.Space) {
			if l.countsEdges(a) {
				return a
			}
		}
	}
	return -1
}

func (l *Loop) countsEdges(axis int) bool {
	return l.Stores[0].Number.From.Strides[axis] != 0 && l.Space[axis] > 1
}

// EdgeByEdge reports whether a scatter's tiles of some sizes each hold only one edge.
func (l *Loop) EdgeByEdge(sizes []int) bool {
	for a, size := range sizes {
		if size > 1 && l.countsEdges(a) {
			return false
		}
	}
	return true
}

// WindowsApart reports whether no two of a scatter's windows have an element in common.
func (l *Loop) WindowsApart() bool {
	type axis struct{ stride, extent int }
	to := l.Stores[0].To
	axes := []axis{{max(to.Step, -to.Step), to.Windows}}
	for a, stride := range to.Strides {
		if !l.countsEdges(a) {
			axes = append(axes, axis{max(stride, -stride), l.Space[a]})
		}
	}
	slices.SortFunc(axes, func(a, b axis) int { return cmp.Compare(a.stride, b.stride) })
	reach := 0
	for _, a := range axes {
		if a.extent > 1 && a.stride <= reach {
			return false
		}
		reach += a.stride * (a.extent - 1)
	}
	return true
}

// Serial reports whether some tasks may write the same elements, and so must run one after another.
func (g *Group) Serial() bool { return len(g.Loops) > 0 && g.Loops[0].EdgeAxis() >= 0 }

// Chain returns how many consecutive tasks one thread must run in order. A scatter has
// a chain for each owner and each part of a window, if its windows lie apart.
func (g *Group) Chain() int {
	switch {
	case !g.Serial():
		return 1
	case !g.Loops[0].WindowsApart():
		return g.Tasks()
	}
	length := 1
	for a, tasks := range g.Grid() {
		if g.Loops[0].countsEdges(a) {
			length *= tasks
		}
	}
	return length
}

// ChainAxes returns a scatter's axes in an order that keeps the tasks of a chain together.
func (g *Group) ChainAxes() []int {
	var window, edges []int
	l := g.Loops[0]
	for a := range g.Outer {
		if l.countsEdges(a) || !l.WindowsApart() {
			edges = append(edges, a)
		} else {
			window = append(window, a)
		}
	}
	return append(window, edges...)
}

// keepsEdgeOrder reports whether a task that takes several edges is done with them before a later edge may overwrite theirs.
func (g *Group) keepsEdgeOrder() bool {
	l, several := g.Loops[0], false
	for a, chunk := range g.Schedule.Chunks {
		if several && chunk < l.Space[a] && (l.countsEdges(a) || !l.WindowsApart()) {
			return l.Stores[0].Combiner != graph.OpCopy
		}
		several = several || chunk > 1 && l.countsEdges(a)
	}
	return true
}

// mayHaveOwners reports whether a group can be shared out by the windows' numbers.
func (g *Group) mayHaveOwners() bool {
	return g.Serial() && g.Loops[0].WindowsApart() && g.Loops[0].EdgeByEdge(g.Schedule.Tiles[0].Sizes)
}
