// Package team shares a job's units of work between the calling goroutine and
// the process's workers. The caller never waits for a worker to arrive, so a job
// finishes whoever turns up, and a worker that stays idle for a moment exits.
package team

import (
	"runtime"
	"sync/atomic"
	"time"
)

// MaxSeats is the most goroutines that can work on one job.
const MaxSeats = 1024

// patience is how long an idle worker spins. It bridges the gaps between phases
// and between calls, as starting a worker takes tens of microseconds.
const patience = 200 * time.Microsecond

// Work is something that can be done in independent units.
type Work interface {
	// Do does one unit. No two goroutines have the same seat at once.
	Do(seat, unit int)
}

// Job can be run again and again, by one goroutine at a time.
type Job struct {
	work  Work
	seats []seat
	width int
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
	_      [80]byte
}

// NewJob returns a job with up to so many seats.
func NewJob(work Work, seats int) *Job {
	j := &Job{work: work, seats: make([]seat, seats)}
	for i := range j.seats {
		j.seats[i].job, j.seats[i].number = j, i
	}
	return j
}

// Run does units 0 to units-1 on up to width seats, and returns when all are done.
func (j *Job) Run(units, width int) {
	if width == 1 {
		for unit := range units {
			j.work.Do(0, unit)
		}
		return
	}
	j.width = width
	for i := range width {
		s := &j.seats[i]
		s.next.Store(int64(units * i / width))
		s.end = int64(units * (i + 1) / width)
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

// collect takes back the offers that no worker took, and waits for the others.
func (j *Job) collect(offered int) {
	for i := 1; i < offered; i++ {
		s := &j.seats[i]
		if s.worker.state.CompareAndSwap(s, idle) {
			continue
		}
		for spins := 0; !s.left.Load(); spins++ {
			relax(spins)
		}
		s.left.Store(false)
	}
}

func (s *seat) run() {
	j := s.job
	for i := range j.width {
		from := &j.seats[(s.number+i)%j.width]
		for from.next.Load() < from.end {
			if unit := from.next.Add(1) - 1; unit < from.end {
				j.work.Do(s.number, int(unit))
			}
		}
	}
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

// Resize fits the team to GOMAXPROCS. Asking for that takes a lock, so it is not
// done on every run.
func Resize() { crew.Store(int32(min(runtime.GOMAXPROCS(0), MaxSeats) - 1)) }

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
	last := idle
	for spins, since := 0, time.Now(); ; spins++ {
		switch s := w.state.Load(); {
		case s != idle && w.state.CompareAndSwap(s, busy):
			s.run()
			w.state.Store(idle)
			s.left.Store(true)
			last, spins, since = s, 0, time.Now()
		case !relax(spins):
		case last.left.Load(): // the job is still running, and more is likely to follow it
			since = time.Now()
		case time.Since(since) > patience && w.state.CompareAndSwap(idle, nil):
			return
		}
	}
}

// relax is one turn of a spin. Every so often it lets other goroutines run, and says so.
func relax(spins int) (yielded bool) {
	const spinsPerYield = 1024
	if spins%spinsPerYield < spinsPerYield-1 {
		pause()
		return false
	}
	runtime.Gosched()
	return true
}
