package gemm

import (
	"sync"
	"unsafe"

	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/target"
)

// Generated code cannot be preempted, so a call of it takes only as many tasks as hold about so many vector operations.
const callSteps = 1 << 21

// Kernel is a compiled Spec.
type Kernel struct {
	*schedule
	pack, multiply *routine
	// copying serves an A that does not start on a word, if multiply reads it in place.
	copying func() (*routine, error)
}

// routine is a kernel with memory for its calls.
type routine struct {
	target.Kernel
	tasks, perCall int
	shift          int // from A's elements to the kernel's
	frames         sync.Pool
}

type frame struct {
	buffers []unsafe.Pointer
	terms   []int64
	scratch unsafe.Pointer
}

// Compile schedules a product for a description, and has a target compile that.
func Compile(spec Spec, d target.Description, t target.Target) (k *Kernel, err error) {
	s := newSchedule(spec, d)
	panels := s.Packing.Panels
	multiplier := func(copies bool) (*routine, error) {
		return s.load(t, s.multiplier(copies), ints.CeilDiv(s.M, s.rows), s.Batch*s.rows*(panels.Size()/s.lanes))
	}
	k = &Kernel{schedule: s, copying: sync.OnceValues(func() (*routine, error) { return multiplier(true) })}
	if k.pack, err = s.load(t, s.packer(), panels.Count(), s.K*panels.Width); err != nil {
		return nil, err
	}
	if !s.readsInPlace() {
		k.multiply, err = k.copying()
	} else if k.multiply, err = multiplier(false); err == nil {
		k.multiply.shift = s.words.Depths() / 2
	}
	return k, err
}

func (s *schedule) load(t target.Target, fn *ir.Func, tasks, steps int) (*routine, error) {
	if err := fn.Verify(); err != nil {
		return nil, err
	}
	kernel, err := t.Compile(fn)
	if err != nil {
		return nil, err
	}
	return &routine{Kernel: kernel, tasks: tasks, perCall: max(callSteps/max(steps, 1), 1), frames: sync.Pool{New: func() any {
		scratch := memory.New(max(kernel.Scratch(), 1))
		return &frame{make([]unsafe.Pointer, 4+len(s.Epilogue)), make([]int64, 1+2*s.Batch), unsafe.Pointer(&scratch[0])}
	}}}, nil
}

func (r *routine) run(f *frame) {
	for first := 0; first < r.tasks; first += r.perCall {
		r.Run(f.buffers, f.scratch, first, min(first+r.perCall, r.tasks))
	}
	r.frames.Put(f)
}

// Pack fills Packing.Bytes of memory from a B.
func (k *Kernel) Pack(packed, b unsafe.Pointer) {
	f := k.pack.frames.Get().(*frame)
	f.buffers[0], f.buffers[1] = b, packed
	k.pack.run(f)
}

// Run computes C. The packed Bs lie end to end.
func (k *Kernel) Run(c, a, packed unsafe.Pointer, terms []Pair, operands [][]float32) (err error) {
	r, starts := k.multiply, 0
	for _, t := range terms {
		starts |= t.A
	}
	if starts&(1<<r.shift-1) != 0 {
		if r, err = k.copying(); err != nil {
			return err
		}
	}
	f, size := r.frames.Get().(*frame), k.Packing.Panels.Size()
	f.terms[0] = int64(len(terms))
	for i, t := range terms {
		f.terms[1+2*i], f.terms[2+2*i] = int64(t.A>>r.shift), int64(t.B*size)
	}
	f.buffers[0], f.buffers[1], f.buffers[2], f.buffers[3] = c, a, packed, unsafe.Pointer(&f.terms[0])
	for i, operand := range operands {
		f.buffers[4+i] = unsafe.Pointer(unsafe.SliceData(operand))
	}
	r.run(f)
	return nil
}
