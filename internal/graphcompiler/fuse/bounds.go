package fuse

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/layouts"
)

// This file lets a band skip what masks hide. It finds the masked axis in each loop, through
// the values that they pass on. The rest of that axis can be left out if nothing that
// varies along it leaves the band, and each reduction over it is of something neutral there.

// within returns the term of a Within, and notes its bounds.
func (r *resolver) within(n *graph.Node, at layouts.Strided) *plan.Term {
	along := make([]int, n.Shape.Rank())
	along[len(along)-1] = 1
	position := plan.Access{Strided: r.through(at, n, layouts.Strided{Strides: along})}
	b := plan.Bound{Of: r.term(n.Args[0], at), Op: n.Op, First: r.term(n.Args[1], at), End: r.term(n.Args[2], at),
		Position: &plan.Term{Kind: plan.Index, DType: layouts.Int32, From: position}}
	r.loop.Bounds = append(r.loop.Bounds, b)
	return b.Of
}

// skipper works out the Skip of each of a group's loops.
type skipper struct {
	*plan.Group
	length  int                      // of the masked axis
	strides map[*plan.Value]int      // along it
	neutral map[*plan.Value]graph.Op // outside the bounds
}

// skipMasked sets the skips of a group's loops, or else drops their bounds.
func skipMasked(g *plan.Group) {
	if !slices.ContainsFunc(g.Loops, (*plan.Loop).IsBounded) {
		return
	}
	s := skipper{Group: g, strides: map[*plan.Value]int{}, neutral: map[*plan.Value]graph.Op{}}
	sound := !slices.ContainsFunc(g.Loops, func(l *plan.Loop) bool { return !s.seed(l) })
	for range g.Loops {
		sound = sound && !slices.ContainsFunc(g.Loops, func(l *plan.Loop) bool { return !s.spread(l) })
	}
	if !sound || slices.ContainsFunc(g.Loops, func(l *plan.Loop) bool { return l.Skip.Unit > 0 && !s.harmless(l) }) {
		for _, l := range g.Loops {
			l.Unbound()
		}
	}
}

// seed finds the axis that a loop's own bounds are on. They must be ready before the group starts.
func (s *skipper) seed(l *plan.Loop) bool {
	for _, b := range l.Bounds {
		axis := slices.Index(b.Position.From.Strides, 1)
		if axis < 0 || len(b.Position.From.Varying(l.Space, 0, len(l.Space))) != 1 || b.Position.From.Offset != 0 {
			return false
		}
		if s.length == 0 {
			s.length = l.Space[axis]
		}
		for _, t := range []*plan.Term{b.First, b.End} {
			if t.Kind != plan.Scalar && (t.Kind != plan.Read || t.From.Strides[axis] != 0 || slices.Contains(s.Writes(), t.From.Value)) {
				return false
			}
		}
		if l.Space[axis] != s.length || !s.set(l, axis) {
			return false
		}
	}
	return true
}

// set has a loop skip along an axis, if it can: a product only along its columns, all its depth, or rows that sum bands.
func (s *skipper) set(l *plan.Loop, axis int) bool {
	skip := plan.Skip{Axis: axis, Unit: 1}
	if l.Dot != nil {
		m, n, k := l.Axes()
		if axis == k {
			skip.Unit = l.Dot.Words.Depths()
		}
		if axis != n && (axis != m || !l.SumsBands()) && (axis != k || l.InnerDepth() > 1) {
			return false
		}
	}
	if axis < s.Outer || l.Scans() || l.Segments != nil || l.Space[axis]*skip.Unit != s.length || l.Skip.Unit > 0 && l.Skip != skip {
		return false
	}
	l.Skip = skip
	return true
}

// spread carries the masked axis between a loop and the values that the group writes.
func (s *skipper) spread(l *plan.Loop) bool {
	accesses := l.Accesses()
	if l.SumsBands() { // it writes all of its results
		accesses = accesses[:len(l.Reads())]
	}
	for _, a := range accesses {
		if l.Skip.Unit > 0 && s.strides[a.Value] == 0 && slices.Contains(s.Writes(), a.Value) {
			s.strides[a.Value] = a.Strides[l.Skip.Axis] / l.Skip.Unit
		}
		stride := s.strides[a.Value]
		if stride == 0 {
			continue
		}
		// One axis walks the masked one, and the others must not move along it.
		axis, period := -1, stride*s.length
		within := a.Offset % period
		for i, extent := range l.Space {
			if extent > 1 && a.Strides[i]*extent == period {
				axis = i
			} else {
				within += (a.Strides[i]%period + period) % period * (extent - 1)
			}
		}
		if axis < 0 || stride < 0 || a.Windows > 0 || !s.set(l, axis) || within >= stride*l.Skip.Unit {
			return false
		}
	}
	return true
}

// harmless reports whether a loop's results are the same without what it skips.
func (s *skipper) harmless(l *plan.Loop) bool {
	if l.SumsBands() && l.Skip.Axis == l.Kept-1 {
		return s.neutralFor(l, l.Dot.Right) == graph.OpAdd
	}
	if l.Dot != nil && l.Skip.Axis >= l.Kept || l.SumsBands() {
		return s.neutralFor(l, l.Dot.Left) == graph.OpAdd
	}
	for _, store := range l.Stores {
		op := s.neutralFor(l, store.Term)
		if store.To.Strides[l.Skip.Axis] == 0 {
			if op != store.Combiner {
				return false
			}
		} else if store.To.Value.Level != plan.Band {
			return false
		} else if store.Combiner == 0 {
			s.neutral[store.To.Value] = op
		}
	}
	return true
}

// neutralFor returns the reduction, if any, to which a term makes no difference outside the bounds.
func (s *skipper) neutralFor(l *plan.Loop, t *plan.Term) graph.Op {
	zero := func(t *plan.Term) bool { return s.neutralFor(l, t) == graph.OpAdd }
	if i := slices.IndexFunc(l.Bounds, func(b plan.Bound) bool { return b.Of == t }); i >= 0 {
		return l.Bounds[i].Op
	}
	switch {
	case t.Kind == plan.Read:
		return s.neutral[t.From.Value]
	case t.Op == graph.OpConvert && t.DType.Is(layouts.Float), t.Kind == plan.Word:
		return s.neutralFor(l, t.Args[0])
	case t.Op == graph.OpMul && (zero(t.Args[0]) || t.Args[1] != t.Args[0] && zero(t.Args[1])):
		return graph.OpAdd
	}
	return 0
}
