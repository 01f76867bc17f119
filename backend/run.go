package backend

import (
	"sort"
	"unsafe"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/team"
)

const (
	// seatCycles is the least work that pays for bringing in one more thread.
	seatCycles = 4_000
	// unitCycles is how much work a thread claims at a time, if there is plenty:
	// well under a millisecond, which is how long the garbage collector may wait.
	unitCycles = 100_000
)

// binding says where one buffer of a kernel lies.
type binding struct {
	level   plan.Level
	at      int
	literal *graph.Literal
}

// step is a kernel with its tasks, which are claimed in units.
type step struct {
	kernel        target.Kernel
	first, end    int // its part of the executable's buffers
	tasks, cycles int // the cycles of one task
	grain         int // tasks in a unit
	firstUnit     int // in its phase
}

type phase struct {
	steps        []step
	units, seats int
}

func (e *Executable) addPhase(steps []step, threads int) {
	p, total := phase{steps: steps}, 0
	for _, s := range steps {
		total += s.tasks * s.cycles
	}
	p.seats = max(min(threads, total/seatCycles), 1)
	unit := unitCycles
	if p.seats > 1 {
		unit = min(unit, max(total/(8*p.seats), seatCycles/2))
	}
	for i := range steps {
		s := &steps[i]
		s.grain, s.firstUnit = max(unit/s.cycles, 1), p.units
		p.units += (s.tasks + s.grain - 1) / s.grain
	}
	p.seats = min(p.seats, p.units)
	e.seats = max(e.seats, p.seats)
	e.phases = append(e.phases, p)
}

// frame is the state of one run.
type frame struct {
	job       *team.Job
	phase     *phase
	addresses []unsafe.Pointer // of the executable's buffers
	scratch   []unsafe.Pointer // for each seat
	extents   []extent
}

func (e *Executable) frame() *frame {
	f, _ := e.frames.Get().(*frame)
	if f == nil {
		f = &frame{addresses: make([]unsafe.Pointer, len(e.buffers)), scratch: make([]unsafe.Pointer, e.seats)}
		f.job = team.NewJob(f, e.seats)
	}
	return f
}

func (e *Executable) run(outputs, inputs []*Buffer) {
	f := e.frame()
	// The spare byte keeps every address inside the block, even of empty scratch memory.
	block := memory.Get(e.stats.ArenaBytes + e.seats*e.scratch + 1)
	for seat := range f.scratch {
		f.scratch[seat] = unsafe.Pointer(&block.Bytes[e.stats.ArenaBytes+seat*e.scratch])
	}
	for i, b := range e.buffers {
		var data []byte
		switch b.level {
		case plan.Input:
			data = inputs[b.at].data
		case plan.Output:
			data = outputs[b.at].data
		case plan.Constant:
			data = b.literal.Bytes()
		default:
			data = block.Bytes[b.at:]
		}
		f.addresses[i] = unsafe.Pointer(unsafe.SliceData(data))
	}
	for i := range e.phases {
		f.phase = &e.phases[i]
		f.job.Run(f.phase.units, f.phase.seats)
	}
	block.Put()
	e.frames.Put(f)
}

// Do runs one unit of the current phase.
func (f *frame) Do(seat, unit int) {
	steps := f.phase.steps
	s := &steps[sort.Search(len(steps)-1, func(i int) bool { return steps[i+1].firstUnit > unit })]
	first := (unit - s.firstUnit) * s.grain
	s.kernel.Run(f.addresses[s.first:s.end], f.scratch[seat], first, min(first+s.grain, s.tasks))
}
