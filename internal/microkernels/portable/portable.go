// Package portable is the target that needs no generated code. It turns an
// ir.Func into a tree of Go closures, and so runs on any machine. A closure computes
// those lanes of one vector that are needed, or else a product's whole depth loop.
// It panics on an access outside a buffer.
package portable

import (
	"math/bits"
	"unsafe"

	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/target"
)

// Target runs any ir.Func, whatever its number of lanes.
type Target struct {
	// OwnFunctions lets it compute a Func's Calls in its own, faster way. Without it,
	// their results have the same bits as on any other target.
	OwnFunctions bool
}

// Description asks for long vectors, which spread the cost of a dispatch.
func (Target) Description() target.Description {
	d := target.Describe("portable", 128, 32)
	d.Scalar = true
	return d
}

// Compile implements target.Target.
func (t Target) Compile(f *ir.Func) (target.Kernel, error) {
	if t.OwnFunctions {
		f = withCalls(f)
	}
	c := &compiler{Func: f, needed: neededLanes(f), registers: make([]register, len(f.Instrs)), free: map[int][]int{}}
	c.top = memory.Align(f.Scratch)
	k := &kernel{constantsAt: c.top}
	k.constants = c.constants()
	k.wishesAt, c.wishesAt = c.top, c.top
	c.top += int(unsafe.Sizeof(wishes{}))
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
	wishesAt    int
	first, end  register
	scratch     int
}

func (k *kernel) Scratch() int { return k.scratch }

func (k *kernel) Run(buffers []unsafe.Pointer, scratch unsafe.Pointer, first, end int) {
	copy(unsafe.Slice((*byte)(scratch), k.scratch)[k.constantsAt:], k.constants)
	*k.first.index(scratch), *k.end.index(scratch) = int64(first), int64(end)
	(*wishes)(unsafe.Add(scratch, k.wishesAt)).count = 0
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

// part returns the shortest run of lanes that has all of a set. An index is always whole.
func (r register) part(set laneSet) register {
	if r.lanes <= 1 {
		return r
	}
	first, size := bits.TrailingZeros64(set), r.bytes/r.lanes
	count := bits.Len64(set) - first
	return register{r.offset + first*size, count, count * size}
}

// as returns the same memory in lanes of another size.
func (r register) as(size int) register { return register{r.offset, r.bytes / size, r.bytes} }

func (r register) index(scratch unsafe.Pointer) *int64 {
	return (*int64)(unsafe.Add(scratch, r.offset))
}

const maxLanes = 64

// vector has room for the bytes of any register. Slicing it takes fewer checks than unsafe.Slice does.
type vector[T any] = [maxLanes * 8]T

func lanes[T any](scratch unsafe.Pointer, r register) []T {
	return (*vector[T])(unsafe.Add(scratch, r.offset))[:r.lanes:r.lanes]
}
