//go:build (amd64 || arm64) && (unix || windows) && !ios

package jit

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"
)

func load(t *testing.T, assemble func() ([]byte, error), constants []byte, scratch int) *kernel {
	t.Helper()
	code, err := assemble()
	if err != nil {
		t.Fatal(err)
	}
	k, err := Load(code, constants, scratch)
	if err != nil {
		t.Fatal(err)
	}
	return k.(*kernel)
}

func TestCodeMayRunHere(t *testing.T) {
	if err := Check(); err != nil {
		t.Error(err)
	}
}

func TestAKernelGetsItsArgumentsAndMayOverwriteRegisters(t *testing.T) {
	k := load(t, keepArguments, []byte{2, 7: 0}, 32)
	element, scratch := 1, [4]int{}
	buffers := []unsafe.Pointer{nil, unsafe.Pointer(&element)}
	allocations := testing.AllocsPerRun(10, func() { k.Run(buffers, unsafe.Pointer(&scratch), 3, 4) })
	if scratch != [4]int{1, 2, 3, 4} || k.Scratch() != 32 || allocations != 0 {
		t.Errorf("got %v in %d bytes, with %v allocations", scratch, k.Scratch(), allocations)
	}
}

// A collection has to stop the calling goroutine a few times. The test counts
// the calls that pass meanwhile, which unlike time do not grow while the
// goroutine is off its core.
func TestALoopOfCallsDoesNotHoldUpTheCollector(t *testing.T) {
	const (
		spins       = 1 << 19 // a fraction of a millisecond
		collections = 15
		budget      = 10_000 // calls; they take a few each, and a stalled one takes thousands
	)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	k := load(t, countTasks, nil, 0)

	var calls, limit atomic.Int64
	var caller sync.WaitGroup
	limit.Store(budget)
	caller.Go(func() {
		for calls.Add(1) < limit.Load() {
			k.Run(nil, nil, 0, spins)
		}
	})
	for calls.Load() == 0 {
		runtime.Gosched()
	}
	var during []int64
	for range collections {
		before := calls.Load()
		runtime.GC()
		during = append(during, calls.Load()-before)
	}
	ranOut := calls.Load() >= limit.Swap(0)
	caller.Wait()
	if ranOut {
		t.Errorf("the collections waited for so many calls each: %v", during)
	}
}

// With one P, nothing else could run at all beside an ordinary call.
func TestNothingWaitsForADetachedCall(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	k, keep := load(t, countTasks, nil, 0), load(t, keepArguments, []byte{2, 7: 0}, 32)
	element, scratch := 1, [4]int{}
	if keep.RunDetached([]unsafe.Pointer{nil, unsafe.Pointer(&element)}, unsafe.Pointer(&scratch), 3, 4); scratch != [4]int{1, 2, 3, 4} {
		t.Errorf("got %v", scratch)
	}
	for spins := 1 << 26; spins < 1<<35; spins *= 2 {
		var finished atomic.Bool
		var caller sync.WaitGroup
		started := make(chan bool)
		caller.Go(func() {
			close(started)
			k.RunDetached(nil, nil, 0, spins)
			finished.Store(true)
		})
		<-started
		collections := 0
		for ; !finished.Load() && collections < 3; collections++ {
			runtime.GC()
			time.Sleep(time.Millisecond)
		}
		if caller.Wait(); collections == 3 {
			return
		}
	}
	t.Error("the collector waits for the call")
}
