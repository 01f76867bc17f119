package lower

import (
	"math"
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/tile"
	"github.com/kiln/kiln/layouts"
)

// This file is how a nest walks a scatter's edges one at a time.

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
			n.Loop(part.First, part.End, 1, func(edge ir.Value) { n.visit(axis, edge, prefetch, func() ir.Value { return n.Add(edge, lead) }) })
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

func (n *nest) visit(axis int, edge ir.Value, prefetch bool, later func() ir.Value) {
	if prefetch {
		n.enterEdge(axis, later())
		n.prefetchWindows()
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
	return n.loop.Space[axis] >= manyEdges && layouts.Product(n.loop.Space[axis+1:]) <= n.Lanes() && !slices.ContainsFunc(n.numbered(), func(a numbered) bool {
		return a.number.From.Value.DType != layouts.Int32 || a.Windows > math.MaxInt32 ||
			slices.ContainsFunc(a.number.From.Strides[axis+1:], func(stride int) bool { return stride != 0 })
	})
}

// survey returns two indices, which are positive if any of a task's numbers is out of range,
// and if they lie so far apart that their windows need prefetching.
func (n *nest) survey(axis int, part tile.Range) (astray, apart ir.Value) {
	read := func(a numbered, edge ir.Value, count int) ir.Value {
		n.enterEdge(axis, edge)
		from := n.place(a.number.From)
		x := tile.Load(n.Builder, from.buffer, n.index(from, n.origin), from.strides[axis], count)
		if count < n.Lanes() {
			x = n.Permute(x, x, func(lane int) int { return min(lane, count-1) })
		}
		return n.Bitcast(ir.U32, x)
	}
	exceeds := func(limit int, x ir.Value) ir.Value { return n.Less(n.Number(ir.U32, float64(limit)), x) }
	windows, none := n.numbered(), n.Bits(ir.Mask, 0)
	firsts := make([]ir.Value, len(windows))
	for i, a := range windows {
		firsts[i] = read(a, part.First, 1)
	}
	found := part.Carry(n.Builder, n.Lanes(), []ir.Value{none, none}, func(edge ir.Value, count int, found []ir.Value) []ir.Value {
		found = slices.Clone(found)
		for i, a := range windows {
			x, reach := read(a, edge, count), 2*cachedTable/max(a.Step, -a.Step, 1)/a.Value.DType.Size()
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

// listOwned lists the edges that lead to the task's range of windows, and returns
// how many there are. A branch on each would be a toss-up.
func (n *nest) listOwned(axis int, part tile.Range, list ir.Buffer) ir.Value {
	s := n.loop.Stores[0]
	size := ceilDiv(s.To.Windows, n.group.Schedule.Owners)
	before, zero, one := n.Plus(n.Times(n.owner, size), -1), n.Int(0), n.Int(1)
	after := n.Plus(before, size+1)
	return n.For(part.First, part.End, 1, []ir.Value{zero}, func(edge ir.Value, count []ir.Value) []ir.Value {
		n.enterEdge(axis, edge)
		number := n.PickLess(n.PickGreater(n.points()[0].number(s.Number, 0), before), after)
		n.Store(list, count[0], n.Splat(ir.I32, n.Sub(edge, part.First)), 1)
		return []ir.Value{n.Add(count[0], n.PickLess(n.PickLess(n.Sub(number, before), n.Sub(after, number)), one))}
	})[0]
}

// prefetchWindows asks for what the step gathers and scatters, which no hardware could foresee.
func (n *nest) prefetchWindows() {
	points := n.points()
	for _, a := range n.numbered() {
		size := a.Value.DType.Size()
		for _, p := range points {
			at := p.offsets[n.lane]
			if a.Value.Size*size > cachedTable && (at == 0 || a.Strides[n.lane] == 1 && at*size%memory.Alignment == 0) {
				n.Prefetch(n.buffer(a.Value), p.inWindow(a.Access, p.number(a.number, 0), 0))
			}
		}
	}
}

// cachedTable is the size in bytes up to which a table stays in any L2.
const cachedTable = 1 << 17
