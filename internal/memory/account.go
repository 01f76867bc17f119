package memory

import (
	"runtime"
	"sync"
	"unsafe"
	"weak"
)

// Use is what some memory is for.
type Use int

// The uses of memory.
const (
	Code    Use = iota // kernels, and the tables that run them
	Weights            // constants, and what is derived from them or from frozen parameters
	Buffers            // large blocks, idle ones too
	Spilled            // in files, so no part of kiln's share
	uses
)

// An entry stands for an object on the account, and does not keep it alive.
type entry struct{ object weak.Pointer[byte] }

type charge struct {
	use   Use
	bytes int
}

var account = struct {
	sync.Mutex
	charges map[entry]charge
	bytes   [uses]int
}{charges: map[entry]charge{}}

// Track puts an object on the account, until it is collected.
func Track[T any](object *T, use Use, bytes int) { track((*byte)(unsafe.Pointer(object)), use, bytes) }

func track(object *byte, use Use, bytes int) entry {
	e := entry{weak.Make(object)}
	runtime.AddCleanup(object, entry.close, e)
	account.Lock()
	defer account.Unlock()
	account.charges[e] = charge{use, bytes}
	account.bytes[use] += bytes
	return e
}

func (e entry) close() {
	account.Lock()
	defer account.Unlock()
	e.closeLocked()
}

func (e entry) closeLocked() {
	c := account.charges[e]
	account.bytes[c.use] -= c.bytes
	delete(account.charges, e)
}

// settle closes the entries of collected objects, whose cleanups may not have run yet.
func settle() {
	account.Lock()
	defer account.Unlock()
	for e := range account.charges {
		if e.object.Value() == nil {
			e.closeLocked()
		}
	}
}

// Held returns the bytes on the account for each use, and how many of the Buffers are idle.
func Held() (bytes [uses]int, waiting int) {
	idle.Lock()
	defer idle.Unlock()
	account.Lock()
	defer account.Unlock()
	return account.bytes, idleBytes()
}

func share() int {
	bytes, _ := Held()
	return bytes[Code] + bytes[Weights] + bytes[Buffers]
}
