package portable

import (
	"unsafe"

	"github.com/kiln/kiln/internal/microkernels/ir"
)

// Go has no prefetch, and a load that misses the cache stalls the steps after it. But loads that
// stand side by side miss together, so prefetches wait until there are several, and are then read.

// wishes is the part of the scratch memory where they wait.
type wishes struct {
	count  int
	places [32]struct{ buffer, offset int }
	read   byte // keeps the loads alive
}

// fromData reports whether an index comes from memory, within so many operations. The CPU foresees the others.
func fromData(f *ir.Func, v ir.Value, operations int) bool {
	in := &f.Instrs[v]
	return in.Op == ir.LoadIndex || v != 0 && operations > 0 && (fromData(f, in.Args[0], operations-1) || fromData(f, in.Args[1], operations-1))
}

//go:noinline
func (c *compiler) prefetch(o *operation) step {
	at := c.wishesAt
	return func(scratch unsafe.Pointer, buffers []unsafe.Pointer) {
		if w, start := (*wishes)(unsafe.Add(scratch, at)), o.start(scratch); uint64(start) < uint64(o.memory.Size) {
			w.places[w.count].buffer, w.places[w.count].offset = o.memory.At, int(start*o.size)
			if w.count++; w.count == len(w.places) {
				w.grant(buffers)
			}
		}
	}
}

// grant may read what another thread is writing, and makes no use of it.
//
//go:norace
func (w *wishes) grant(buffers []unsafe.Pointer) {
	var read byte
	for _, place := range &w.places {
		read |= *(*byte)(unsafe.Add(buffers[place.buffer], place.offset))
	}
	w.count, w.read = 0, read
}
