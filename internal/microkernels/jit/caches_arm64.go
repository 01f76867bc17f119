//go:build unix && !ios

package jit

import (
	"runtime"
	"slices"
)

// syncCaches makes every core fetch the code that was just written.
func syncCaches(code []byte) {
	const needsNoClean = 1 << 28
	// macOS does not let a process ask. Its own routine takes lines of 64 bytes, cleans
	// none, and on some cores waits after every twenty.
	caches := uint64(needsNoClean | 4)
	if runtime.GOOS != "darwin" {
		caches = cacheType()
	}
	if caches&needsNoClean == 0 {
		clean(code, 4<<(caches>>16&0xf))
	}
	line := 4 << (caches & 0xf)
	for lines := range slices.Chunk(code, 16*line) {
		invalidate(lines, line)
	}
}

// cacheType reads CTR_EL0.
func cacheType() uint64

// clean and invalidate take code that starts on a line of the data or the instruction cache.

//go:noescape
func clean(code []byte, line int)

//go:noescape
func invalidate(code []byte, line int)
