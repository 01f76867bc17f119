// Package tile writes, as loop IR, the pieces of a kernel that work on a tile of
// registers: the sum of outer products at the heart of a matrix product, loops
// in steps of a tile, and moves between lanes. It serves every type and target.
package tile

import (
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/layouts"
)

// Range is a part of an axis. If its length is only known at run time, First is
// a multiple of any step that walks it, and so is End, unless it is Extent.
type Range struct {
	First, End ir.Value
	Extent     int
}

// Whole returns all of an axis.
func Whole(b *ir.Builder, extent int) Range { return Range{b.Int(0), b.Int(extent), extent} }

// Chunk returns the size points from first, or as many as there are.
func Chunk(b *ir.Builder, first ir.Value, size, extent int) Range {
	end := b.Plus(first, size)
	if extent%size != 0 {
		end = b.PickLess(end, b.Int(extent))
	}
	return Range{first, end, extent}
}

// Carry walks a range in steps, passing values from each to the next. A short
// last step gets its own code, so body always knows its exact size.
func (r Range) Carry(b *ir.Builder, step int, carried []ir.Value, body func(at ir.Value, size int, carried []ir.Value) []ir.Value) []ir.Value {
	origin, size := b.Int(0), r.Extent
	if length, known := b.Known(b.Sub(r.End, r.First)); known {
		origin, size = r.First, length
	}
	rest := size % step
	whole, end := b.Plus(origin, size-rest), r.End
	if rest > 0 {
		end = b.PickLess(end, whole)
	}
	if size >= step {
		carried = b.For(r.First, end, step, carried, func(at ir.Value, carried []ir.Value) []ir.Value { return body(at, step, carried) })
	}
	if rest == 0 {
		return carried
	}
	return b.If(whole, r.End, func() []ir.Value { return body(whole, rest, carried) }, func() []ir.Value { return carried })
}

// Walk is Carry with no values.
func (r Range) Walk(b *ir.Builder, step int, body func(at ir.Value, size int)) {
	r.Carry(b, step, nil, func(at ir.Value, size int, _ []ir.Value) []ir.Value {
		body(at, size)
		return nil
	})
}

// Product is a register tile of Rows × Vectors accumulators, in row-major order.
type Product struct {
	Rows, Vectors int
	Unroll        int
	Words         layouts.Words // what the operands hold, if they are not plain numbers
	InHalves      bool          // they are bytes, and the sums are those of ir.DotHalves
	// Left returns, in every lane, the left operand's element at a row and depth.
	Left func(row int, k ir.Value) ir.Value
	// Right returns one vector of the right operand at a depth.
	Right func(vector int, k ir.Value) ir.Value
}

// Accumulate adds the outer products over a range of depths to sums. It keeps the
// tile's shorter side in registers and streams the other, so it needs
// min(Rows, Vectors)+1 registers beside the accumulators.
func (p Product) Accumulate(b *ir.Builder, depths Range, sums []ir.Value) []ir.Value {
	return depths.Carry(b, p.Unroll, sums, func(first ir.Value, steps int, sums []ir.Value) []ir.Value {
		next := append([]ir.Value(nil), sums...)
		for step := range steps {
			k := b.Plus(first, step)
			left, right := make([]ir.Value, p.Rows), make([]ir.Value, p.Vectors)
			for i := range next {
				row, vector := i/p.Vectors, i%p.Vectors
				if p.Rows < p.Vectors {
					row, vector = i%p.Rows, i/p.Rows
				}
				if left[row] == 0 {
					left[row] = p.Left(row, k)
				}
				if right[vector] == 0 {
					right[vector] = p.Right(vector, k)
				}
				sum := &next[row*p.Vectors+vector]
				switch {
				case p.InHalves:
					*sum = b.DotHalves(p.Words, left[row], right[vector], *sum)
				case p.Words.Valid():
					*sum = b.DotWords(p.Words, left[row], right[vector], *sum)
				default:
					*sum = b.AddProduct(left[row], right[vector], *sum)
				}
			}
		}
		return next
	})
}
