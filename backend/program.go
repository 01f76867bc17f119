package backend

import (
	"slices"
	"sync/atomic"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/ints"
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
	// A program of up to shortCycles may be faster on one thread, which only a trial can tell.
	shortCycles = 400_000
	// longCycles is about a millisecond. A task that may take longer runs detached, so that nothing waits for it.
	longCycles = 4_000_000
)

// program is a compiled function. The memory of its run is the arena, followed by
// the seats' scratch memory, or during a call by that of the call.
type program struct {
	phases  []phase
	buffers []binding // of every step, one after another
	donors  [][]int   // as in plan.Plan

	arena, scratch, nested int // in bytes; scratch is for each seat
	seats, cycles          int
	alone                  atomic.Bool // it has been found to be faster without the workers
	room                   memory.Cap
}

// memory returns the bytes that a run needs. The spare one keeps every address
// inside the block, even that of empty scratch memory.
func (p *program) memory() int { return p.arena + max(p.seats*p.scratch, p.nested) + 1 }

// derivedLevel is that of a binding to the derived value in slot at.
const derivedLevel plan.Level = 0

// binding says where one buffer of a step lies.
type binding struct {
	level      plan.Level
	at         int
	first, end int // in bytes
	literal    *graph.Literal
}

// step is a kernel or a call, with its tasks, which are claimed in units.
type step struct {
	kernel        target.Kernel
	first, end    int // its part of the program's buffers
	tasks, cycles int // the cycles of one task
	chain         int // consecutive tasks that must run in order, if above 1
	grain         int // tasks in a unit
	stretch       int // tasks in one call of the kernel
	segments      *segments
	detached      target.Detachable // the kernel, if a task may be long
}

// phase is independent steps, or one that has to be alone.
type phase struct {
	steps        []step
	lots         []lot // seat after seat
	units, seats int
	call         *call
	segments     bool // some step has them
	copies       bool // an input to an output, which may turn out to be the same memory
}

// A lot is the consecutive units of one step that a seat starts with.
type lot struct {
	*step
	firstUnit, firstTask int
}

// add shares a phase's tasks among up to so many threads, and appends it.
func (p *program) add(ph phase, threads int) {
	if len(ph.steps) == 0 {
		return
	}
	total := 0
	for _, s := range ph.steps {
		total += s.tasks * s.cycles
	}
	if p.cycles += total; ph.call != nil { // whose time is not known
		p.cycles += shortCycles
	}
	ph.seats = max(min(threads, total/seatCycles), 1)
	unit := unitCycles
	if ph.seats > 1 {
		unit = min(unit, max(total/(8*ph.seats), seatCycles/2))
	}
	for i := range ph.steps {
		s := &ph.steps[i]
		s.stretch = max(unit/max(s.cycles, 1), 1)
		if s.grain = s.stretch; s.chain > 1 {
			s.grain = max(s.stretch/s.chain, 1) * s.chain
		}
		if s.cycles > longCycles || s.segments != nil {
			s.detached, _ = s.kernel.(target.Detachable)
			ph.segments = ph.segments || s.segments != nil
		}
		ph.units += s.units()
	}
	ph.seats = max(min(ph.seats, ph.units), 1)
	ph.deal()
	p.seats = max(p.seats, ph.seats)
	p.phases = append(p.phases, ph)
}

func (s *step) units() int { return ints.CeilDiv(s.tasks, s.grain) }

// deal gives each seat its part of every step, the longest units first. The seats then finish
// together, and each meets the same rows or columns of a value in one phase as in the next.
func (ph *phase) deal() {
	slices.SortStableFunc(ph.steps, func(a, b step) int { return min(b.grain, b.tasks)*b.cycles - min(a.grain, a.tasks)*a.cycles })
	given, next := make([]int, len(ph.steps)), 0
	for seat := range ph.seats {
		dealt := 0
		for i := range ph.steps {
			s := &ph.steps[i]
			count := team.Portion(dealt+s.units(), ph.seats, seat) - team.Portion(dealt, ph.seats, seat)
			if count > 0 {
				ph.lots = append(ph.lots, lot{s, next, given[i] * s.grain})
			}
			given[i], next, dealt = given[i]+count, next+count, dealt+s.units()
		}
	}
}
