package tile

import (
	"math/bits"
	"slices"

	"github.com/kiln/kiln/internal/microkernels/ir"
)

// First returns the mask of the first count lanes.
func First(b *ir.Builder, count int) ir.Value {
	return b.LaneMask(func(lane int) bool { return lane < count })
}

func withBit(b *ir.Builder, bit int) ir.Value {
	return b.LaneMask(func(lane int) bool { return lane&bit != 0 })
}

// Transpose transposes a square of vectors in place, one bit of the index at a time. It works within
// blocks of 16 bytes and on whole ones, as every target has such shuffles that need no table.
func Transpose(b *ir.Builder, rows []ir.Value) {
	block := min(16/b.Type(rows[0]).Size(), len(rows))
	var order []int
	for bit := 1; bit < len(rows); bit *= 2 {
		order = append(order, bit)
	}
	// Unless the last rows only repeat the first, blocks go first: fewer shuffles then lead to the first few results.
	if inBlock := bits.Len(uint(block)) - 1; rows[len(rows)-1] != rows[0] {
		order = append(order[inBlock:], order[:inBlock]...)
	}
	for _, bit := range order {
		unit, span := 1, block
		if bit >= block {
			unit, span = block, len(rows)
		}
		for r := range rows {
			if r&bit == 0 {
				rows[r], rows[r|bit] = unzip(b, rows[r], rows[r|bit], unit, span)
			}
		}
	}
}

// unzip takes each span of lanes from x and then from y, and parts its even units from its odd ones.
func unzip(b *ir.Builder, x, y ir.Value, unit, span int) (even, odd ir.Value) {
	source := func(lane int) int {
		at := lane%span/unit*2*unit + lane%unit
		return at/span*b.Lanes() + lane/span*span + at%span
	}
	return b.Permute(x, y, source), b.Permute(x, y, func(lane int) int { return source(lane) + unit })
}

// exchange swaps the lanes of x that have a bit with those of y that lack it.
func exchange(b *ir.Builder, x, y ir.Value, bit int) (low, high ir.Value) {
	return b.Permute(x, y, func(lane int) int { return lane&bit/bit*b.Lanes() + lane&^bit }),
		b.Permute(x, y, func(lane int) int { return lane&bit/bit*b.Lanes() + (lane | bit) })
}

// Gather returns a vector whose first count lanes each come from the same lane
// of another vector. The other lanes repeat some of those.
func Gather(b *ir.Builder, count int, source func(lane int) ir.Value) ir.Value {
	var merge func(first, size int) ir.Value
	merge = func(first, size int) ir.Value {
		half := size / 2
		switch {
		case size == 1:
			return source(first)
		case first+half >= count:
			return merge(first, half)
		}
		low := merge(first, half)
		return b.Select(withBit(b, half), merge(first+half, half), low)
	}
	return merge(0, b.Lanes())
}

// Lane returns a vector whose first lane is the given lane of x.
func Lane(b *ir.Builder, x ir.Value, lane int) ir.Value { return b.Swap(x, lane) }

// Fold combines the first count lanes of x into its first lane. The other lanes must be neutral.
func Fold(b *ir.Builder, x ir.Value, count int, combine func(x, y ir.Value) ir.Value) ir.Value {
	for bit := 1; bit < min(count, b.Lanes()); bit *= 2 {
		x = combine(x, b.Swap(x, bit))
	}
	return x
}

// FoldEach returns what Fold gives for each of some vectors, a lane for each, in far fewer steps.
func FoldEach(b *ir.Builder, rows []ir.Value, combine func(x, y ir.Value) ir.Value) ir.Value {
	for bit := 1; bit < b.Lanes(); bit *= 2 {
		var next []ir.Value
		for pair := range slices.Chunk(rows, 2) {
			next = append(next, combine(exchange(b, pair[0], pair[len(pair)-1], bit)))
		}
		rows = next
	}
	return rows[0]
}

// Scan returns the running totals of x's lanes, and the last of them in every lane.
func Scan(b *ir.Builder, x ir.Value, combine func(x, y ir.Value) ir.Value) (running, total ir.Value) {
	running, total = x, x
	for bit := 1; bit < b.Lanes(); bit *= 2 {
		other := b.Swap(total, bit)
		running, total = b.Select(withBit(b, bit), combine(other, running), running), combine(other, total)
	}
	return running, total
}
