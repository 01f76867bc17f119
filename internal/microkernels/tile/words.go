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

// ZipRows returns as many vectors of words as it has rows, two or four, each of which is a vector full of
// narrow elements. The words come in the order of the columns, and have the first row's element lowest.
func ZipRows(b *ir.Builder, rows []ir.Value) []ir.Value {
	// Zips keep to blocks of 16 bytes, so each is first given its share of every result.
	depths, blocks, share := len(rows), b.Lanes()/4, 4/len(rows)
	words := make([]ir.Value, depths)
	for i, row := range rows {
		words[i] = b.Permute(row, row, func(lane int) int { return (lane%4/share*blocks+lane/4)*share + lane%share })
	}
	if depths == 4 {
		words[0], words[1] = b.Zip(words[0], words[1], 1)
		words[2], words[3] = b.Zip(words[2], words[3], 1)
	}
	var zipped []ir.Value
	for i := range depths / 2 {
		low, high := b.Zip(words[i], words[i+depths/2], 2)
		zipped = append(zipped, low, high)
	}
	return zipped
}
