// Package memory allocates the blocks that hold tensors. They are ordinary Go
// memory, aligned for vector code, and can be recycled.
package memory

import (
	"math/bits"
	"sync"
	"sync/atomic"
	"unsafe"
)

// Alignment is that of every block: a cache line, and the widest vector.
const Alignment = 64

const hugePage = 2 << 20

// Align rounds a size up to a multiple of Alignment.
func Align(size int) int { return (size + Alignment - 1) &^ (Alignment - 1) }

// New returns size zeroed bytes.
func New(size int) []byte {
	if size < hugePage {
		return aligned(make([]byte, size+Alignment), size, Alignment)
	}
	return inHugePages(make([]byte, size+hugePage), size)
}

// inHugePages returns size bytes of a block of zeros that has a huge page to spare.
func inHugePages(whole []byte, size int) []byte {
	data := aligned(whole, size, hugePage)
	useHugePages(data[:size&^(hugePage-1)], whole)
	return data
}

func aligned(whole []byte, size, alignment int) []byte {
	skip := int(-uintptr(unsafe.Pointer(&whole[0])) & uintptr(alignment-1))
	return whole[skip : skip+size : skip+size]
}

// Block is memory that can be recycled.
type Block struct {
	Bytes []byte
	class int
}

// There are eight size classes to each doubling, so a block wastes an eighth at most.
const classBits = 3

var pools [bits.UintSize << classBits]sync.Pool

// Get returns a block of size bytes, whose contents are arbitrary.
func Get(size int) *Block {
	last := max(size, Alignment) - 1
	shift := bits.Len(uint(last)) - classBits - 1
	class := shift<<classBits + last>>shift
	block, _ := pools[class].Get().(*Block)
	if block == nil {
		block = &Block{New((last>>shift + 1) << shift), class}
	}
	block.Bytes = block.Bytes[:size]
	if poisoners.Load() > 0 {
		Fill(block.Bytes, 0xff)
	}
	return block
}

// Put recycles the block, which must not be used again.
func (b *Block) Put() { pools[b.class].Put(b) }

var poisoners atomic.Int32

// Poison makes Get fill its blocks with bytes that are NaN in every float type,
// until stop is called. A check then sees what is read before it is written.
func Poison() (stop func()) {
	poisoners.Add(1)
	return func() { poisoners.Add(-1) }
}

// Fill sets every byte of data to b.
func Fill(data []byte, b byte) {
	for done := copy(data, []byte{b}); done < len(data); done *= 2 {
		copy(data[done:], data[:done])
	}
}
