package fields

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/layouts"
)

// bit is one of a term's bits, or 0 if there is no term, which may be flipped.
type bit struct {
	of      *plan.Term
	index   int8
	flipped bool
}

// lane is the bits of a 32-bit lane, the lowest first.
type lane [32]bit

const all = ^uint32(0)

func laneOf(t *plan.Term) (l lane) {
	for i := range l {
		if l[i] = (bit{of: t, index: int8(i)}); t.Kind == plan.Scalar {
			l[i] = bit{flipped: t.Bits>>i&1 != 0}
		}
	}
	return l.extended(t.DType)
}

// extended returns the lane that holds l's lowest bits as an element of a type.
func (l lane) extended(t layouts.DType) lane {
	spare := 32 - 8*t.Size()
	if t.Is(layouts.Signed) {
		return l.up(spare).down(spare, l[31-spare])
	}
	return l.up(spare).down(spare, bit{})
}

func (l lane) up(count int) (moved lane) {
	copy(moved[count:], l[:])
	return moved
}

func (l lane) down(count int, fill bit) (moved lane) {
	for i := copy(moved[:], l[count:]); i < len(moved); i++ {
		moved[i] = fill
	}
	return moved
}

// where returns the mask of the bits for which something holds.
func (l lane) where(holds func(i int, b bit) bool) (mask uint32) {
	for i, b := range l {
		if holds(i, b) {
			mask |= 1 << i
		}
	}
	return mask
}

// constant returns the flips, which are the value if no bit comes from a term.
func (l lane) constant() (value uint32, known bool) {
	return l.where(func(_ int, b bit) bool { return b.flipped }), l.where(func(_ int, b bit) bool { return b.of != nil }) == 0
}

// combine applies a bitwise op, if one of the bits is a constant.
func combine(op graph.Op, x, y bit) (bit, bool) {
	if x.of == nil {
		x, y = y, x
	}
	switch {
	case y.of != nil || op != graph.OpAnd && op != graph.OpOr && op != graph.OpXor:
		return x, false
	case op == graph.OpXor:
		x.flipped = x.flipped != y.flipped
	case y.flipped == (op == graph.OpOr):
		x = y
	}
	return x, true
}

// term returns a term of a type that has those of l's bits that anyone cares about.
func (l lane) term(t layouts.DType, care uint32) *plan.Term {
	flips, _ := l.constant()
	switch first := l[0].of; {
	case l.where(func(_ int, b bit) bool { return b.of != nil })&care == 0:
		return scalar(t, flips)
	case first != nil && laneOf(first) == l:
		return as(t, first)
	case care == all && l[31].of != nil && l[30] == l[31]: // a sign, which comes down from the top
		count := 1
		for count < 31 && l[30-count] == l[31] {
			count++
		}
		return as(t, with(graph.OpShiftRight, l.up(count).term(layouts.Int32, all<<count), uint32(count)))
	}
	var joined *plan.Term
	for i, done := 0, ^care; i < len(l); i++ {
		if l[i].of == nil || done>>i&1 != 0 {
			continue
		}
		part, mask := l.alike(i, care)
		if done |= mask; joined != nil {
			part = apply(graph.OpOr, joined, part)
		}
		joined = part
	}
	if flips&care != 0 {
		joined = with(graph.OpXor, joined, flips)
	}
	return as(t, joined)
}

// alike returns the bits that move as far as one does, from the same term, and their mask.
func (l lane) alike(one int, care uint32) (*plan.Term, uint32) {
	from, rise := l[one].of, one-int(l[one].index)
	mask := l.where(func(i int, b bit) bool { return b.of == from && i-int(b.index) == rise })
	part, brought := as(layouts.Uint32, from), laneOf(from).where(func(_ int, b bit) bool { return b.of != nil })
	if rise > 0 {
		part, brought = with(graph.OpShiftLeft, part, uint32(rise)), brought<<rise
	} else if rise < 0 {
		part, brought = with(graph.OpShiftRight, part, uint32(-rise)), brought>>-rise
	}
	if brought&care&^mask != 0 {
		part = apply(graph.OpAnd, scalar(part.DType, mask), part) // the last operand may stay in memory
	}
	return part, mask
}

// as returns a lane's bits as another type, which costs nothing.
func as(t layouts.DType, x *plan.Term) *plan.Term {
	if x.DType == t {
		return x
	}
	return &plan.Term{Kind: plan.Retyped, DType: t, Args: []*plan.Term{x}}
}

func apply(op graph.Op, args ...*plan.Term) *plan.Term {
	return &plan.Term{Kind: plan.Apply, DType: args[0].DType, Op: op, Args: args}
}

func with(op graph.Op, x *plan.Term, c uint32) *plan.Term {
	return apply(op, x, scalar(x.DType, c))
}

func scalar(t layouts.DType, bits uint32) *plan.Term {
	return &plan.Term{Kind: plan.Scalar, DType: t, Bits: uint64(bits) & (1<<(8*t.Size()) - 1)}
}

// fromJoinedBytes returns l as one byte of a word whose others are made in the same way
// from the neighbouring bytes, if l joins fields. Four codes then share the joining.
func (l lane) fromJoinedBytes() lane {
	var word lane
	place, joins := l[0].index/8, false
	for i, b := range l {
		if b == (bit{}) {
			continue
		}
		if b.of == nil || b.of.DType != layouts.Uint32 || i >= 8 || b.index/8 != place {
			return l
		}
		joins = joins || b.of != l[0].of
		for j := range 4 {
			word[8*j+i] = bit{b.of, b.index%8 + int8(8*j), b.flipped}
		}
	}
	if !joins {
		return l
	}
	joined := laneOf(word.term(layouts.Uint32, all)).down(8*int(place), bit{})
	for i, b := range l {
		if b.of != nil {
			l[i] = joined[i]
		}
	}
	return l
}
