package target

import (
	"sync"

	"github.com/klauspost/cpuid/v2"
)

// uniform reports whether all cores are known to be alike. Only x86 says so.
var uniform = cpuid.CPU.Has(cpuid.SSE2) && !cpuid.CPU.Has(cpuid.HYBRID_CPU)

// caches returns the bytes of L1 and L2 data cache that a core has to itself. If cores
// differ, the system is asked about the first, so that plans do not depend on which one
// the process started on. Small sizes stand in for unknown ones.
var caches = sync.OnceValues(func() (l1, l2 int) {
	if uniform {
		l1, l2 = cpuid.CPU.Cache.L1D, cpuid.CPU.Cache.L2
	}
	if l1 <= 0 || l2 <= 0 {
		l1, l2 = systemCaches()
	}
	return max(l1, 32<<10), max(l2, 256<<10)
})
