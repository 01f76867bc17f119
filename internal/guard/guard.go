// Package guard allocates memory that has an inaccessible page flush against
// one end, so that a kernel which strays by a single byte faults. Catch turns
// such a fault into an error. Outside Unix the memory has no guard.
package guard

import (
	"fmt"
	"runtime/debug"
)

// Side is the end of a block that touches the inaccessible page.
type Side uint8

// The sides.
const (
	End Side = iota
	Start
)

func (s Side) String() string { return [...]string{"end", "start"}[s] }

// Margin is how many bytes lie between the end of a new block and its guard. Only an
// emulator needs any: QEMU 7 faults on the lanes that VMASKMOVPS leaves out.
var Margin int

// Block is guarded memory. The garbage collector does not free it.
type Block struct {
	Bytes   []byte
	mapping []byte
}

// Catch calls f, and returns a fault or other panic on this goroutine as an error.
func Catch(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = fmt.Errorf("memory fault at %#x", cause.Addr())
		default:
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return f()
}
