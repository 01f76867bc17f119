package target

import (
	"math/bits"
	"unsafe"

	"golang.org/x/sys/windows"
)

// relation is a SYSTEM_LOGICAL_PROCESSOR_INFORMATION, whose union is read as a CACHE_DESCRIPTOR.
type relation struct {
	processors uintptr
	kind       uint32
	_          [unsafe.Sizeof(uintptr(0)) - 4]byte
	level      uint8
	_          [3]byte
	size       uint32
	contents   uint32
	_          uint32
}

// systemCaches describes the first core.
func systemCaches() (l1, l2 int) {
	const core, cache, unified, data = 0, 2, 0, 2
	relations := make([]relation, 1024) // enough for one group of 64 processors, which is all that the call tells of
	length := uint32(len(relations)) * uint32(unsafe.Sizeof(relation{}))
	ask := windows.NewLazySystemDLL("kernel32.dll").NewProc("GetLogicalProcessorInformation")
	if ok, _, _ := ask.Call(uintptr(unsafe.Pointer(&relations[0])), uintptr(unsafe.Pointer(&length))); ok == 0 {
		return 0, 0
	}
	threads, sizes, sharers := 1, map[uint8]int{}, map[uint8]int{}
	for _, r := range relations {
		switch count := bits.OnesCount(uint(r.processors)); {
		case r.processors&1 == 0:
		case r.kind == core:
			threads = count
		case r.kind == cache && (r.contents == unified || r.contents == data):
			sizes[r.level], sharers[r.level] = int(r.size), count
		}
	}
	return sizes[1], sizes[2] / max(sharers[2]/threads, 1)
}
