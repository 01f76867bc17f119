//go:build (amd64 || arm64) && (unix || windows) && !ios

package jit

import (
	"runtime"
	"sync"
	"unsafe"
)

// The scheduler replaces a thread that is in a system call, so without a limit every caller would get one.
var (
	detached int
	turns    = sync.NewCond(new(sync.Mutex))
)

// RunDetached implements target.Detachable. The runtime takes the code for a system call, as it
// does C code. That is sound because the code writes no pointers and leaves the stack alone.
func (k *kernel) RunDetached(buffers []unsafe.Pointer, scratch unsafe.Pointer, first, end int) {
	turns.L.Lock()
	for detached >= runtime.GOMAXPROCS(0) {
		turns.Wait()
	}
	detached++
	turns.L.Unlock()

	callDetached(&k.code[0], unsafe.SliceData(buffers), scratch, unsafe.SliceData(k.constants), first, end)
	runtime.KeepAlive(k)
	runtime.KeepAlive(buffers)
	runtime.KeepAlive(scratch)

	turns.L.Lock()
	detached--
	turns.L.Unlock()
	turns.Signal()
}

//go:nosplit
//go:norace
//go:noinline
func callDetached(code *byte, buffers *unsafe.Pointer, scratch unsafe.Pointer, constants *byte, first, end int) {
	entersyscall()
	call(code, buffers, scratch, constants, first, end)
	exitsyscall()
}

// The runtime keeps these two for packages such as x/sys and gVisor.

//go:linkname entersyscall runtime.entersyscall
func entersyscall()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()
