package lower

import (
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/tile"
	"github.com/kiln/kiln/internal/microkernels/vmath"
	"github.com/kiln/kiln/layouts"
)

// groupTile is the depth loop of one tile of a product in groups:
//
//	for each period
//		transpose the weights that are not packed, and work out the right factors, into L1
//		for each group
//			accumulate in registers, decoding the weights on the way
//			scale the sums, and add them to the totals in L1
type groupTile struct {
	*matmul
	*plan.Groups
	row, column   ir.Value
	rows, columns int
	totals        ir.Buffer
	lists         map[*plan.Term]ir.Buffer // that Entries name
	loads         map[load][]ir.Value      // that the next few depths may share
}

func (mm *matmul) tileInGroups(_, row, column ir.Value, rows, columns int, _ func(number, k ir.Value)) {
	t := &groupTile{matmul: mm, Groups: mm.loop.Dot.Groups, row: row, column: column, rows: rows, columns: columns,
		totals: mm.Scratch(layouts.Float32, mm.tileSize()), lists: map[*plan.Term]ir.Buffer{}}
	totals, lanes := make([]ir.Value, rows*mm.vectors(columns)), mm.Lanes()
	for i := range totals {
		mm.Store(t.totals, mm.Int(i*lanes), mm.Number(ir.F32, 0), lanes)
	}
	t.along(t.Groups.Period, nil, nil, func(at, _ []ir.Value) []ir.Value {
		t.list(at)
		return t.along(mm.loop.GroupAxis(), at, nil, func(at, _ []ir.Value) []ir.Value {
			t.flush(at, t.along(len(mm.loop.Space), at, t.start(at), t.multiply))
			return nil
		})
	})
	for i := range totals {
		totals[i] = mm.Load(t.totals, mm.Int(i*lanes), lanes)
	}
	mm.epilogue(row, column, rows, columns, totals)
}

// along walks the depth axes that follow a position, up to an end, passing sums on.
func (t *groupTile) along(end int, at, sums []ir.Value, body func(at, sums []ir.Value) []ir.Value) []ir.Value {
	axis := t.k + len(at)
	if axis == end {
		return body(at, sums)
	}
	defer t.forget()
	return tile.Whole(t.Builder, t.loop.Space[axis]).Carry(t.Builder, t.tiles[axis], sums, func(first ir.Value, steps int, sums []ir.Value) []ir.Value {
		if axis == t.Pace {
			t.prefetch(append(slices.Clip(at), first), steps)
		}
		for i := range steps {
			if t.loop.Dot.Right.From.Strides[axis] == 0 { // these are other words
				t.forget()
			}
			sums = t.along(end, append(slices.Clip(at), t.Plus(first, i)), sums, body)
		}
		return sums
	})
}

func (t *groupTile) forget() { t.loads = map[load][]ir.Value{} }

// vectorsAt returns the tile's vectors at a depth.
func (t *groupTile) vectorsAt(at []ir.Value) []*point {
	s := t.stepAt(t.Int(0), t.column, at, 1, t.columns)
	points := s.points()
	s.lists, s.loads = t.lists, t.loads
	return points
}

func (t *groupTile) left(term *plan.Term, row int, at []ir.Value) ir.Value {
	return t.stepAt(t.Plus(t.row, row), t.column, at, 1, t.Lanes()).points()[0].value(term)
}

func (t *groupTile) multiply(at, sums []ir.Value) []ir.Value {
	const fewRows = 2 // that leave registers for the words
	if t.rows > fewRows {
		t.forget()
	}
	dot, vectors := t.loop.Dot, t.vectorsAt(at)
	return tile.Product{
		Rows: t.rows, Vectors: len(vectors), Unroll: 1, Words: dot.Words,
		Left:  func(row int, _ ir.Value) ir.Value { return t.left(dot.Left, row, at) },
		Right: func(v int, _ ir.Value) ir.Value { return vectors[v].value(dot.Right) },
	}.Accumulate(t.Builder, tile.Whole(t.Builder, 1), sums)
}

// pairs returns a pair of factors at one of the tile's sums. Each is loaded
// afresh, as the sums leave few registers, and one that is 1 is absent.
func (t *groupTile) pairs(pair [2]*plan.Term, at []ir.Value) func(i int) []ir.Value {
	var left ir.Value
	return func(i int) (factors []ir.Value) {
		t.forget()
		vectors := t.vectorsAt(at)
		if i%len(vectors) == 0 {
			left = t.left(pair[0], i/len(vectors), at)
		}
		if !pair[0].Is(1) {
			factors = append(factors, left)
		}
		if !pair[1].Is(1) {
			factors = append(factors, vectors[i%len(vectors)].value(pair[1]))
		}
		return factors
	}
}

// addProduct returns sum, which may be absent, plus the product of some factors.
func (t *groupTile) addProduct(sum ir.Value, factors []ir.Value) ir.Value {
	switch {
	case len(factors) == 1 && sum == 0:
		return factors[0]
	case len(factors) == 1:
		return t.Add(factors[0], sum)
	case len(factors) == 2 && sum != 0:
		return t.MulAdd(factors[0], factors[1], sum)
	}
	return t.addProduct(sum, append([]ir.Value{t.Mul(factors[0], factors[1])}, factors[2:]...))
}

func (t *groupTile) start(at []ir.Value) []ir.Value {
	sums, start := make([]ir.Value, t.rows*t.vectors(t.columns)), t.pairs(t.Start, at)
	for i := range sums {
		sums[i] = t.addProduct(0, append(start(i), t.unit(t.Start)...))
	}
	return sums
}

// unit returns the one factor that a pair needs if both of its own are absent.
func (t *groupTile) unit(pair [2]*plan.Term) []ir.Value {
	if !pair[0].Is(1) || !pair[1].Is(1) {
		return nil
	}
	return []ir.Value{t.Number(ir.Type(pair[0].DType), 1)}
}

func (t *groupTile) flush(at, sums []ir.Value) {
	scale, offset := t.pairs(t.Scale, at), t.pairs(t.Offset, at)
	for i, sum := range sums {
		index := t.Int(i * t.Lanes())
		total := t.Load(t.totals, index, t.Lanes())
		if !t.Offset[0].Is(0) {
			total = t.addProduct(total, append(offset(i), t.unit(t.Offset)...))
		}
		total = t.addProduct(total, append(scale(i), vmath.Convert(t.Builder, ir.F32, sum)))
		t.Store(t.totals, index, total, t.Lanes())
	}
}

// list fills the lists that Entries name, for the period at a position.
func (t *groupTile) list(at []ir.Value) {
	var lists []*plan.Term
	for _, term := range t.loop.Terms() { // a list comes after those that it reads
		if term.Kind == plan.Entry && !slices.Contains(lists, term.Args[0]) {
			lists = append(lists, term.Args[0])
		}
	}
	width := t.vectors(t.columns) * t.Lanes()
	for _, list := range lists {
		t.lists[list] = t.Scratch(list.DType, list.Entries()*width)
	}
	for v := range t.vectors(t.columns) {
		t.forget()
		p := t.vectorsAt(at)[v]
		for _, list := range lists {
			keep := func(i int, x ir.Value) { t.Store(t.lists[list], t.Int(i*width+v*t.Lanes()), x, t.Lanes()) }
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

func (p *point) entry(t *plan.Term) ir.Value {
	index := p.Times(p.index(p.place(t.From), p.at), p.vectors(p.sizes[p.lane])*p.Lanes())
	return p.strided(p.lists[t.Args[0]], p.Plus(index, p.offsets[p.lane]), 1, p.Lanes())
}

func (p *point) choice(t *plan.Term) ir.Value {
	i, _ := p.Known(p.index(p.place(t.From), p.at))
	return p.value(t.Args[i])
}

func (t *groupTile) prefetch(at []ir.Value, steps int) {
	for _, a := range t.Groups.Ahead {
		for _, p := range t.vectorsAt(at) {
			if column := p.offsets[t.n]; column > 0 && (a.Value.Packing == nil || column%t.Panel != 0) {
				continue
			}
			from, index := p.element(a)
			for i := 0; i < steps*a.Strides[t.Pace]; i += memory.Alignment / a.Value.DType.Size() {
				t.Prefetch(from.buffer, t.Plus(index, i))
			}
		}
	}
}
