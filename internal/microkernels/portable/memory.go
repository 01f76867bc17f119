package portable

import (
	"unsafe"

	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/layouts"
)

func memoryStep[Lane, Element integer](o *operation) step {
	count, same := int(o.Count), unsafe.Sizeof(Lane(0)) == unsafe.Sizeof(Element(0))
	switch {
	case o.Op == ir.Store && count == 1:
		return func(scratch unsafe.Pointer, buffers []unsafe.Pointer) {
			*(*Element)(o.address(scratch, buffers, 0, 1)) = Element(lanes[Lane](scratch, o.b)[0])
		}
	case o.Op == ir.Store:
		return func(scratch unsafe.Pointer, buffers []unsafe.Pointer) {
			if to := (*vector[Element])(o.address(scratch, buffers, 0, count))[:count:count]; same {
				copy(to, lanes[Element](scratch, o.b))
			} else {
				convert(to, lanes[Lane](scratch, o.b))
			}
		}
	case o.Op == ir.LoadSplat || o.result.lanes == 1 && count == 1:
		return func(scratch unsafe.Pointer, buffers []unsafe.Pointer) {
			x := Lane(*(*Element)(o.address(scratch, buffers, 0, 1)))
			fill(lanes[Lane](scratch, o.result), x)
		}
	}
	loaded := o.result
	loaded.lanes = min(loaded.lanes, count)
	return func(scratch unsafe.Pointer, buffers []unsafe.Pointer) {
		if from := (*vector[Element])(o.address(scratch, buffers, 0, count))[:count:count]; same {
			copy(lanes[Element](scratch, loaded), from)
		} else {
			convert(lanes[Lane](scratch, loaded), from)
		}
		clear(lanes[Lane](scratch, o.result)[loaded.lanes:])
	}
}

// elements returns count elements that start so far beyond an operation's address.
func elements[T any](o *operation, scratch unsafe.Pointer, buffers []unsafe.Pointer, beyond int64, count int) []T {
	return unsafe.Slice((*T)(o.address(scratch, buffers, beyond, count)), count)
}

// address returns the first of those, and panics unless all are inside the buffer.
func (o *operation) address(scratch unsafe.Pointer, buffers []unsafe.Pointer, beyond int64, count int) unsafe.Pointer {
	start := o.start(scratch) + beyond
	if start < 0 || start > int64(o.memory.Size-count) {
		panic("portable: index out of range")
	}
	if o.memory.Scratch {
		return unsafe.Add(scratch, int64(o.memory.At)+start*o.size)
	}
	return unsafe.Add(buffers[o.memory.At], start*o.size)
}

// start returns the number of the first element that an operation addresses.
func (o *operation) start(scratch unsafe.Pointer) int64 {
	if o.Args[0] == 0 {
		return o.Imm
	}
	return o.Imm + *o.a.index(scratch)
}

func loadWords(o *operation) step {
	switch o.memory.DType.Size() {
	case 1:
		return wordsOf[uint8](o)
	case 2:
		return wordsOf[uint16](o)
	}
	return wordsOf[uint32](o)
}

func wordsOf[Element uint8 | uint16 | uint32](o *operation) step {
	return func(scratch unsafe.Pointer, buffers []unsafe.Pointer) {
		out := lanes[uint32](scratch, o.result)
		copy(layouts.Bytes(out), layouts.Bytes(elements[Element](o, scratch, buffers, 0, int(o.Count)*4/o.memory.DType.Size())))
		clear(out[o.Count:])
	}
}
