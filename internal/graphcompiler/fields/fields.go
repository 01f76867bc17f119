// Package fields simplifies terms that move bit fields about, as those do that
// decode quantised weights. It finds where each bit of a result comes from, and
// then gets all bits that move the same way with one shift and one mask.
package fields

import (
	"math/bits"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/layouts"
)

// Source returns the term that stands for a Read, and the bit of that at which the element starts.
type Source func(read *plan.Term) (from *plan.Term, first int)

// Simplify returns a term with the value of t, for a kernel with so many lanes.
// It passes Reads and Indices through source, and leaves t alone.
func Simplify(t *plan.Term, lanes int, source Source) *plan.Term {
	s := simplifier{lanes, source, map[*plan.Term]lane{}}
	return s.term(t)
}

type simplifier struct {
	lanes  int
	source Source
	known  map[*plan.Term]lane
}

func (s simplifier) term(t *plan.Term) *plan.Term { return s.lane(t).term(t.DType, all) }

func (s simplifier) lane(t *plan.Term) lane {
	l, ok := s.known[t]
	if !ok {
		l = s.follow(t).extended(t.DType)
		s.known[t] = l
	}
	return l
}

// follow returns t's own bits, whatever lies above them.
func (s simplifier) follow(t *plan.Term) lane {
	switch t.Kind {
	case plan.Scalar:
		return laneOf(t)
	case plan.Read, plan.Index:
		from, first := s.source(t)
		return laneOf(from).down(first, bit{})
	case plan.Word:
		var word lane
		for i, part := range t.Args {
			l, width := s.lane(part), 32/len(t.Args)
			copy(word[i*width:], l[:width])
		}
		return word
	case plan.Table:
		return laneOf(s.table(t))
	}
	if l, ok := s.apply(t); ok {
		return l
	}
	if t.Op == graph.OpConvert && t.Args[0].DType.Is(layouts.Integer) {
		s.known[t.Args[0]] = s.lane(t.Args[0]).fromJoinedBytes()
	}
	rebuilt := *t
	rebuilt.Args = nil
	for _, arg := range t.Args {
		rebuilt.Args = append(rebuilt.Args, s.term(arg))
	}
	return laneOf(s.tabulated(&rebuilt, s.lane(t.Args[0])))
}

// tabulated returns t, or a lookup of its values if it makes floats from one
// field that can number the lanes. That takes no mask, and any further ops are free.
func (s simplifier) tabulated(t *plan.Term, operand lane) *plan.Term {
	x, function := t.Args[0], *t
	if t.DType != layouts.Float32 || slices.ContainsFunc(t.Args[1:], func(arg *plan.Term) bool { return arg.Kind != plan.Scalar }) {
		return t
	}
	if function.Args = slices.Clone(t.Args); x.Kind == plan.Shuffled {
		function.Args[0] = x.Args[1]
		return &plan.Term{Kind: plan.Shuffled, DType: t.DType, Args: []*plan.Term{x.Args[0], &function}}
	}
	first, numbers := operand[0], &plan.Term{Kind: plan.LaneNumber, DType: layouts.Int32}
	for i, b := range operand {
		if b.of == nil {
			continue
		}
		if operand[i].of, operand[i].index = numbers, b.index-first.index; b.of != first.of || b.index < first.index || 1<<operand[i].index >= s.lanes {
			return t
		}
	}
	if first.of == nil || !x.DType.Is(layouts.Integer) {
		return t
	}
	function.Args[0] = operand.term(x.DType, all)
	index := laneOf(first.of).down(int(first.index), bit{}).term(layouts.Int32, uint32(s.lanes-1))
	return &plan.Term{Kind: plan.Shuffled, DType: t.DType, Args: []*plan.Term{index, &function}}
}

// apply returns the result of an op that only moves, clears or flips bits.
func (s simplifier) apply(t *plan.Term) (lane, bool) {
	x, from := s.lane(t.Args[0]), t.Args[0].DType
	switch {
	case t.Op == graph.OpSelect:
		choice, known := x.constant()
		return s.lane(t.Args[2-min(choice, 1)]), known
	case t.Op == graph.OpBitcast:
		return x, true
	case !t.DType.Is(layouts.Integer) || !from.Is(layouts.Integer):
		return x, false
	case len(t.Args) == 1:
		return x, t.Op == graph.OpConvert
	}
	y := s.lane(t.Args[1])
	count, known := y.constant()
	switch count = min(count, 32); {
	case t.Op == graph.OpShiftLeft:
		return x.up(int(count)), known
	case t.Op == graph.OpShiftRight && from.Is(layouts.Signed):
		return x.down(int(count), x[31]), known
	case t.Op == graph.OpShiftRight:
		return x.down(int(count), bit{}), known
	}
	for i := range x {
		if x[i], known = combine(t.Op, x[i], y[i]); !known {
			return x, false
		}
	}
	return x, true
}

// table spares a lookup its bounds check, and the mask too if the lookup ignores the same bits.
func (s simplifier) table(t *plan.Term) *plan.Term {
	rebuilt, index, entries, care := *t, s.lane(t.Args[0]), t.From.Windows, all
	if entries&(entries-1) == 0 && !slices.ContainsFunc(index[bits.Len(uint(entries-1)):], func(b bit) bool { return b != bit{} }) {
		if rebuilt.InRange = true; entries == s.lanes || entries == 2*s.lanes {
			care = uint32(entries - 1)
		}
	}
	rebuilt.Args = []*plan.Term{index.term(layouts.Int32, care)}
	return &rebuilt
}
