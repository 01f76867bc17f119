package team

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func setProcs(t *testing.T, n int) {
	before := runtime.GOMAXPROCS(n)
	Resize()
	t.Cleanup(func() {
		runtime.GOMAXPROCS(before)
		Resize()
	})
}

type workFunc func(seat, unit int)

func (f workFunc) Do(seat, unit int) int {
	f(seat, unit)
	return 100_000
}

// exercise runs one job many times. Its counts are plain memory, so the race
// detector also checks that Run orders them.
func exercise(t *testing.T, seats, rounds int) {
	var done []int
	var width int
	taken, bySeat := make([]atomic.Bool, seats), make([]int, seats)
	job := NewJob(workFunc(func(seat, unit int) {
		if seat >= width || taken[seat].Swap(true) {
			t.Errorf("seat %d of %d is not free", seat, width)
		}
		done[unit]++
		bySeat[seat]++
		if unit%7 == 0 {
			runtime.Gosched() // so that others get to interleave, however few the cores
		}
		taken[seat].Store(false)
	}), seats)
	for round := range rounds {
		done, width = make([]int, round%41), 1+round%seats
		job.Run(len(done), width)
		for unit, times := range done {
			if times != 1 {
				t.Errorf("unit %d of %d on %d seats was done %d times", unit, len(done), width, times)
				return
			}
		}
	}
}

func TestEveryUnitIsDoneOnceOnAnExclusiveSeat(t *testing.T) {
	for _, procs := range []int{1, 2, 5} {
		for _, callers := range []int{1, 12} {
			t.Run(fmt.Sprintf("GOMAXPROCS=%d/callers=%d", procs, callers), func(t *testing.T) {
				setProcs(t, procs)
				var all sync.WaitGroup
				for range callers {
					all.Go(func() { exercise(t, 6, 1200/callers) })
				}
				all.Wait()
			})
		}
	}
}

func TestAJobFinishesAfterGOMAXPROCSDrops(t *testing.T) {
	setProcs(t, 4)
	runtime.GOMAXPROCS(1) // the team still counts on three workers
	exercise(t, 4, 200)
}

func eventually(condition func() bool) bool {
	for deadline := time.Now().Add(10 * time.Second); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func workersAlive() int {
	stacks := make([]byte, 1<<20)
	return strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "(*worker).serve(")
}

func TestWorkersJoinInAndExitWhenIdle(t *testing.T) {
	const seats = 4
	setProcs(t, seats)
	for range 3 { // workers that have exited come back
		var arrived atomic.Int32
		NewJob(workFunc(func(seat, _ int) {
			arrived.Add(1)
			if !eventually(func() bool { return arrived.Load() == seats }) {
				t.Errorf("only %d goroutines work at once", arrived.Load())
			}
			if seat > 0 && workersAlive() == 0 {
				t.Error("a worker does not see itself")
			}
		}), seats).Run(seats, seats)
		if !eventually(func() bool { return workersAlive() == 0 }) {
			t.Fatalf("%d workers are still alive", workersAlive())
		}
	}
}

func TestAWarmRunAllocatesNothing(t *testing.T) {
	setProcs(t, 4)
	var done atomic.Int64
	job := NewJob(workFunc(func(_, _ int) { done.Add(1) }), 4)
	for name, rest := range map[string]time.Duration{"spinning": 0, "exited": 5 * patience} {
		done.Store(0)
		// testing.AllocsPerRun would set GOMAXPROCS to 1.
		const runs, units = 200, 500
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for range runs {
			job.Run(units, 4)
			time.Sleep(rest)
		}
		runtime.ReadMemStats(&after)
		// The runtime allocates a few times, until it has goroutines and threads to reuse.
		if allocations := after.Mallocs - before.Mallocs; allocations >= runs || done.Load() != runs*units {
			t.Errorf("with the workers %s: %d allocations in %d runs, and %d units done", name, allocations, runs, done.Load())
		}
	}
}

// Each seat in turn is so slow that its first unit lasts until all the others are done.
func TestTheOthersTakeOverFromASlowSeat(t *testing.T) {
	const seats, units = 2, 16
	setProcs(t, seats)
	for slow := range seats {
		var done, bySlow atomic.Int32
		deadline := time.Now().Add(time.Minute)
		NewJob(workFunc(func(seat, _ int) {
			if seat == slow {
				bySlow.Add(1)
			}
			for (bySlow.Load() == 0 || seat == slow && done.Load() < units-1) && time.Now().Before(deadline) {
				runtime.Gosched()
			}
			done.Add(1)
		}), seats).Run(units, seats)
		if bySlow.Load() != 1 || done.Load() != units {
			t.Errorf("seat %d did %d of %d units", slow, bySlow.Load(), done.Load())
		}
	}
}

// Go itself would preempt the job only after 10 ms, by when all of its units are done.
func TestALongJobLetsOtherGoroutinesRun(t *testing.T) {
	setProcs(t, 1)
	for range 5 {
		var ran atomic.Bool
		runtime.Gosched()
		go ran.Store(true)
		NewJob(workFunc(func(_, _ int) {
			for start := now(); now()-start < slice && !ran.Load(); {
				pause()
			}
		}), 1).Run(4, 1)
		if !ran.Load() {
			t.Fatal("the other goroutine has had no turn")
		}
	}
}

func TestTheTeamFollowsGOMAXPROCSWithoutBeingTold(t *testing.T) {
	setProcs(t, 1)
	job := NewJob(workFunc(func(_, _ int) {}), 8)
	for _, procs := range []int{6, 2} {
		runtime.GOMAXPROCS(procs)
		for range 64 {
			job.Run(8, 8)
		}
		if !eventually(func() bool { job.Run(8, 8); return Workers() < procs }) || int(crew.Load()) != procs-1 {
			t.Errorf("GOMAXPROCS is %d, and %d of %d workers are alive", procs, Workers(), crew.Load())
		}
	}
}
