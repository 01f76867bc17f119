// Package memory allocates the blocks that hold tensors. They are ordinary Go
// memory, aligned for vector code, and can be recycled. It also keeps the account
// of what kiln holds, and refuses what the machine or a cap has no room for.
package memory

import (
	"slices"
	"sync/atomic"
	"unsafe"
)

// Alignment is that of every block: a cache line, and the widest vector.
const Alignment = 64

const hugePage = 2 << 20

// Align rounds a size up to a multiple of Alignment.
func Align(size int) int { return (size + Alignment - 1) &^ (Alignment - 1) }

// New returns size zeroed bytes. It is for sizes that no user chooses; Cap.New is for the others.
func New(size int) []byte {
	if size < hugePage {
		return inSmallPages(size)
	}
	return inHugePages(make([]byte, size+hugePage), size)
}

func inSmallPages(size int) []byte { return aligned(make([]byte, size+Alignment), size, Alignment) }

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

var poisoners atomic.Int32

// Poison makes Get fill its blocks with bytes that are NaN in every float type,
// until stop is called. A check then sees what is read before it is written.
func Poison() (stop func()) {
	poisoners.Add(1)
	return func() { poisoners.Add(-1) }
}

// Fill sets every byte of data to b.
func Fill(data []byte, b byte) { Repeat(data, copy(data, []byte{b})) }

// Repeat fills data with copies of its first bytes.
func Repeat(data []byte, first int) {
	for done := first; done < len(data); done *= 2 {
		copy(data[done:], data[:done])
	}
}

// The garbage collector cannot stop a goroutine within one copy or clear, so those go a piece at a time.
const piece = 512 << 10

// Copy is the built-in copy, for slices that do not overlap.
func Copy(to, from []byte) {
	for len(from) > piece {
		interruptible(to[:piece], from[:piece])
		to, from = to[piece:], from[piece:]
	}
	copy(to, from)
}

// Clear is the built-in clear.
func Clear(data []byte) {
	for part := range slices.Chunk(data, piece) {
		interruptible(part, nil)
	}
}

// interruptible copies and clears after a stack check, where the collector can stop the goroutine.
//
//go:noinline
func interruptible(to, from []byte) { clear(to[copy(to, from):]) }
