package memory

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// ErrRefused is wrapped by every refusal.
var ErrRefused = errors.New("out of memory")

// Cap is the most bytes that kiln's share of the process may come to. With 0, only the machine limits it.
type Cap int

// Machine returns the bytes that the process can have: most of the machine's, or of its container's.
var Machine = sync.OnceValue(func() int {
	least := uint64(math.MaxInt)
	for _, limit := range []memlimit.Provider{memlimit.FromSystem, memlimit.FromCgroup} {
		if bytes, err := limit(); err == nil {
			least = min(least, bytes)
		}
	}
	return int(least - least/16)
})

var (
	// admitting is held from a check until its memory is on the account, so that callers cannot all take the same room.
	admitting sync.Mutex
	caches    []func()
	// mappedBytes lie outside Go's heap, and in no file.
	mappedBytes atomic.Int64
	// Refusals counts them.
	Refusals atomic.Int64
)

// OnShortage registers a function that empties a cache. It is for init functions.
func OnShortage(purge func()) { caches = append(caches, purge) }

// New returns size zeroed bytes for weights.
func (c Cap) New(size int) ([]byte, error) {
	data, _, err := c.allocate(size, Weights, New)
	return data, err
}

// NewResult returns size zeroed bytes that are written once and then left to the garbage collector. They keep
// the pages that Go has for them: new huge ones would be cleared again, with the thread stuck in a kernel meanwhile.
func (c Cap) NewResult(size int) ([]byte, error) {
	if size < Large {
		return inSmallPages(size), nil
	}
	data, _, err := c.allocate(size, Buffers, inSmallPages)
	return data, err
}

func (c Cap) allocate(size int, use Use, zeros func(int) []byte) (data []byte, e entry, err error) {
	if size == 0 {
		return New(0), e, nil
	}
	err = c.admit(size, func() {
		data = zeros(size)
		e = track(unsafe.SliceData(data), use, size)
	})
	return data, e, err
}

// mapped hands size zeros outside Go's heap to take, unless they are refused or the system cannot map them.
func (c Cap) mapped(size int, take func(data []byte, unmap func())) error {
	return c.admit(size, func() {
		if data, unmap, err := mapZeros(size); err == nil {
			mappedBytes.Add(int64(size))
			take(data, func() { unmap(); mappedBytes.Add(int64(-size)) })
		}
	})
}

// Holds returns an error if so many bytes would not fit even if kiln held nothing else.
func (c Cap) Holds(size int) error {
	switch {
	case c > 0 && size > int(c):
		return refuse("%v is needed, and the memory option allows %v", Size(size), Size(c))
	case size >= Large && size > Machine():
		return refuse("%v is needed, and the machine allows %v", Size(size), Size(Machine()))
	}
	return nil
}

// Room returns an error unless so many more bytes fit now.
func (c Cap) Room(size int) error { return c.admit(size, func() {}) }

// admit calls take if size more bytes fit. Before it refuses, it frees all that can be made again.
func (c Cap) admit(size int, take func()) error {
	if c == 0 && size < Large {
		take()
		return nil
	}
	if err := c.Holds(size); err != nil {
		return err
	}
	admitting.Lock()
	defer admitting.Unlock()
	err := c.shortage(size)
	for _, remedy := range []func(){func() { dropIdle(true) }, collect, purge} {
		if err != nil {
			remedy()
			err = c.shortage(size)
		}
	}
	if err != nil {
		return refuse("%v is needed, and %w", Size(size), err)
	}
	take()
	return nil
}

func (c Cap) shortage(size int) error {
	if held := share(); c > 0 && held+size > int(c) {
		return fmt.Errorf("kiln holds %v of the %v that the memory option allows", Size(held), Size(c))
	}
	if size < Large {
		return nil
	}
	if held := process(); held+size > Machine() {
		return fmt.Errorf("the process holds %v of the %v that the machine allows", Size(held), Size(Machine()))
	}
	return probe(size)
}

// process returns the bytes that Go has from the system, and those that kiln has mapped.
func process() int {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int(samples[0].Value.Uint64()-samples[1].Value.Uint64()) + int(mappedBytes.Load())
}

func collect() {
	debug.FreeOSMemory()
	settle()
}

func purge() {
	for _, empty := range caches {
		empty()
	}
	runtime.GC() // an executable that has just run is held by a sync.Pool, which empties over two collections
	collect()
}

func refuse(format string, args ...any) error {
	Refusals.Add(1)
	return fmt.Errorf("%w: %w", ErrRefused, fmt.Errorf(format, args...))
}
