// Package gemm makes batch-reduce matrix products, C = epilogue(Σ Aᵢ × Bᵢ), that need
// no graph. It puts loops round package tile's products, and checks nothing: package
// brgemm is its public face.
package gemm

import (
	"math/bits"

	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/microkernels/tile"
	"github.com/kiln/kiln/layouts"
)

// Spec describes a product. Its fields are those of brgemm.Config, all set.
type Spec struct {
	A, B, C        layouts.DType
	M, N, K, Batch int
	LDA, LDB, LDC  int
	TransposedB    bool
	Accumulate     bool
	Epilogue       []Step
}

// Step is a part of an epilogue, on F32 vectors.
type Step struct {
	Apply   func(b *ir.Builder, x, operand ir.Value) ir.Value
	Strides []int // of its operand, along the rows and the columns; nil if it has none
	Heavy   bool  // it needs more registers than the accumulators leave
}

// Pair names the factors of one term: where A starts, in elements, and the number of a packed B.
type Pair struct{ A, B int }

// Span returns the elements from the first to the last of a matrix with these strides.
func Span(rows, columns, rowStride, columnStride int) int {
	if rows == 0 || columns == 0 {
		return 0
	}
	return (rows-1)*rowStride + (columns-1)*columnStride + 1
}

// SpanOfB returns the elements that packing reads.
func (s *Spec) SpanOfB() int {
	if s.TransposedB {
		return Span(s.K, s.N, 1, s.LDB)
	}
	return Span(s.K, s.N, s.LDB, 1)
}

// Sum returns the type in which the products are added up.
func (s *Spec) Sum() layouts.DType { return layouts.Words{Left: s.A, Right: s.B}.Sum() }

// Packing is the layout of a packed B. It depends on neither M nor the epilogue.
type Packing struct {
	Part   layouts.DType // of the elements, or of the parts of words
	Depths int           // in each of those
	K      int
	// Flips says that the atom takes A only with the other signedness. Flipping A's top
	// bits adds 0x80 to each element, and a last row of each panel holds what that adds to a sum.
	Flips  bool
	Panels tile.Panels
}

func (p Packing) element() layouts.DType {
	if p.Depths > 1 {
		return layouts.Uint32
	}
	return p.Part
}

// Bytes returns the size of one packed B.
func (p Packing) Bytes() int { return p.Panels.Size() * p.element().Size() }

// schedule is how a target computes a Spec.
type schedule struct {
	Spec
	Packing       Packing
	lanes, unroll int
	words         layouts.Words
	left          layouts.DType // as which A is multiplied
	depth         int           // in words
	inTiles       bool
	rows, columns int // of a register tile
}

func newSchedule(spec Spec, d target.Description) *schedule {
	s := &schedule{Spec: spec, lanes: d.Lanes(4), unroll: 64 / d.Registers}
	s.chooseAtom(d)
	flips := s.words.Left.Size() == 1 && s.words.Left != s.A
	depths, vectors := s.words.Depths(), min(d.Registers/8, max(ints.CeilDiv(s.N, s.lanes), 1))
	s.depth = ints.CeilDiv(s.K, depths)
	s.Packing = Packing{s.B, depths, s.K, flips, tile.Panels{Rows: s.depth, Columns: s.N, Width: vectors * s.lanes}}
	if flips {
		s.Packing.Panels.Rows++
	}
	if s.left = s.Sum(); s.words.Valid() {
		s.left, s.Packing.Part = s.words.Left, s.words.Right
	}
	s.rows, s.columns = min(max(s.M, 1), tile.UnitRows), s.Packing.Panels.Width
	if !s.inTiles {
		const maxRows, maxVectors = 12, 8
		accumulators := d.Registers * 3 / 4
		s.rows = ints.CeilDiv(max(s.M, 1), ints.CeilDiv(max(s.M, 1), min(accumulators/vectors, maxRows)))
		s.columns <<= bits.Len(uint(min(accumulators/s.rows, maxVectors)/vectors)) - 1
	}
	return s
}

func (s *schedule) chooseAtom(d target.Description) {
	own := layouts.Words{Left: s.A, Right: s.B}
	flipped := layouts.Words{Left: layouts.Int8, Right: s.B}
	if s.A == layouts.Int8 {
		flipped.Left = layouts.Uint8
	}
	switch s.inTiles = s.K > 0 && tile.SuitsUnit(d, own, s.M); {
	case s.inTiles || d.Multiplies(own):
		s.words = own
	case s.A.Is(layouts.Float):
	case d.Multiplies(flipped):
		s.words = flipped
	case d.Multiplies(layouts.Int16Pairs):
		s.words = layouts.Int16Pairs
	}
}

// readsInPlace reports whether A's rows are what the atom takes, provided that they start on a word.
func (s *schedule) readsInPlace() bool {
	return s.left == s.A && s.K%s.words.Depths() == 0 && s.LDA%s.words.Depths() == 0
}
