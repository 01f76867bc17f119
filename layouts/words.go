package layouts

import "fmt"

// Words describes the operands of a dot that multiplies 32-bit words. Each word
// holds the values at several consecutive depths, the first in its lowest
// bits. The zero Words stands for a dot of plain numbers.
type Words struct{ Left, Right DType }

// The kinds of word that CPUs multiply.
var (
	BFloat16Pairs = Words{BFloat16, BFloat16}
	Float16Pairs  = Words{Float16, Float16}
	Int16Pairs    = Words{Int16, Int16}
	ByteQuads     = Words{Uint8, Int8}
	SignedQuads   = Words{Int8, Int8}
	UnsignedQuads = Words{Uint8, Uint8}
)

// Valid reports whether w is one of the kinds, either way round.
func (w Words) Valid() bool {
	switch w {
	case BFloat16Pairs, Float16Pairs, Int16Pairs, ByteQuads, ByteQuads.Swapped(), SignedQuads, UnsignedQuads:
		return true
	}
	return false
}

// Swapped returns w with its operands the other way round.
func (w Words) Swapped() Words { return Words{w.Right, w.Left} }

// Depths returns how many values a word holds. A plain number is one.
func (w Words) Depths() int {
	if !w.Valid() {
		return 1
	}
	return 4 / w.Left.Size()
}

// Sum returns the type in which the products are added up.
func (w Words) Sum() DType {
	if w.Left.Is(Integer) {
		return Int32
	}
	return w.Left.Wide()
}

func (w Words) String() string { return fmt.Sprintf("%v×%v", w.Left, w.Right) }
