package lower

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/tile"
)

// nest lowers a loop of maps and reductions, an axis at a time.
type nest struct {
	step
	loop       *plan.Loop
	tiles      []int
	strands    int
	lead       int
	reductions []plan.Store
	epilogue   []plan.Store // of segments
	ahead      []plan.Access
	weaves     [][]plan.Store
	follower   *nest // the next loop, if it takes the results from their registers
}

func newNest(k *kernel, l *plan.Loop, t plan.Tiles) *nest {
	epilogue := l.Stores[len(l.Edges().Stores):]
	uses, l := countUses(l), l.Edges()
	n := &nest{loop: l, epilogue: epilogue, tiles: t.Sizes, strands: t.Strands, lead: t.Lead, ahead: t.Ahead, weaves: l.Weaves(t.Lane), step: step{kernel: k, uses: uses, lane: t.Lane, across: t.Across,
		origin: make([]ir.Value, len(l.Space)), sizes: make([]int, len(l.Space))}}
	for _, s := range l.Stores {
		if s.Combiner != 0 && s.Number == nil {
			n.reductions = append(n.reductions, s)
		}
	}
	return n
}

// parallel emits the kept axes from one on, and the reductions inside them. Each
// result has an accumulator, or several if vectors lie along a reduced axis.
func (n *nest) parallel(axis int) {
	if axis < n.loop.Kept {
		part := n.part(n.loop, axis)
		if axis == 0 && n.loop.Segments != nil {
			part = n.segments()
		}
		if axis == n.loop.EdgeAxis() && n.loop.EdgeByEdge(n.tiles) {
			n.push(axis, part)
			return
		}
		if rows := n.stripRows(axis); rows > 0 {
			n.strips(part, rows)
			return
		}
		part.Walk(n.Builder, n.tiles[axis], func(at ir.Value, size int) {
			n.origin[axis], n.sizes[axis] = at, size
			n.parallel(axis + 1)
		})
		return
	}
	sums := n.sums()
	if n.loop.Scans() {
		return
	}
	if n.loop.Segments != nil {
		n.finishSegment(sums)
		return
	}
	if n.follower != nil {
		n.handOn(sums)
		return
	}
	for _, p := range n.results() {
		for i, r := range n.reductions {
			n.finish(p, r, sums[i:])
		}
		sums = sums[n.partials()*len(n.reductions):]
	}
}

// sums emits the reduced axes for the current tile, and returns its accumulators.
func (n *nest) sums() []ir.Value {
	var sums []ir.Value
	for range len(n.results()) * n.partials() {
		for _, r := range n.reductions {
			sums = append(sums, n.Element(r.Term.DType, r.Combiner.Neutral(r.Term.DType)))
		}
	}
	return n.reduced(n.loop.Kept, sums)
}

// results returns a point for each result of the current tile.
func (n *nest) results() []*point {
	for a := n.loop.Kept; a < len(n.sizes); a++ {
		n.origin[a], n.sizes[a] = n.Int(0), 1
	}
	return n.points()
}

// partials returns the number of accumulators for each result.
func (n *nest) partials() int {
	if n.lane < n.loop.Kept || n.loop.Scans() {
		return 1
	}
	return n.vectors(min(n.tiles[n.lane], n.loop.Space[n.lane]))
}

func (k *kernel) vectors(elements int) int { return ints.CeilDiv(elements, k.Lanes()) }

func (n *nest) reduced(axis int, sums []ir.Value) []ir.Value {
	if axis == n.loop.Kept && n.loop.Segments != nil {
		return n.segment(sums)
	}
	if axis < len(n.sizes) {
		return n.part(n.loop, axis).Carry(n.Builder, n.tiles[axis], sums, func(at ir.Value, size int, sums []ir.Value) []ir.Value {
			n.origin[axis], n.sizes[axis] = at, size
			return n.reduced(axis+1, sums)
		})
	}
	if n.lead > 0 && n.loop.Segments == nil && !n.loop.Scatters() {
		n.prefetchWindows(n.lead)
	}
	sums = slices.Clone(sums)
	n.eachOf(n.inImageOrder(n.points()), n.strands, func(_ int, p *point) {
		for _, s := range n.loop.Stores {
			if s.Number != nil {
				p.scatter(s)
			} else if s.Combiner == 0 && !slices.ContainsFunc(n.weaves, func(w []plan.Store) bool { return w[0].To.Value == s.To.Value }) {
				p.store(s.To, p.stored(s.Term), p.count)
			}
		}
		p.prefetch(n.ahead)
		for _, stores := range n.weaves {
			p.weave(stores)
		}
		mine := sums[n.accumulator(p)*len(n.reductions):]
		for i, r := range n.reductions {
			mine[i] = n.accumulate(p, r, mine[i])
		}
	})
	return sums
}

// accumulator numbers a point's accumulator, in the order of results.
func (n *nest) accumulator(p *point) int {
	number := 0
	for a, offset := range p.offsets[:n.loop.Kept] {
		if a == n.lane {
			number = number*n.vectors(n.sizes[a]) + offset/n.Lanes()
		} else {
			number = number*n.sizes[a] + offset
		}
	}
	if n.partials() > 1 {
		number = number*n.partials() + p.offsets[n.lane]/n.Lanes()
	}
	return number
}

func (n *nest) accumulate(p *point, r plan.Store, sum ir.Value) ir.Value {
	if r.Running {
		return n.scan(p, r, sum)
	}
	var next ir.Value
	if r.Combiner == graph.OpAdd && p.contracts(r.Term) {
		next = p.addTo(sum, r.Term)
	} else {
		next = binary[r.Combiner](n.Builder, sum, p.value(r.Term))
	}
	if n.lane >= n.loop.Kept && p.count < n.Lanes() {
		next = n.Select(tile.First(n.Builder, p.count), next, sum)
	}
	return next
}

// scan stores a point's running totals, and returns what the next point starts from.
func (n *nest) scan(p *point, r plan.Store, sum ir.Value) ir.Value {
	combine := func(x, y ir.Value) ir.Value { return binary[r.Combiner](n.Builder, x, y) }
	running := p.value(r.Term)
	total := running
	if n.lane >= n.loop.Kept {
		if p.count < n.Lanes() {
			running = n.Select(tile.First(n.Builder, p.count), running, n.Element(r.Term.DType, r.Combiner.Neutral(r.Term.DType)))
		}
		running, total = tile.Scan(n.Builder, running, combine)
	}
	p.store(r.To, combine(sum, running), p.count)
	return combine(sum, total)
}
