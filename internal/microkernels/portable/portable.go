// Package portable is the target that needs no generated code. It turns an
// ir.Func into a tree of Go closures, each of which computes a whole vector, and
// so runs on any machine. It panics on an access outside a buffer.
package portable

import (
	"unsafe"

	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/target"
)

// Target runs any ir.Func, whatever its number of lanes.
type Target struct{}

// Description asks for long vectors, which spread the cost of a dispatch.
func (Target) Description() target.Description {
	return target.Describe("portable", 128, 32)
}

// Compile implements target.Target.
func (Target) Compile(f *ir.Func) (target.Kernel, error) {
	c := &compiler{Func: f, registers: make([]register, len(f.Instrs)), free: map[int][]int{}}
	c.top = memory.Align(f.Scratch)
	k := &kernel{constantsAt: c.top}
	k.constants = c.constants()
	params := c.allocate(f.Body.Params)
	k.first, k.end = params[0], params[1]
	k.body = c.block(f.Body, nil)
	k.scratch = memory.Align(c.top)
	if c.err != nil {
		return nil, c.err
	}
	return k, nil
}

type kernel struct {
	body        sequence
	constants   []byte // the initial contents of their registers
	constantsAt int
	first, end  register
	scratch     int
}

func (k *kernel) Scratch() int { return k.scratch }

func (k *kernel) Run(buffers []unsafe.Pointer, scratch unsafe.Pointer, first, end int) {
	copy(unsafe.Slice((*byte)(scratch), k.scratch)[k.constantsAt:], k.constants)
	*k.first.index(scratch), *k.end.index(scratch) = int64(first), int64(end)
	k.body.run(scratch, buffers)
}

// A step runs one instruction.
type step func(scratch unsafe.Pointer, buffers []unsafe.Pointer)

type sequence []step

func (s sequence) run(scratch unsafe.Pointer, buffers []unsafe.Pointer) {
	for _, step := range s {
		step(scratch, buffers)
	}
}

// A register is the part of the scratch memory that holds a value. An index is a
// vector of one int64, and a mask has a bool for each lane.
type register struct{ offset, lanes, bytes int }

func (r register) index(scratch unsafe.Pointer) *int64 {
	return (*int64)(unsafe.Add(scratch, r.offset))
}

func lanes[T any](scratch unsafe.Pointer, r register) []T {
	return unsafe.Slice((*T)(unsafe.Add(scratch, r.offset)), r.lanes)
}
