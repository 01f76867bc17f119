package lower

import (
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/tile"
	"github.com/kiln/kiln/internal/microkernels/vmath"
	"github.com/kiln/kiln/layouts"
)

// strip is the template for a product in groups, over one tile's columns:
//
//	for each period of the depth
//		transpose the weights that are not packed, and work out the right factors, into L1
//		for each tile of rows, and each group
//			accumulate in registers, decoding the weights on the way
//			or, if the schedule says so, take them from a panel in which the first tile has left them
//			scale the sums, and add them to the totals, in L1 or for a small tile in registers
//	run the epilogue on the totals
type strip struct {
	*matmul
	*plan.Groups
	column  ir.Value
	columns int
	row     ir.Value // the first of the current tile
	totals  ir.Buffer
	lists   map[*plan.Term]ir.Buffer // that Entries name
	loads   map[load][]ir.Value      // that the next few depths may share
}

func (mm *matmul) inGroups() {
	t := &strip{matmul: mm, Groups: mm.loop.Dot.Groups}
	width := mm.tiles[mm.n]
	if mm.Repack {
		mm.panels = mm.Scratch(mm.loop.Dot.Right.DType, layouts.Product(mm.loop.Space[t.Period:])*width)
	}
	if t.InRows {
		width *= mm.tilesAlong(mm.n)
	}
	t.totals = mm.Scratch(layouts.Float32, mm.Block[mm.m]*width)
	strips := func(body func()) {
		mm.chunk[mm.n].Walk(mm.Builder, mm.tiles[mm.n], func(column ir.Value, columns int) {
			t.column, t.columns, t.lists = column, columns, map[*plan.Term]ir.Buffer{}
			body()
		})
	}
	if t.InRows {
		t.emit(strips)
	} else {
		strips(func() { t.emit(func(body func()) { body() }) })
	}
}

// emit takes the strips that a walk visits through the depth together.
func (t *strip) emit(walk func(body func())) {
	walk(func() {
		t.chunk[t.m].Walk(t.Builder, 1, func(row ir.Value, _ int) {
			for v := range t.vectors(t.columns) {
				t.Store(t.totals, t.total(row, v), t.Number(ir.F32, 0), t.Lanes())
			}
		})
	})
	t.along(t.Period, nil, nil, func(at, _ []ir.Value) []ir.Value {
		walk(func() {
			t.list(at)
			t.chunk[t.m].Walk(t.Builder, t.tiles[t.m], func(row ir.Value, rows int) {
				t.eitherSource(row, rows, func() []ir.Value { t.period(row, rows, at); return nil })
			})
		})
		return nil
	})
	walk(func() {
		t.chunk[t.m].Walk(t.Builder, t.tiles[t.m], func(row ir.Value, rows int) {
			totals := make([]ir.Value, rows*t.vectors(t.columns))
			for i := range totals {
				totals[i] = t.Load(t.totals, t.total(row, i), t.Lanes())
			}
			t.epilogue(row, t.column, rows, t.columns, totals)
		})
	})
}

// total returns the index of a vector of the totals, counting from a row.
func (t *strip) total(row ir.Value, vector int) ir.Value {
	index := t.Times(t.Sub(row, t.chunk[t.m].First), t.vectors(t.columns)*t.Lanes())
	if t.InRows {
		index = t.Add(index, t.Times(t.Sub(t.column, t.chunk[t.n].First), t.Block[t.m]))
	}
	return t.Plus(index, vector*t.Lanes())
}

// along walks the depth axes that follow a position, up to an end, passing sums on.
func (t *strip) along(end int, at, sums []ir.Value, body func(at, sums []ir.Value) []ir.Value) []ir.Value {
	axis := t.k + len(at)
	if axis == end {
		return body(at, sums)
	}
	defer t.forget()
	size := t.tiles[axis]
	if t.copied && axis >= t.Period && axis < t.loop.GroupAxis() { // only decoding needs the groups written out
		size = 1
	}
	return tile.Whole(t.Builder, t.loop.Space[axis]).Carry(t.Builder, size, sums, func(first ir.Value, steps int, sums []ir.Value) []ir.Value {
		for i := range steps {
			if axis == t.Pace && axis >= t.Period {
				t.prefetch(t.Sub(t.row, t.chunk[t.m].First), append(slices.Clip(at), first), func(s plan.Stream) (int, int) {
					return s.Early + i*s.Strides[axis], s.Early + (i+1)*s.Strides[axis]
				})
			}
			if t.loop.Dot.Right.From.Strides[axis] == 0 { // these are other words
				t.forget()
			}
			sums = t.along(end, append(slices.Clip(at), t.Plus(first, i)), sums, body)
		}
		return sums
	})
}

func (t *strip) forget() { t.loads = map[load][]ir.Value{} }

// vectorsAt returns the strip's vectors at a depth.
func (t *strip) vectorsAt(at []ir.Value) []*point {
	s := t.stepAt(t.Int(0), t.column, at, 1, t.columns)
	points := s.points()
	s.lists, s.loads = t.lists, t.loads
	return points
}

func (t *strip) left(term *plan.Term, row ir.Value, at []ir.Value) ir.Value {
	return t.stepAt(row, t.column, at, 1, t.Lanes()).points()[0].value(term)
}

// decoded returns the index of a vector in the panel.
func (t *strip) decoded(p *point) ir.Value {
	axis := t.Period
	strides := layouts.RowMajor(append(slices.Clone(t.loop.Space[axis:]), t.tiles[t.n])).Strides
	return t.Affine(t.Int(p.offsets[t.n]), p.at[axis:], strides[:len(strides)-1])
}

// period adds the groups of one period to the totals of a tile.
func (t *strip) period(row ir.Value, rows int, at []ir.Value) {
	const fewRows = 2 // that leave registers for the words
	t.row = row
	dot, vectors := t.loop.Dot, t.vectors(t.columns)
	multiply := func(at, sums []ir.Value) []ir.Value {
		if rows > fewRows {
			t.forget()
		}
		points := t.vectorsAt(at)
		return tile.Product{
			Rows: rows, Vectors: vectors, Unroll: 1, Words: dot.Words, InHalves: t.ShortSums,
			Left: func(r int, _ ir.Value) ir.Value { return t.left(dot.Left, t.Plus(row, r), at) },
			Right: func(v int, _ ir.Value) ir.Value {
				return t.viaPanels(func() ir.Value { return t.decoded(points[v]) }, func() ir.Value { return points[v].value(dot.Right) })
			},
		}.Accumulate(t.Builder, tile.Whole(t.Builder, 1), sums)
	}
	carried, keep := t.carry(row, rows*vectors)
	keep(t.along(t.loop.GroupAxis(), at, carried, func(at, carried []ir.Value) []ir.Value {
		start, scale, offset := t.pair(t.Start, row, at), t.pair(t.Scale, row, at), t.pair(t.Offset, row, at)
		sums := make([]ir.Value, rows*vectors)
		for i := range sums {
			if sums[i] = t.Number(ir.I32, 0); !t.ShortSums {
				sums[i] = t.addProduct(0, start(i, 0))
			}
		}
		t.forget()
		for i, sum := range t.along(len(t.loop.Space), at, sums, multiply) {
			if t.ShortSums {
				sum = t.DotWords(layouts.Int16Pairs, t.Bits(ir.U32, 1<<16|1), t.Bitcast(ir.U32, sum), t.addProduct(0, start(i, 0)))
			}
			add := func(total ir.Value) ir.Value {
				if !t.Offset[0].Is(0) {
					total = t.addProduct(total, offset(i, 0))
				}
				return t.addProduct(total, scale(i, vmath.Convert(t.Builder, ir.F32, sum)))
			}
			if len(carried) > 0 {
				carried[i] = add(carried[i])
			} else {
				t.Store(t.totals, t.total(row, i), add(t.Load(t.totals, t.total(row, i), t.Lanes())), t.Lanes())
			}
		}
		return carried
	}))
}

// carry loads a tile's totals if they are to stay in registers, and returns how to put them back.
func (t *strip) carry(row ir.Value, count int) (totals []ir.Value, keep func(totals []ir.Value)) {
	for i := 0; i < count && count <= t.Carried; i++ {
		totals = append(totals, t.Load(t.totals, t.total(row, i), t.Lanes()))
	}
	return totals, func(totals []ir.Value) {
		for i, total := range totals {
			t.Store(t.totals, t.total(row, i), total, t.Lanes())
		}
	}
}

// pair returns, for each of a tile's sums in turn, the factors of a pair and any other, but
// for needless ones. The right one is loaded afresh, as the sums leave few registers.
func (t *strip) pair(pair [2]*plan.Term, row ir.Value, at []ir.Value) func(i int, other ir.Value) []ir.Value {
	var left ir.Value
	return func(i int, other ir.Value) (factors []ir.Value) {
		t.forget()
		points := t.vectorsAt(at)
		if i%len(points) == 0 {
			left = t.left(pair[0], t.Plus(row, i/len(points)), at)
		}
		if other != 0 {
			factors = append(factors, other)
		}
		if !pair[0].Is(1) || other == 0 && pair[1].Is(1) {
			factors = append(factors, left)
		}
		if !pair[1].Is(1) {
			factors = append(factors, points[i%len(points)].value(pair[1]))
		}
		return factors
	}
}

// addProduct returns sum, which may be absent, plus the product of some factors.
func (t *strip) addProduct(sum ir.Value, factors []ir.Value) ir.Value {
	switch {
	case len(factors) == 1 && sum == 0:
		return factors[0]
	case len(factors) == 1:
		return t.Add(factors[0], sum)
	case len(factors) == 2 && sum != 0:
		return t.AddProduct(factors[0], factors[1], sum)
	}
	return t.addProduct(sum, append([]ir.Value{t.Mul(factors[0], factors[1])}, factors[2:]...))
}
