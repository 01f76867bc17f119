package lower

import (
	"math"
	"math/bits"
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/tile"
	"github.com/kiln/kiln/layouts"
)

// This file is how a nest walks a scatter's edges one at a time.

// inGroups is how many edges have their numbers read before any is stored. A load
// may have to wait until the addresses of all earlier stores are known.
const inGroups = 4

// push emits the axis that counts edges, and all inside it.
func (n *nest) push(axis int, part tile.Range) {
	if n.group.Schedule.Owners > 1 {
		list := n.Scratch(layouts.Int32, n.group.Schedule.Chunks[axis])
		count := n.listOwned(axis, part, list)
		edge := func(i ir.Value) ir.Value { return n.Add(part.First, n.LoadIndex(list, i)) }
		n.Loop(n.Int(0), count, 1, func(i ir.Value) {
			n.visit(axis, edge(i), n.lead > 0, func() ir.Value { return edge(n.PickLess(n.Plus(i, n.lead), n.Plus(count, -1))) })
		})
		return
	}
	lead := n.PickLess(n.Sub(n.Int(n.loop.Space[axis]), part.End), n.Int(n.lead))
	walk := func(trusted, prefetch bool) func() {
		return func() {
			n.trusted = trusted
			together := 1
			if trusted {
				together = inGroups
			}
			part.Walk(n.Builder, together, func(first ir.Value, count int) {
				if trusted {
					n.prefetchEdge(axis, n.Plus(first, n.group.Schedule.Chunks[axis]))
				}
				ends := make([]ir.Value, count)
				for i := range ends {
					ends[i] = n.endOf(axis, n.Plus(first, i))
				}
				for i, end := range ends {
					edge := n.Plus(first, i)
					n.end = end
					n.visit(axis, edge, prefetch, func() ir.Value { return n.Add(edge, lead) })
				}
			})
			n.end = 0
			n.trusted = false
		}
	}
	if !n.paysForSurvey(axis) {
		walk(false, n.lead > 0)()
		return
	}
	astray, apart := n.survey(axis, part)
	n.Branch(n.Int(0), astray, walk(false, n.lead > 0), func() { n.Branch(n.Int(0), apart, walk(true, true), walk(true, false)) })
}

// prefetchEdge asks for all that lies along the edges. The next task's survey would wait for the
// numbers with nothing else to do, and random misses crowd out the hardware's own prefetches.
func (n *nest) prefetchEdge(axis int, edge ir.Value) {
	n.enterEdge(axis, edge)
	for _, t := range n.loop.Reads() {
		if t.Kind == plan.Read && t.From.Strides[axis] != 0 {
			from := n.place(t.From)
			n.Prefetch(from.buffer, n.index(from, n.origin))
		}
	}
}

// endOf reads the number of the window that an edge leads to.
func (n *nest) endOf(axis int, edge ir.Value) ir.Value {
	n.enterEdge(axis, edge)
	return n.points()[0].number(n.loop.Stores[0].Number, 0)
}

func (n *nest) visit(axis int, edge ir.Value, prefetch bool, later func() ir.Value) {
	if prefetch {
		if n.enterEdge(axis, later()); n.lane > axis {
			n.sizes[n.lane] = min(n.group.Schedule.Chunks[n.lane], plan.MostPrefetched)
		}
		n.prefetchWindows(0)
	}
	n.origin[axis], n.sizes[axis] = edge, 1
	n.parallel(axis + 1)
}

// numbered is an access to windows, and the read of their numbers.
type numbered struct {
	plan.Access
	number *plan.Term
}

func (n *nest) numbered() (all []numbered) {
	for _, t := range n.loop.Reads() {
		if t.Kind == plan.Lookup {
			all = append(all, numbered{t.From, t.Args[0]})
		}
	}
	if s := n.loop.Stores[0]; s.Number != nil {
		all = append(all, numbered{s.To, s.Number})
	}
	return all
}

// paysForSurvey reports whether checking the numbers is much of an edge's work, and can be done by vectors.
func (n *nest) paysForSurvey(axis int) bool {
	const manyEdges = 1 << 10
	return n.loop.Space[axis] >= manyEdges && n.wholeVectors(axis) &&
		layouts.Product(n.loop.Space[axis+1:]) <= n.Lanes() && !slices.ContainsFunc(n.numbered(), func(a numbered) bool {
		return !inVectors(a) || slices.ContainsFunc(a.number.From.Strides[axis+1:], func(stride int) bool { return stride != 0 })
	})
}

// survey returns two indices, which are positive if any of a task's numbers is out of range,
// and if they lie so far apart that their windows need prefetching.
func (n *nest) survey(axis int, part tile.Range) (astray, apart ir.Value) {
	exceeds := func(limit int, x ir.Value) ir.Value { return n.Less(n.Number(ir.U32, float64(limit)), x) }
	windows, none := n.numbered(), n.Bits(ir.Mask, 0)
	firsts := make([]ir.Value, len(windows))
	for i, a := range windows {
		firsts[i] = n.numbers(a.number, axis, part.First, 1)
	}
	found := part.Carry(n.Builder, n.Lanes(), []ir.Value{none, none}, func(edge ir.Value, count int, found []ir.Value) []ir.Value {
		found = slices.Clone(found)
		for i, a := range windows {
			x, reach := n.numbers(a.number, axis, edge, count), 2*cachedTable/max(a.Step, -a.Step, 1)/a.Value.DType.Size()
			found[0] = n.Or(found[0], exceeds(a.Windows-1, x))
			found[1] = n.Or(found[1], exceeds(2*reach, n.Add(n.Sub(x, firsts[i]), n.Number(ir.U32, float64(reach)))))
		}
		return found
	})
	flag := func(mask ir.Value) ir.Value {
		return n.WhenAny(mask, []ir.Value{n.Int(0)}, func() []ir.Value { return []ir.Value{n.Int(1)} })[0]
	}
	if n.lead == 0 {
		return flag(found[0]), n.Int(0)
	}
	return flag(found[0]), flag(found[1])
}

// enterEdge moves to the first tile that the task has of an edge.
func (n *nest) enterEdge(axis int, edge ir.Value) {
	n.origin[axis], n.sizes[axis] = edge, 1
	for a := axis + 1; a < len(n.sizes); a++ {
		n.origin[a], n.sizes[a] = n.chunk[a].First, min(n.tiles[a], n.loop.Space[a])
	}
}

// listOwned lists the edges that lead to the windows of the task's owner, and returns
// how many there are. A branch on each would be a toss-up.
func (n *nest) listOwned(axis int, part tile.Range, list ir.Buffer) ir.Value {
	s := n.loop.Stores[0]
	owned := n.Scratch(layouts.Int32, n.group.Schedule.Chunks[axis])
	mark := func(edge, ends ir.Value, count int) {
		n.Store(owned, n.Sub(edge, part.First), n.Bitcast(ir.I32, toLanes(n.Builder, n.owns(ends))), count)
	}
	if inVectors(numbered{s.To, s.Number}) && n.wholeVectors(axis) {
		part.Walk(n.Builder, n.Lanes(), func(edge ir.Value, count int) { mark(edge, n.numbers(s.Number, axis, edge, count), count) })
	} else {
		n.Loop(part.First, part.End, 1, func(edge ir.Value) { mark(edge, n.Splat(ir.U32, n.endOf(axis, edge)), 1) })
	}
	together := 1
	if n.wholeVectors(axis) {
		together = inGroups
	}
	return part.Carry(n.Builder, together, []ir.Value{n.Int(0)}, func(edge ir.Value, count int, listed []ir.Value) []ir.Value {
		first, flags, next := n.Sub(edge, part.First), make([]ir.Value, count), listed[0]
		for i := range flags {
			flags[i] = n.LoadIndex(owned, n.Plus(first, i))
		}
		for i, flag := range flags {
			n.Store(list, next, n.Add(n.Splat(ir.I32, first), n.Number(ir.I32, float64(i))), 1)
			next = n.Add(next, flag)
		}
		return []ir.Value{next}
	})[0]
}

// owns returns which of some windows are the task's owner's. They are dealt out by a hash, as busy
// ones often lie together, and in runs, so that two owners seldom fetch the same cache lines.
func (n *nest) owns(numbers ir.Value) ir.Value {
	const runBytes, goldenRatio, hashBits = 2048, 0x9e3779b9, 16
	to, share := n.loop.Stores[0].To, ints.CeilDiv(1<<hashBits, n.group.Schedule.Owners)
	run := bits.Len(uint((runBytes - 1) / (max(to.Step, -to.Step, 1) * to.Value.DType.Size())))
	hash := n.Mul(n.ShiftRight(numbers, n.Bits(ir.U32, uint64(run))), n.Bits(ir.U32, goldenRatio))
	place := n.Sub(n.ShiftRight(hash, n.Bits(ir.U32, 32-hashBits)), n.Splat(ir.U32, n.Times(n.owner, share)))
	return n.Less(place, n.Bits(ir.U32, uint64(share)))
}

// wholeVectors reports whether a task's edges can be walked by vectors, and so in groups.
func (n *nest) wholeVectors(axis int) bool {
	chunk := n.group.Schedule.Chunks[axis]
	return chunk == n.loop.Space[axis] || chunk%max(n.Lanes(), inGroups) == 0
}

// inVectors reports whether the numbers of some windows fit the narrowest lanes.
func inVectors(a numbered) bool {
	return a.number.From.Value.DType == layouts.Int32 && a.Windows < math.MaxInt32/2
}

// numbers reads the numbers of some edges as a vector, whose other lanes repeat the last.
func (n *nest) numbers(t *plan.Term, axis int, edge ir.Value, count int) ir.Value {
	n.enterEdge(axis, edge)
	from := n.place(t.From)
	x := tile.Load(n.Builder, from.buffer, n.index(from, n.origin), from.strides[axis], count)
	return n.Bitcast(ir.U32, n.Permute(x, x, func(lane int) int { return min(lane, count-1) }))
}

// prefetchWindows asks for what the step gathers and scatters, which no hardware could
// foresee, or for the windows whose numbers lie so many elements further on.
func (n *nest) prefetchWindows(further int) {
	width := n.sizes[n.lane]
	n.sizes[n.lane] = 1
	points := n.points()
	n.sizes[n.lane] = width
	for _, a := range n.numbered() {
		if a.Value.Bytes() > cachedTable {
			for _, p := range points {
				for _, lane := range n.lines(a.Access, width) {
					n.Prefetch(n.buffer(a.Value), p.inWindow(a.Access, p.numberAfter(a.number, further), lane))
				}
			}
		}
	}
}

// lines returns an element in each cache line that vectors over so many of a window's reach.
func (n *nest) lines(a plan.Access, width int) (elements []int) {
	if a.Strides[n.lane] != 1 {
		return []int{0}
	}
	size, line := a.Value.DType.Size(), memory.Alignment/a.Value.DType.Size()
	if rest := width % n.Lanes(); rest > 0 { // a masked load waits for its whole register
		width += 1<<bits.Len(uint(rest-1)) - rest
	}
	late := line - ints.GCD(max(a.Step, -a.Step)*size, memory.Alignment)/size // that a window may start in its line
	for at := 0; at < width+late; at += line {
		elements = append(elements, min(at, width-1))
	}
	return elements
}

// cachedTable is the size in bytes up to which a table stays in any L2.
const cachedTable = 1 << 17
