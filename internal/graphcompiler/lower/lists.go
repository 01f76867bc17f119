package lower

import (
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/tile"
)

// This file is how a product in groups prepares a period of its weights.

// list fills the lists that Entries name, for the period at a position.
func (t *strip) list(at []ir.Value) {
	var lists []*plan.Term
	for _, term := range t.loop.Terms() { // a list comes after those that it reads
		if term.Kind == plan.Entry && !slices.Contains(lists, term.Args[0]) {
			lists = append(lists, term.Args[0])
		}
	}
	width, kept, entries := t.vectors(t.columns)*t.Lanes(), 0, 0
	for _, list := range lists {
		t.lists[list] = t.Scratch(list.DType, list.Entries()*width)
		entries += list.Entries() * t.vectors(t.columns)
	}
	for v := range t.vectors(t.columns) {
		t.forget()
		p := t.vectorsAt(at)[v]
		for _, list := range lists {
			if list.Kind == plan.Record && list.From.Strides[t.n] == 1 {
				t.zipWords(p, list)
				continue
			}
			keep := func(i int, x ir.Value) {
				t.Store(t.lists[list], t.Int(i*width+v*t.Lanes()), x, t.Lanes())
				t.prefetch(t.Int(0), at, func(s plan.Stream) (int, int) { return s.Early * kept / entries, s.Early * (kept + 1) / entries })
				kept++
			}
			if list.Kind == plan.Record {
				p.transposeWords(list, keep)
			}
			for i, entry := range list.Args {
				keep(i, p.value(entry))
			}
		}
	}
}

// transposeWords gives each word of the records of the point's lanes, as a vector.
func (p *point) transposeWords(record *plan.Term, keep func(i int, x ir.Value)) {
	from, index := p.element(record.From)
	each := 4 / record.From.Value.DType.Size()
	for first := 0; first < record.Entries(); first += p.Lanes() {
		rows, words := make([]ir.Value, p.Lanes()), min(record.Entries()-first, p.Lanes())
		for r := range rows {
			if rows[r] = rows[0]; r < p.count {
				rows[r] = p.LoadWords(from.buffer, p.Plus(index, first*each+r*from.strides[p.lane]), words)
			}
		}
		tile.Transpose(p.Builder, rows)
		for i, x := range rows[:words] {
			keep(first+i, x)
		}
	}
}

// zipWords lists the words of a record whose bytes lie a row apart, and prefetches the rows that follow.
// Where four whole vectors lie side by side, the first does that for them all.
func (t *strip) zipWords(p *point, record *plan.Term) {
	from, index := p.element(record.From)
	lanes, column, apart := t.Lanes(), p.offsets[t.n], record.From.Step
	whole := lanes%4 == 0 && column < t.columns/(4*lanes)*4*lanes
	if whole && column%(4*lanes) != 0 {
		return
	}
	tile.Whole(t.Builder, record.Entries()).Walk(t.Builder, 1, func(word ir.Value, _ int) {
		vectors := make([]ir.Value, 4)
		for i := range vectors {
			at := t.Plus(t.Add(index, t.Times(word, 4*apart)), i*apart)
			if column == 0 {
				t.Prefetch(from.buffer, t.Plus(at, record.From.Windows*apart))
			}
			if whole {
				vectors[i] = t.LoadWords(from.buffer, at, lanes)
			} else {
				vectors[i] = t.Load(from.buffer, at, p.count)
			}
		}
		if whole {
			vectors = tile.ZipRows(t.Builder, vectors)
		} else {
			vectors = []ir.Value{tile.Word(t.Builder, record.From.Value.DType, vectors)}
		}
		for i, x := range vectors {
			t.Store(t.lists[record], t.Plus(t.Times(word, t.vectors(t.columns)*lanes), column+i*lanes), x, lanes)
		}
	})
}

func (p *point) entry(t *plan.Term) ir.Value {
	index := p.Times(p.index(p.place(t.From), p.at), p.vectors(p.sizes[p.lane])*p.Lanes())
	return p.strided(p.lists[t.Args[0]], p.Plus(index, p.offsets[p.lane]), 1, p.Lanes())
}

func (p *point) choice(t *plan.Term) ir.Value {
	i, _ := p.Known(p.index(p.place(t.From), p.at))
	return p.value(t.Args[i])
}

// prefetch asks for the lines of each stream that start within a span, which counts from a row of the block and a depth.
func (t *strip) prefetch(row ir.Value, at []ir.Value, span func(plan.Stream) (first, end int)) {
	for _, s := range t.Streams {
		for _, p := range t.vectorsAt(at) {
			if column := p.offsets[t.n]; column > 0 && (s.Value.Packing == nil || column%t.Panel != 0) {
				continue
			}
			from, index := p.element(s.Access)
			index = t.Affine(index, []ir.Value{row}, []int{s.EachRow})
			first, end := span(s)
			line := memory.Alignment / s.Value.DType.Size()
			for i := ints.CeilDiv(first, line) * line; i < end; i += line {
				t.asker(s.Value)(from.buffer, t.Plus(index, i))
			}
		}
	}
}
