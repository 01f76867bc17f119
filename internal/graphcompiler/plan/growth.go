package plan

import "github.com/kiln/kiln/layouts"

// This file tells, from its sizes alone, a product whose results had better never reach memory.
// Attention's scores are such results, and so are the distances between all pairs of two sets.

// Matrices is the sizes of a product, or of each in a batch.
type Matrices struct {
	Batched              bool
	Rows, Columns, Depth int
}

// Matrices returns the sizes of the loop's product, or zeros if it has none.
func (l *Loop) Matrices() Matrices {
	if l.Dot == nil {
		return Matrices{}
	}
	m, n, k := l.Axes()
	return Matrices{m > 0, l.Space[m], l.Space[n], layouts.Product(l.Space[k:])}
}

// AreScores reports whether the results of a batch are no smaller than its operands.
// A single product has to be square and far larger, or many a dense layer would count.
func (s Matrices) AreScores() bool {
	return s.Batched && s.grow(1) || s.Rows == s.Columns && s.growFar()
}

// Outgrow reports whether the results are far larger than the operands, and cheap to compute. Those stay
// in a band at any price, so that memory grows no faster than the operands do.
func (s Matrices) Outgrow() bool {
	const shallow = 256
	return s.Depth <= shallow && s.growFar()
}

func (s Matrices) growFar() bool {
	const wide, times = 768, 4
	return s.Columns >= wide && s.grow(times)
}

// grow reports whether the results are so many times as large as both operands together.
func (s Matrices) grow(times int) bool { return s.Rows*s.Columns >= times*(s.Rows+s.Columns)*s.Depth }
