package plan

import (
	"github.com/kiln/kiln/graphcompiler/graph"
)

// Bound says that a term makes no difference to a reduction by Op, wherever
// Position lies outside the range from First to End.
type Bound struct {
	Of                   *Term
	Op                   graph.Op
	First, End, Position *Term
}

// Skip has a loop visit only a part of one axis: that which holds the ranges of
// all the Bounds in its group, over the rows of a task.
type Skip struct {
	Axis int
	Unit int // positions in one step along it, or 0 if nothing is skipped
}

// Along reports whether the loop skips along an axis.
func (s Skip) Along(axis int) bool { return s.Unit > 0 && s.Axis == axis }

// Unbound drops the loop's bounds.
func (l *Loop) Unbound() { l.Bounds, l.Skip, l.terms = nil, Skip{}, nil }

// IsBounded reports whether the loop has bounds.
func (l *Loop) IsBounded() bool { return len(l.Bounds) > 0 }
