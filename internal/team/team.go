// Package team shares a job's units of work between the calling goroutine and
// the process's workers. The caller never waits for a worker to arrive, so a job
// finishes whoever turns up, and a worker that stays idle for a moment exits.
package team

import (
	"cmp"
	"runtime"
	"sync/atomic"
	"time"
)

// MaxSeats is the most goroutines that can work on one job.
const MaxSeats = 1024

// patience is how long an idle worker spins. It bridges the gaps between phases
// and between calls, as starting a worker takes tens of microseconds.
const patience = 200 * time.Microsecond

// slice is how long a seat works before it lets other goroutines run. Go would
// keep them waiting for 10 ms, as a job may take every thread.
const slice = 500 * time.Microsecond

// stalled is a wait so long that another thread must have lost its core, or have a very long unit.
// Spinning would then only keep it from the core.
const stalled = 20 * time.Millisecond

// spinsPerLook is how often a spin looks at the clock.
const spinsPerLook = 1024

// Work is something that can be done in independent units.
type Work interface {
	// Do does one unit, and guesses at its cycles. No two goroutines have the same seat at once.
	Do(seat, unit int) (cycles int)
}

// Job can be run again and again, by one goroutine at a time.
type Job struct {
	work  Work
	seats []seat
	width int
	runs  uint

	helped bool // a worker has taken a seat, since a Trial last looked
}

// A seat starts on a range of units of its own, so that the same core meets the
// same data on every run, and then helps the others.
type seat struct {
	next   atomic.Int64
	end    int64
	left   atomic.Bool // the worker that took the seat has finished
	job    *Job
	number int
	worker *worker // that the seat was offered to

	cycles int           // since the clock was read
	due    time.Duration // when the seat's slice ends, or 0 if none has begun
	_      [64]byte
}

// NewJob returns a job with up to so many seats.
func NewJob(work Work, seats int) *Job {
	j := &Job{work: work, seats: make([]seat, seats)}
	for i := range j.seats {
		j.seats[i].job, j.seats[i].number = j, i
	}
	return j
}

// Begin starts a new slice for the caller, so that a short series of runs never yields.
func (j *Job) Begin() { j.seats[0].cycles, j.seats[0].due = 0, 0 }

// Portion returns how many units a seat starts with: as many as it would get if they were dealt in turn.
func Portion(units, width, seat int) int { return (units + width - 1 - seat) / width }

// Run does units 0 to units-1 on up to width seats, and returns when all are done.
func (j *Job) Run(units, width int) {
	if width == 1 {
		for unit := range units {
			if s := &j.seats[0]; s.tired(j.work.Do(0, unit)) {
				s.yield()
			}
		}
		return
	}
	if j.runs++; j.runs%64 == 1 {
		Resize()
	}
	j.width = width
	for i, end := 0, int64(0); i < width; i++ {
		j.seats[i].next.Store(end)
		end += int64(Portion(units, width, i))
		j.seats[i].end = end
	}
	offered := 1
	for i := 0; offered < width && i < int(crew.Load()); i++ {
		if workers[i].offer(&j.seats[offered]) {
			offered++
		}
	}
	defer j.collect(offered)
	j.seats[0].run()
}

// collect takes back the offers that no worker has, and waits for the others.
func (j *Job) collect(offered int) {
	for i := 1; i < offered; i++ {
		s := &j.seats[i]
		var since time.Duration
		for spins := 0; !s.left.Load(); spins++ {
			if spins%spinsPerLook != 0 {
				pause()
				continue
			}
			if s.worker.state.CompareAndSwap(s, idle) {
				break
			}
			if spins == 0 {
				continue
			}
			// To yield early would lose a whole turn to any busy goroutine, in every phase.
			since = cmp.Or(since, now())
			if waited := now() - since; waited > stalled {
				time.Sleep(waited / 16)
			} else if waited > slice {
				runtime.Gosched()
			}
		}
		j.helped = s.left.Swap(false) || j.helped
	}
}

// run does units until none is left, or else, for a worker, until its slice ends.
func (s *seat) run() (finished bool) {
	j := s.job
	for i := range j.width {
		from := &j.seats[(s.number+i)%j.width]
		for from.next.Load() < from.end {
			if unit := from.next.Add(1) - 1; unit < from.end && s.tired(j.work.Do(s.number, int(unit))) {
				if s.number > 0 {
					return false
				}
				s.yield()
			}
		}
	}
	return true
}

var epoch = time.Now()

func now() time.Duration { return time.Since(epoch) }

// tired counts work, and reports whether the seat's slice has ended.
func (s *seat) tired(cycles int) bool {
	const cyclesPerLook = 50_000
	if s.cycles += cycles; s.cycles < cyclesPerLook {
		return false
	}
	t := now()
	s.cycles, s.due = 0, cmp.Or(s.due, t+slice)
	return t > s.due
}

func (s *seat) yield() { s.due = yield() }

// yield lets other goroutines run, and returns when to do so again. That is no
// sooner than they took, or a job would get only a sliver beside busy ones.
func yield() (due time.Duration) {
	before := now()
	runtime.Gosched()
	after := now()
	return after + max(slice, after-before)
}

// A worker's state is nil if it has no goroutine, idle, busy, or a seat on offer.
type worker struct {
	state atomic.Pointer[seat]
	start func() // w.serve, bound once so that starting it allocates nothing
	_     [112]byte
}

var (
	idle, busy = new(seat), new(seat)
	workers    [MaxSeats - 1]worker
	crew       atomic.Int32 // how many of them may run
)

// Resize fits the team to GOMAXPROCS, which Go fits to a container's limit. Asking
// for that takes a lock, so it is not done on every run.
func Resize() {
	if size := int32(min(runtime.GOMAXPROCS(0), MaxSeats) - 1); crew.Load() != size {
		crew.Store(size)
	}
}

// Workers returns how many have a goroutine now.
func Workers() (count int) {
	for i := range workers {
		if workers[i].state.Load() != nil {
			count++
		}
	}
	return count
}

func (w *worker) offer(s *seat) bool {
	s.worker = w
	if w.state.CompareAndSwap(idle, s) {
		return true
	}
	if !w.state.CompareAndSwap(nil, busy) {
		return false
	}
	if w.start == nil {
		w.start = w.serve
	}
	start := w.start
	w.state.Store(s)
	go start()
	return true
}

func (w *worker) serve() {
	last, since, due := idle, now(), time.Duration(0)
	for spins := 1; ; spins++ {
		switch s := w.state.Load(); {
		case s != idle && w.state.CompareAndSwap(s, busy):
			s.due = due
			finished := s.run()
			if due = s.due; finished {
				w.state.Store(idle)
				s.left.Store(true)
			} else {
				w.state.Store(s) // on offer again, so that the job need not wait for this goroutine's next turn
				due = yield()
			}
			last, spins, since = s, 0, now()
		case spins%spinsPerLook != 0:
			pause()
		default:
			runtime.Gosched()
			limit := patience
			if last.left.Load() { // the job is still running, and more is likely to follow it
				limit, spins = stalled, 0
			} else if spins == spinsPerLook {
				since = now()
			}
			if due = 0; now()-since > limit && w.state.CompareAndSwap(idle, nil) {
				return
			}
		}
	}
}
