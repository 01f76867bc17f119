package plan

import (
	"math/bits"

	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// Bitmask is a sparse form of rows of vectors, such as tile.Panels are. It keeps the
// units that are not zero, and a bit for each unit that says whether it is kept.
// A unit is an element, or a part of one that is a word. Its memory holds, in order:
//
//   - for each row, its bits, the first lowest, in masks of MaskType
//   - for each row, an Int32: the element at which its units start
//   - the units, padded after each vector to whole elements, and then a spare vector
type Bitmask struct {
	Rows, Vectors, Lanes int    // Vectors are those of a row
	Size, Parts          int    // the bytes and the units of an element
	Significant          uint32 // a unit with none of these bits is zero
}

// VectorBits returns how many bits each vector has.
func (b Bitmask) VectorBits() int { return b.Lanes * b.Parts }

// MaskType returns the type that holds the bits, and how many of it each row has.
func (b Bitmask) MaskType() (t layouts.DType, count int) {
	if total := b.Vectors * b.VectorBits(); total > 32 {
		return layouts.Int64, ints.CeilDiv(total, 64)
	}
	return layouts.Int32, 1
}

// StartsAt returns the byte at which the rows' starts lie.
func (b Bitmask) StartsAt() int {
	t, count := b.MaskType()
	return b.Rows * count * t.Size()
}

// UnitsAt returns the byte at which the units lie.
func (b Bitmask) UnitsAt() int { return b.StartsAt() + 4*b.Rows }

// Encode returns the sparse form of dense rows, in zeroed memory of at least the size that it asks for.
func (b Bitmask) Encode(dense []byte, allocate func(size int) []byte) []byte {
	switch b.Size / b.Parts {
	case 1:
		return encodeUnits(b, layouts.Elements[uint8](dense), allocate)
	case 2:
		return encodeUnits(b, layouts.Elements[uint16](dense), allocate)
	}
	return encodeUnits(b, layouts.Elements[uint32](dense), allocate)
}

func encodeUnits[Unit uint8 | uint16 | uint32](b Bitmask, dense []Unit, allocate func(size int) []byte) []byte {
	width, masks, elements := b.VectorBits(), make([]uint64, b.Rows*b.Vectors), 0
	for v := range masks {
		var mask uint64
		for i, unit := range dense[v*width:][:width] {
			mask |= -uint64(uint32(unit)&b.Significant) >> 63 << (i & 63)
		}
		masks[v], elements = mask, elements+ints.CeilDiv(bits.OnesCount64(mask), b.Parts)
	}
	data := allocate(b.UnitsAt() + (elements+b.Lanes)*b.Size)
	t, count := b.MaskType()
	starts, units, at := layouts.Elements[int32](data[b.StartsAt():]), layouts.Elements[Unit](data[b.UnitsAt():]), 0
	words := make([]uint64, count)
	for row := range b.Rows {
		clear(words)
		starts[row] = int32(at / b.Parts)
		for i, mask := range masks[row*b.Vectors:][:b.Vectors] {
			words[i*width/64] |= mask << (i * width % 64)
			for vector := dense[(row*b.Vectors+i)*width:]; mask != 0; mask &= mask - 1 {
				units[at] = vector[bits.TrailingZeros64(mask)]
				at++
			}
			at += -at & (b.Parts - 1)
		}
		if t == layouts.Int32 {
			layouts.Elements[uint32](data)[row] = uint32(words[0])
		} else {
			copy(layouts.Elements[uint64](data)[row*count:], words)
		}
	}
	return data
}
