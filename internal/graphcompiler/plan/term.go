package plan

import (
	"slices"
	"sync"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// TermKind says what a term is.
type TermKind uint8

// The kinds of term.
const (
	Apply   TermKind = iota + 1 // Op on Args
	Read                        // the element at From, converted to DType
	Lookup                      // as Read, in the window that the Read Args[0] names
	Table                       // as Lookup, for a few windows of one element, and any term as Args[0]
	Scalar                      // Bits
	Index                       // the position that From's map gives
	Philox                      // the random word at that position, given the key and the counter as Args
	Word                        // the bits of the narrow Args side by side, the first lowest
	Product                     // the result of the loop's Dot

	// A schedule makes these, for a product in groups.

	Retyped    // the lane of Args[0], as it is
	LaneNumber // 0, 1, 2, …
	Shuffled   // the lane of Args[1] that the lowest bits of Args[0] number
	Choice     // that of Args which From's map gives
	Record     // a list of words: those that From's windows of one element fill
	Entry      // the item that From's map gives of Args[0], which is a Choice or a Record
)

// Term is a value at each point of a loop. Terms may share operands.
type Term struct {
	Kind  TermKind
	DType layouts.DType
	Op    graph.Op
	Args  []*Term
	From  Access
	Bits  uint64

	InRange bool // a Table may ignore all but the bits that number its windows
}

// Terms returns each of the loop's terms once, after its operands.
func (l *Loop) Terms() []*Term {
	if l.terms != nil {
		return l.terms
	}
	var roots []*Term
	if l.Dot != nil {
		roots = l.Dot.operands()
	}
	for _, b := range l.Bounds {
		roots = append(roots, b.First, b.End, b.Position)
	}
	if l.Segments != nil {
		roots = append(roots, l.Segments)
	}
	for _, s := range l.Stores {
		if roots = append(roots, s.Term); s.Number != nil {
			roots = append(roots, s.Number)
		}
	}
	l.terms = reached(roots...)
	l.reads = slices.DeleteFunc(slices.Clone(l.terms), func(t *Term) bool { return t.From.Value == nil })
	return l.terms
}

// All returns t and each term under it.
func (t *Term) All() []*Term { return reached(t) }

var termSets = sync.Pool{New: func() any { return map[*Term]bool{} }}

func reached(roots ...*Term) []*Term {
	seen := termSets.Get().(map[*Term]bool)
	defer termSets.Put(seen)
	defer clear(seen)
	terms := make([]*Term, 0, 8)
	var visit func(*Term)
	visit = func(t *Term) {
		if !seen[t] {
			seen[t] = true
			for _, arg := range t.Args {
				visit(arg)
			}
			if t.From.Window != nil {
				visit(t.From.Window)
			}
			terms = append(terms, t)
		}
	}
	for _, t := range roots {
		visit(t)
	}
	return terms
}

// Reads returns the loop's reads from memory.
func (l *Loop) Reads() []*Term {
	l.Terms()
	return l.reads
}

// Accesses returns where the loop reads and writes.
func (l *Loop) Accesses() []Access {
	all := make([]Access, 0, len(l.Reads())+len(l.Stores))
	for _, t := range l.Reads() {
		all = append(all, t.From)
	}
	for _, s := range l.Stores {
		all = append(all, s.To)
	}
	return all
}

// Widest returns the size of the loop's widest element type, and at least that of a lane.
func (l *Loop) Widest() int {
	widest := 4
	for _, t := range l.Terms() {
		widest = max(widest, t.DType.Size())
	}
	return widest
}

// Cut divides an axis in two.
func (l *Loop) Cut(c layouts.Cut) {
	if c.Axis < l.Kept {
		l.Kept++
	}
	l.Space = c.Space(l.Space)
	l.Remap(c.Map)
}

// Remap changes every index map of the loop.
func (l *Loop) Remap(change func(layouts.Strided) layouts.Strided) {
	for _, t := range l.Terms() {
		if t.From.Strides != nil {
			t.From.Strided = change(t.From.Strided)
		}
	}
	for i := range l.Stores {
		l.Stores[i].To.Strided = change(l.Stores[i].To.Strided)
	}
}

// costs holds the operations that take more than one instruction's time.
var costs = map[graph.Op]int{
	graph.OpDiv: 6, graph.OpSqrt: 8, graph.OpMax: 2, graph.OpMin: 2, graph.OpConvert: 2,
	graph.OpExp: 16, graph.OpExpm1: 20, graph.OpLogistic: 22, graph.OpTanh: 24, graph.OpErf: 30,
	graph.OpLog: 24, graph.OpLog1p: 28, graph.OpSin: 34, graph.OpCos: 32, graph.OpPow: 80, graph.OpAtan2: 38, graph.OpRem: 22,
}

const philoxCost = 48

// Draws reports whether the loop makes random words.
func (l *Loop) Draws() bool {
	return slices.ContainsFunc(l.Terms(), func(t *Term) bool { return t.Kind == Philox })
}

// Cheap reports whether an op takes no longer than a load and a store.
func Cheap(op graph.Op) bool { return costs[op] <= 2 }

// Cost guesses at the vector instructions that one point of the loop takes, apart from a Dot's.
func (l *Loop) Cost() int {
	cost, terms := len(l.Stores), l.Terms()
	if l.IsBounded() {
		terms = terms[slices.Index(terms, l.Bounds[len(l.Bounds)-1].Position)+1:]
	}
	if l.Dot != nil {
		terms = terms[slices.Index(terms, l.Dot.Right)+1:]
	}
	for _, t := range terms {
		if t.Kind == Philox {
			cost += philoxCost
		} else if t.Kind != Scalar && t.Kind != Product {
			cost += max(costs[t.Op], 1)
		}
	}
	return cost
}

// Light reports whether the loop's terms are few enough to be repeated for each
// vector of a large tile, in the registers that it leaves.
func (l *Loop) Light() bool { return l.Cost() <= 12 }

// InRows reports whether a, over a space whose first outer axes count rows,
// stays inside the row of its value that has the same number.
func (a Access) InRows(space []int, outer int) bool {
	rows := layouts.Product(space[:outer])
	if a.Value.Size%rows != 0 || a.Window != nil && rows > 1 {
		return false
	}
	length := a.Value.Size / rows
	for axis, stride := outer-1, length; axis >= 0; axis, stride = axis-1, stride*space[axis] {
		if space[axis] > 1 && a.Strides[axis] != stride {
			return false
		}
	}
	least, greatest := layouts.Strided{Offset: a.Offset, Strides: a.Strides[outer:]}.Span(space[outer:])
	return least >= 0 && greatest < length
}
