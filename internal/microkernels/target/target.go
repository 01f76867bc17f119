// Package target is the seam between the compiler and an instruction set.
package target

import (
	"slices"
	"unsafe"

	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/layouts"
)

// Description is what a schedule needs to know of a target.
type Description struct {
	Name        string
	VectorBytes int
	Registers   int // vector registers
	L1, L2      int // bytes of data cache for each core
	// UnequalCores says that some cores may be slower, so that equal shares of work would wait for them.
	UnequalCores bool
	// Scalar says that lanes are computed one by one, so that widening costs as much as
	// a multiply-add, and nothing is gained by prefetching.
	Scalar bool
	// Halves says that a multiply-add takes f16 factors as they lie in memory.
	Halves  bool
	Expands int // the smallest unit of ir.Expand, in bytes, or 0 if that is missing
	// LoadsKeepUp says that L1 delivers a vector for each multiply-add, and that there are ir.LaneBits, ir.Ones and ir.LowestBit.
	LoadsKeepUp bool
	// ShortSums says that there is an ir.DotHalves.
	ShortSums bool
	// Atoms lists the words that ir.DotWords takes, and then zeros.
	Atoms [6]layouts.Words
	// TileAtoms likewise lists those that ir.DotTiles takes, if there are tile registers.
	TileAtoms [6]layouts.Words
}

// MultipliesTiles reports whether the target has a tile atom for a kind of word.
func (d Description) MultipliesTiles(words layouts.Words) bool {
	return words.Valid() && slices.Contains(d.TileAtoms[:], words)
}

// Multiplies reports whether the target has a dot atom for a kind of word, either way round.
func (d Description) Multiplies(words layouts.Words) bool {
	return slices.Contains(d.Atoms[:], words) || slices.Contains(d.Atoms[:], words.Swapped())
}

// Describe returns a description with this machine's caches and cores.
func Describe(name string, vectorBytes, registers int, atoms ...layouts.Words) Description {
	d := Description{Name: name, VectorBytes: vectorBytes, Registers: registers, UnequalCores: !uniform}
	d.L1, d.L2 = caches()
	copy(d.Atoms[:], atoms)
	return d
}

// Lanes returns the lanes of a kernel whose widest element has this many bytes.
// Narrower elements widen to 32 bits as they are loaded.
func (d Description) Lanes(elementBytes int) int { return d.VectorBytes / max(elementBytes, 4) }

// Target turns loop IR into something that runs.
type Target interface {
	Description() Description
	Compile(*ir.Func) (Kernel, error)
}

// Kernel is a compiled ir.Func. Many goroutines may run one at once.
type Kernel interface {
	// Scratch returns the bytes of scratch memory that a call needs: the Func's
	// own come first, and then the target's.
	Scratch() int
	// Run runs the tasks from first up to end. scratch is aligned to
	// memory.Alignment. It allocates nothing.
	Run(buffers []unsafe.Pointer, scratch unsafe.Pointer, first, end int)
}

// Detachable is a Kernel that Go's runtime cannot interrupt.
type Detachable interface {
	// RunDetached is Run for a long task. It costs more, and neither the garbage
	// collector nor other goroutines wait for it.
	RunDetached(buffers []unsafe.Pointer, scratch unsafe.Pointer, first, end int)
}
