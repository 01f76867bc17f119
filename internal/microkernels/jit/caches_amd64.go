//go:build unix && !ios

package jit

// syncCaches has nothing to do, as x86 keeps its instruction cache coherent.
func syncCaches([]byte) {}
