package memory

import (
	"runtime"
	"sync"
	"unsafe"
	"weak"
)

// minMapped is the bytes of a constant that is worth a mapping.
const minMapped = 16 << 10

// Constant is bytes that are written once. They may be mapped outside Go's heap, for
// as long as the Constant is referenced. No slice keeps a mapping alive, so only this
// package's functions give those out, and users cannot call them.
type Constant struct {
	data    []byte
	mapped  bool
	spilled bool

	copying sync.Mutex
	copy    weak.Pointer[byte]
}

// InHeap returns a constant that owns data.
func InHeap(data []byte) *Constant { return &Constant{data: data} }

// Len returns the number of bytes.
func (c *Constant) Len() int { return len(c.data) }

// Bytes returns memory that is valid for good. For mapped bytes that is a copy, which callers share.
func (c *Constant) Bytes() []byte {
	if !c.mapped {
		return c.data
	}
	c.copying.Lock()
	defer c.copying.Unlock()
	first := c.copy.Value()
	if first == nil {
		data := New(len(c.data))
		Copy(data, c.data)
		first, c.copy = &data[0], weak.Make(&data[0])
	}
	return unsafe.Slice(first, len(c.data))
}

// Read shows a constant's bytes to a function, which must not keep them.
func Read[T any](c *Constant, read func(data []byte) T) T {
	defer runtime.KeepAlive(c)
	return read(c.data)
}

// Borrow returns a constant's bytes to a caller that keeps it referenced until the last use of them.
func Borrow(c *Constant) []byte { return c.data }

// NewConstant returns zeros that are yet to be written. If they lie outside Go's heap, they
// give garbage no licence to grow as large.
func (c Cap) NewConstant(size int, outside bool) (k *Constant, err error) {
	if outside && size >= minMapped {
		err = c.mapped(size, func(data []byte, unmap func()) { k = mapped(data, Weights, unmap) })
	}
	if k != nil || err != nil {
		return k, err
	}
	data, err := c.New(size)
	return InHeap(data), err
}

// Spill returns a copy of c that lies in a temporary file, or c if that is small or the file cannot be written.
func Spill(c *Constant) *Constant {
	if c.Len() < minMapped || c.spilled {
		return c
	}
	defer runtime.KeepAlive(c)
	data, unmap, err := mapFile(c.data)
	if err != nil {
		return c
	}
	k := mapped(data, Spilled, unmap)
	k.spilled = true
	return k
}

func mapped(data []byte, use Use, unmap func()) *Constant {
	k := &Constant{data: data, mapped: true}
	runtime.AddCleanup(k, func(unmap func()) { unmap() }, unmap)
	Track(k, use, len(data))
	return k
}

// IsSpilled reports whether a constant lies in a file.
func IsSpilled(c *Constant) bool { return c.spilled }

// Unload gives up the memory of a spilled constant, whose contents stay in its file.
func Unload(c *Constant) {
	if c.spilled {
		Evict(c.data)
		runtime.KeepAlive(c)
	}
}
