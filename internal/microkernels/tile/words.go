package tile

import (
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/layouts"
)

// Word joins vectors of a narrow type into words, the first in the lowest bits. Parts that are missing are zero.
func Word(b *ir.Builder, t layouts.DType, parts []ir.Value) ir.Value {
	bits := 8 * t.Size()
	var word ir.Value
	for i, part := range parts {
		x := b.Bitcast(ir.U32, part)
		if t.Is(layouts.Signed) && (i+1)*bits < 32 {
			x = b.And(x, b.Bits(ir.U32, 1<<bits-1))
		}
		if i > 0 {
			x = b.Or(word, b.ShiftLeft(x, b.Bits(ir.U32, uint64(i*bits))))
		}
		word = x
	}
	return word
}
