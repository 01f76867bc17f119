package gemm

import (
	"slices"

	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/tile"
	"github.com/kiln/kiln/internal/microkernels/vmath"
	"github.com/kiln/kiln/layouts"
)

// product is the state of one kernel, whose tasks are strips of rows.
type product struct {
	*ir.Builder
	*schedule
	c, a, b, terms ir.Buffer // terms holds their number, and then where each one's A and B start
	operands       []ir.Buffer

	copies         bool
	strips, staged ir.Buffer // the copies of each A's strip, as it is written and as it is read
	spilled        tile.Matrix
	unit           *tile.Unit
}

// multiplier returns the kernel that multiplies, which reads A where it lies or else copies it.
func (s *schedule) multiplier(copies bool) *ir.Func {
	p := &product{Builder: ir.NewBuilder(s.lanes), schedule: s, copies: copies}
	p.declare()
	if p.inTiles {
		p.unit = tile.NewUnit(p.Builder, p.words, p.depth, tile.UnitStep(p.depth))
		p.unit.Shape(p.rows)
	}
	count := p.LoadIndex(p.terms, p.Int(0))
	tasks(p.Builder, p.rows, p.M).Walk(p.Builder, p.rows, func(row ir.Value, rows int) {
		if p.inTiles && rows != p.rows {
			p.unit.Shape(rows)
		}
		if copies {
			p.Loop(p.Int(0), count, 1, func(term ir.Value) { p.copyStrip(term, row, rows) })
		}
		tile.Whole(p.Builder, p.N).Walk(p.Builder, p.columns, func(column ir.Value, columns int) {
			p.tile(count, row, column, rows, columns)
		})
	})
	return p.Finish()
}

func (p *product) declare() {
	factor := p.left
	if p.words.Valid() {
		factor = layouts.Uint32
	}
	a := factor
	if p.copies {
		a, p.strips = p.A, p.Scratch(p.left, p.Batch*p.rows*p.stripStride()*p.words.Depths())
		p.staged = p.Alias(p.strips, factor)
	}
	p.c, p.a = p.Argument(p.C, Span(p.M, p.N, p.LDC, 1)), p.Argument(a, layouts.MaxElements)
	p.b, p.terms = p.Argument(p.Packing.element(), layouts.MaxElements), p.Argument(layouts.Int64, 1+2*p.Batch)
	p.operands = make([]ir.Buffer, len(p.Epilogue))
	for i, step := range p.Epilogue {
		if step.Strides != nil {
			p.operands[i] = p.Argument(layouts.Float32, Span(p.M, p.N, step.Strides[0], step.Strides[1]))
		}
	}
	if p.inTiles || slices.ContainsFunc(p.Epilogue, func(s Step) bool { return s.Heavy }) {
		p.spilled = tile.Matrix{Buffer: p.Scratch(p.Sum(), p.rows*p.columns), Stride: p.columns}
	}
}

func (p *product) stripStride() int { return tile.Unaliased(p.depth) }

// start returns where a term's A starts, or with side 1 its B.
func (p *product) start(term ir.Value, side int) ir.Value {
	return p.LoadIndex(p.terms, p.Plus(p.Times(term, 2), 1+side))
}

// copyStrip converts some rows of a term's A to what the atom takes, in whole words.
func (p *product) copyStrip(term, row ir.Value, rows int) {
	from, depths := p.start(term, 0), p.words.Depths()
	p.Loop(p.Int(0), p.Int(rows), 1, func(r ir.Value) {
		tile.Whole(p.Builder, p.K).Walk(p.Builder, p.lanes, func(k ir.Value, count int) {
			x := p.Load(p.a, p.Affine(from, []ir.Value{row, r, k}, []int{p.LDA, p.LDA, 1}), count)
			if p.Packing.Flips {
				x = p.Bitcast(ir.TypeOf(p.left), p.Xor(x, p.Bits(p.Type(x), 0x80)))
			} else {
				x = vmath.Cast(p.Builder, p.left, p.A, x)
			}
			stride := p.stripStride() * depths
			p.Store(p.strips, p.Affine(0, []ir.Value{term, r, k}, []int{p.rows * stride, stride, 1}), x, ints.CeilDiv(count, depths)*depths)
		})
	})
}

// factors returns a term's strip of A, and its panel of B.
func (p *product) factors(term, row, column ir.Value) (left, right tile.Matrix) {
	panels := p.Packing.Panels
	right = tile.Matrix{Buffer: p.b, Origin: p.Add(p.start(term, 1), p.Times(column, panels.Rows)), Stride: panels.Width}
	if p.copies {
		return tile.Matrix{Buffer: p.staged, Origin: p.Times(term, p.rows*p.stripStride()), Stride: p.stripStride()}, right
	}
	left = tile.Matrix{Buffer: p.a, Origin: p.start(term, 0), Stride: p.LDA / p.words.Depths()}
	return left.From(p.Builder, row, p.Int(0)), right
}

func (p *product) tile(count, row, column ir.Value, rows, columns int) {
	vectors := ints.CeilDiv(columns, p.lanes)
	if p.inTiles {
		p.unit.Multiply(rows, vectors, p.spilled, p.Int(0), func(pass tile.Pass) {
			p.Loop(p.Int(0), count, 1, func(term ir.Value) {
				left, right := p.factors(term, row, column)
				pass.Accumulate(left, right, tile.Whole(p.Builder, p.depth), func(ir.Value) {})
			})
		})
	} else {
		for i, sum := range p.inVectors(count, row, column, rows, vectors) {
			if r, offset := i/vectors, i%vectors*p.lanes; p.spilled.Stride == 0 {
				p.finish(sum, p.Plus(row, r), p.Plus(column, offset), min(columns-offset, p.lanes))
			} else {
				p.Store(p.spilled.Buffer, p.Int(r*p.spilled.Stride+offset), sum, p.lanes)
			}
		}
	}
	if p.spilled.Stride == 0 {
		return
	}
	p.Loop(p.Int(0), p.Int(rows), 1, func(r ir.Value) {
		p.Interleave(vectors, func(v int) {
			sum := p.Load(p.spilled.Buffer, p.spilled.At(p.Builder, r, p.Int(v*p.lanes)), p.lanes)
			p.finish(sum, p.Add(row, r), p.Plus(column, v*p.lanes), min(columns-v*p.lanes, p.lanes))
		})
	})
}

// inVectors returns a register tile of sums.
func (p *product) inVectors(count, row, column ir.Value, rows, vectors int) []ir.Value {
	load := func(right tile.Matrix, v int, k ir.Value) ir.Value {
		return p.Load(right.Buffer, right.At(p.Builder, k, p.Int(p.Packing.Panels.At(0, v*p.lanes))), p.lanes)
	}
	start := slices.Repeat([]ir.Value{p.Number(ir.Type(p.Sum()), 0)}, vectors)
	if p.Packing.Flips {
		start = p.For(p.Int(0), count, 1, start, func(term ir.Value, start []ir.Value) []ir.Value {
			_, right := p.factors(term, row, column)
			for v := range start {
				start[v] = p.Sub(start[v], p.Bitcast(ir.I32, load(right, v, p.Int(p.depth))))
			}
			return start
		})
	}
	return p.For(p.Int(0), count, 1, slices.Repeat(start, rows), func(term ir.Value, sums []ir.Value) []ir.Value {
		left, right := p.factors(term, row, column)
		return tile.Product{
			Rows: rows, Vectors: vectors, Unroll: p.unroll, Words: p.words,
			Left: func(r int, k ir.Value) ir.Value { return p.LoadSplat(left.Buffer, left.At(p.Builder, p.Int(r), k)) },
			Right: func(v int, k ir.Value) ir.Value {
				if p.words.Valid() {
					return load(right, v, k)
				}
				return vmath.Cast(p.Builder, p.left, p.B, load(right, v, k))
			},
		}.Accumulate(p.Builder, tile.Whole(p.Builder, p.depth), sums)
	})
}

// finish runs the epilogue on a vector of sums, and stores so many of its lanes.
func (p *product) finish(x, row, column ir.Value, count int) {
	at := []ir.Value{row, column}
	index := p.Affine(0, at, []int{p.LDC, 1})
	if p.Accumulate {
		x = p.Add(x, vmath.Cast(p.Builder, p.Sum(), p.C, p.Load(p.c, index, count)))
	}
	if len(p.Epilogue) > 0 || p.C != p.Sum() {
		x = p.Convert(ir.F32, x)
		for i, step := range p.Epilogue {
			var operand ir.Value
			if step.Strides != nil {
				operand = tile.Load(p.Builder, p.operands[i], p.Affine(0, at, step.Strides), step.Strides[1], count)
			}
			x = step.Apply(p.Builder, x, operand)
		}
		if p.C.Is(layouts.Integer) {
			x = p.Unary(ir.Round, x)
		}
		x = vmath.Cast(p.Builder, p.C, layouts.Float32, x)
	}
	p.Store(p.c, index, x, count)
}
