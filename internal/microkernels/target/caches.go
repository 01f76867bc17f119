package target

import (
	"sync"

	"github.com/klauspost/cpuid/v2"
)

// caches returns the bytes of L1 and L2 data cache that a core has to itself. An x86 CPU tells
// them, and otherwise the system is asked. Small ones stand in if neither knows.
var caches = sync.OnceValues(func() (l1, l2 int) {
	if cpuid.CPU.Has(cpuid.SSE2) {
		l1, l2 = cpuid.CPU.Cache.L1D, cpuid.CPU.Cache.L2
	}
	if l1 <= 0 || l2 <= 0 {
		l1, l2 = systemCaches()
	}
	return max(l1, 32<<10), max(l2, 256<<10)
})
