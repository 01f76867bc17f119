package lower

import (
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
	if s.Number.From.Strides[p.lane] == 0 && s.To.Strides[p.lane] == 1 {
		step = p.count
	}
	for lane := 0; lane < p.count; lane += step {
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
