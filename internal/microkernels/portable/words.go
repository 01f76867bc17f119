package portable

import (
	"unsafe"

	"github.com/kiln/kiln/layouts"
)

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
