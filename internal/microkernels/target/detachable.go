package target

import "unsafe"

// Detachable is a Kernel that Go's runtime cannot interrupt.
type Detachable interface {
	// RunDetached is Run for a long task. It costs more, and neither the garbage
	// collector nor other goroutines wait for it.
	RunDetached(buffers []unsafe.Pointer, scratch unsafe.Pointer, first, end int)
}
