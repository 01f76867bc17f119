package plan

import (
	"slices"

	"github.com/kiln/kiln/layouts"
)

// This file is about products whose depth is the rows of their group, as in the gradient of
// attention's keys. A task takes band after band, and keeps the sums from one to the next.

// Summing returns a product with its depth moved to the end of its batch. That leaves a depth of one.
func (l *Loop) Summing() *Loop {
	m, _, k := l.Axes()
	move := func(axes []int, depth int) []int { return slices.Concat(axes[:m], axes[k:], axes[m:k], []int{depth}) }
	copies := map[*Term]*Term{}
	for _, t := range l.Terms() {
		c := *t
		c.Args = nil
		for _, arg := range t.Args {
			c.Args = append(c.Args, copies[arg])
		}
		copies[t] = &c
	}
	summing := &Loop{Space: move(l.Space, 1), Kept: len(l.Space), Stores: slices.Clone(l.Stores),
		Dot: &Dot{Left: copies[l.Dot.Left], Right: copies[l.Dot.Right], Summed: true}}
	for i, s := range l.Stores {
		summing.Stores[i].Term = copies[s.Term]
	}
	summing.Remap(func(s layouts.Strided) layouts.Strided {
		return layouts.Strided{Offset: s.Offset, Strides: move(s.Strides, 0)}
	})
	return summing
}

// SumsBands reports whether the loop is a product that Summing has made.
func (l *Loop) SumsBands() bool { return l.Dot != nil && l.Dot.Summed }

// Summed returns how many of the outer axes, the last ones, a task walks whole.
func (g *Group) Summed() (axes int) {
	if i := slices.IndexFunc(g.Loops, (*Loop).SumsBands); i >= 0 {
		for axes < g.Outer && g.Loops[i].Stores[0].To.Strides[g.Outer-1-axes] == 0 {
			axes++
		}
	}
	return axes
}

// Bands returns how many chunks a task takes.
func (g *Group) Bands() int { return layouts.Product(g.Grid()[g.Outer-g.Summed():]) }
