package schedule

import (
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// inGroups schedules a product in groups. A block takes the whole depth, and as many rows as stay in L2.
func (p *product) inGroups() {
	const fewestTiles = 8 // that share the preparing of the weights
	l := p.loop
	main, bytes := l.Weights()
	l.Dot.Groups.InRows = l.Dot.Words.Valid() && main != nil && !main.From.Value.Packs() && main.From.Strides[l.Kept-1] == 1
	p.chooseColumns(main == nil || main.From.Value.Packs())
	p.chooseSteps(p.writeOut())
	p.chooseRows()
	l.Dot.Groups.ShortSums = p.ShortSums && l.Dot.Words.Depths() == 4 && !p.Multiplies(l.Dot.Words)
	p.wholeWords()
	p.Depth, p.unroll = l.Space[l.Kept], 1
	p.chunkM = evenly(p.m, min(max(p.L2/2/(4*p.k), fewestTiles*p.rows), 2*fewestTiles*p.rows), p.rows)
	p.chunkN = evenly(p.n, p.L2/4*p.n/max(bytes, 1), p.columns)
	if l.Dot.Groups.InRows { // memory delivers long runs best, and the totals stay in L2
		p.chunkN = evenly(p.n, p.L2/16/p.chunkM, p.columns)
	}
}

// spare returns the registers that decoding leaves for sums.
func (p *product) spare() int { return p.Registers * 5 / 8 }

// carries reports whether tiles keep their totals in registers. Words make groups short, and half
// as many sums still hide their latency. Such a tile is narrow, so that many rows share its decoding.
func (p *product) carries() bool { return p.loop.Dot.Words.Valid() && p.VectorBytes == 64 }

// chooseColumns sets the width of a tile, and that of a panel, which is the same for any rows if it is packed.
func (p *product) chooseColumns(packed bool) {
	// A sum of floats keeps the next one waiting longer, but memory is fastest a panel at a time.
	widest, panel := 8, min(p.Registers/8, ints.CeilDiv(p.n, p.lanes))
	if p.loop.Dot.Groups.InRows { // four vectors of words come from whole ones of bytes
		widest = 4
	} else if p.carries() || !packed && p.m == 1 && p.loop.Dot.Words.Valid() { // fewer rows of the weights are then on their way at once
		widest, panel = 2, min(panel, 2)
	} else if p.loop.Dot.Words.Valid() || !packed || p.weights > 8*p.L2*p.threads {
		widest = 4
	}
	vectors := max(panel, min(widest, floorPow2(p.spare()/p.m), floorPow2(ints.CeilDiv(p.n, p.lanes))))
	p.Panel, p.columns = panel*p.lanes, vectors/panel*panel*p.lanes
}

// chooseRows has each tile decode the weights while its multiply-adds hide that, unless there are many.
func (p *product) chooseRows() {
	const maxRows, longCode = 8, 8
	choice, vectors := p.loop.Dot.Right, p.columns/p.lanes
	decoding := 0 // instructions for all of the choices
	for _, t := range choice.All() {
		if t.Kind == plan.Apply || t.Kind == plan.Table {
			decoding += max(1, 3*t.From.Windows/p.lanes-2)
		}
	}
	rows, tallest := min(p.spare()/vectors, maxRows), min(p.Registers*3/4/vectors, maxRows)
	if carried := p.Registers * 3 / 8; p.carries() {
		rows = min(carried/vectors, maxRows)
		p.loop.Dot.Groups.Carried, tallest = carried, rows
	}
	dear := p.carries() || p.loop.Dot.Words.Valid() && len(choice.Args) >= longCode || decoding >= rows*len(choice.Args)
	if p.Repack = p.m > 8*rows || p.m > 2*rows && dear; p.Repack {
		rows = tallest
	}
	p.rows = evenly(p.m, rows, 1)
}

// chooseSteps unrolls some axes of the depth, and has the innermost loop take a few steps at a time.
// It takes fewer if the period would grow too long for the CPU's cache of decoded instructions.
func (p *product) chooseSteps(unrolled []int) {
	const inLoop, inPeriod, fewestTurns = 8, 16, 4
	l, g := p.loop, p.loop.Dot.Groups
	sizes, steps := slices.Repeat([]int{1}, len(l.Space)), 1
	g.Pace = l.GroupAxis() - 1
	for a := len(l.Space) - 1; a >= g.Period; a-- {
		switch {
		case slices.Contains(unrolled, a):
			sizes[a] = l.Space[a]
			steps *= l.Space[a]
		case a > g.Pace:
			g.Pace, sizes[a] = a, ints.GCD(l.Space[a], max(inLoop/steps, 1))
			if fewer := ints.GCD(sizes[a], max(inPeriod/len(l.Dot.Right.Args), 1+1/steps)); l.Space[a] >= fewestTurns*fewer {
				sizes[a] = fewer
			}
		}
	}
	p.depthTiles = sizes[l.Kept:]
}

// prefetchRecords fetches memory in the order in which it lies, at the pace at which it is
// used: beyond the next period in a packed copy, and otherwise the columns of the next tile.
func (p *product) prefetchRecords() {
	const latency = 8192 // in bytes
	l, g := p.loop, p.loop.Dot.Groups
	if g == nil || g.InRows || p.weights <= p.L2*p.threads/2 {
		return
	}
	passes, periods := ints.CeilDiv(p.chunkM, p.rows), layouts.Product(l.Space[l.Kept:g.Period])
	for _, r := range p.records {
		for _, q := range r.parts {
			s, length := plan.Stream{Access: q.packed}, q.entries*p.Panel
			switch stride := r.from.Strides[l.Kept-1]; {
			case q.transposed == nil:
				s.Offset = length + min(latency/s.Value.DType.Size(), 4*length)
				s.Early = length / 4
			case stride > 0 && stride <= 2*r.count*periods:
				s.Access, length = r.from, ints.CeilDiv(stride*p.columns, periods)
				s.Offset += stride * p.columns
				s.Early = length / 2
			default:
				continue
			}
			s.Strides = append(slices.Clone(s.Strides[:l.Kept]), make([]int, len(l.Space)-l.Kept)...)
			for a := l.Kept; a < g.Period; a++ {
				s.Strides[a] = length * layouts.Product(l.Space[a+1:g.Period])
			}
			s.Early /= passes
			s.EachRow = ints.CeilDiv(length-s.Early, passes*p.rows)
			for a := g.Period; a <= g.Pace; a++ {
				s.Strides[a] = ints.CeilDiv(s.EachRow*p.rows, layouts.Product(l.Space[g.Period:a+1]))
			}
			if g.Pace < g.Period { // a period is one step
				s.Early = length
			}
			g.Streams = append(g.Streams, s)
		}
	}
}
