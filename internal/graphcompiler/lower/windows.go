package lower

import (
	"math/bits"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/tile"
)

// This file is how gathers and scatters reach memory, through a window's number
// that is itself data.

// number reads the number of one lane's window.
func (p *point) number(t *plan.Term, lane int) ir.Value {
	from := p.place(t.From)
	key := load{buffer: from.buffer, index: p.Plus(p.index(from, p.at), lane*from.strides[p.lane]), count: -1}
	if p.loads[key] == nil {
		p.loads[key] = []ir.Value{p.LoadIndex(key.buffer, key.index)}
	}
	return p.loads[key][0]
}

// numberAfter reads the number that lies so many elements after the first lane's, or else the last one.
func (p *point) numberAfter(t *plan.Term, elements int) ir.Value {
	if elements == 0 || t.From.Value.Level == plan.Band {
		return p.number(t, 0)
	}
	from, part := p.place(t.From), p.parts[t.From.Value]
	return p.LoadIndex(from.buffer, p.PickLess(p.Plus(p.index(from, p.at), elements), p.Int(part.End-part.First-1)))
}

// nearest clamps an index that t has read, from 0 to most.
func (k *kernel) nearest(t *plan.Term, index ir.Value, most int) ir.Value {
	if t.From.InRange || k.trusted {
		return index
	}
	return k.PickLess(k.PickGreater(index, k.Int(0)), k.Int(most))
}

// inWindow returns the index of one lane's element.
func (p *point) inWindow(a plan.Access, number ir.Value, lane int) ir.Value {
	in := p.place(a)
	return p.Plus(p.Affine(p.index(in, p.at), []ir.Value{number}, []int{a.Step}), lane*in.strides[p.lane])
}

func (p *point) lookup(t *plan.Term) ir.Value {
	table, numbers := p.place(t.From), t.Args[0]
	element := func(lane int) ir.Value {
		return p.inWindow(t.From, p.nearest(numbers, p.number(numbers, lane), t.From.Windows-1), lane)
	}
	if numbers.From.Strides[p.lane] == 0 {
		return p.strided(table.buffer, element(0), table.strides[p.lane], p.count)
	}
	return tile.Gather(p.Builder, p.count, func(lane int) ir.Value { return p.LoadSplat(table.buffer, element(lane)) })
}

// table is lookup with all of the windows in registers.
func (p *point) table(t *plan.Term) ir.Value {
	from := p.place(t.From)
	var entries []ir.Value
	for first := 0; first < t.From.Windows; first += p.Lanes() {
		entries = append(entries, p.strided(from.buffer, p.Plus(from.origin, first*t.From.Step), t.From.Step, min(t.From.Windows-first, p.Lanes())))
	}
	index := p.value(t.Args[0])
	if !t.InRange {
		index = p.PickLess(p.PickGreater(index, p.Number(ir.I32, 0)), p.Number(ir.I32, float64(t.From.Windows-1)))
	}
	return p.Lookup(entries, index)
}

// scatter combines a point into its windows: the whole vector at once if its
// lanes share one, and otherwise a lane at a time, as two may be the same element.
func (p *point) scatter(s plan.Store) {
	x, buffer, step := p.stored(s.Term), p.buffer(s.To.Value), 1
	for lane := 0; lane < p.count; lane += step {
		if s.Number.From.Strides[p.lane] == 0 && s.To.Strides[p.lane] == 1 {
			// A load waits long for a masked store to the same row, so two whole moves are faster.
			if step = p.count - lane; s.Combiner != graph.OpCopy && bits.OnesCount(uint(step)) == 2 {
				step &= step - 1
			}
		}
		number, update := p.end, tile.Lane(p.Builder, x, lane)
		if number == 0 {
			number = p.number(s.Number, lane)
		}
		combine := func() {
			index := p.inWindow(s.To, number, lane)
			if s.Combiner != graph.OpCopy {
				update = binary[s.Combiner](p.Builder, p.Load(buffer, index, step), update)
			}
			p.Store(buffer, index, update, step)
		}
		if p.trusted {
			combine()
		} else {
			p.Branch(p.Int(-1), number, func() { p.Branch(number, p.Int(s.To.Windows), combine, func() {}) }, func() {})
		}
	}
}
