//go:build amd64 && unix

package jit

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/kiln/kiln/internal/guard"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/microkernels/x86/asm"
)

func register(n int32) asm.Operand { return asm.Register(asm.GPR, n) }

func load(t *testing.T, constants []byte, scratch int, insts ...asm.Inst) target.Kernel {
	t.Helper()
	code, err := asm.Assemble(append(insts, asm.New("ret")), false)
	if err != nil {
		t.Fatal(err)
	}
	k, err := Load(code, constants, scratch)
	if err != nil {
		t.Fatal(err)
	}
	return k
}

func TestAKernelGetsItsArgumentsAndMayOverwriteRegisters(t *testing.T) {
	rax := register(asm.RAX)
	insts := []asm.Inst{
		asm.New("mov", rax, asm.At(asm.RDI, 8)), asm.New("mov", rax, asm.At(asm.RAX, 0)), asm.New("mov", asm.At(asm.RSI, 0), rax),
		asm.New("mov", rax, asm.At(asm.RDX, 0)), asm.New("mov", asm.At(asm.RSI, 8), rax),
		asm.New("mov", asm.At(asm.RSI, 16), register(asm.RCX)),
		asm.New("mov", asm.At(asm.RSI, 24), register(asm.R8)),
	}
	for n := range int32(16) {
		if n != asm.RSP && n != asm.RBP {
			insts = append(insts, asm.New("mov", register(n), asm.Immediate(-1)))
		}
	}
	k := load(t, []byte{2, 7: 0}, 32, insts...)
	element, scratch := 1, [4]int{}
	buffers := []unsafe.Pointer{nil, unsafe.Pointer(&element)}
	allocations := testing.AllocsPerRun(10, func() { k.Run(buffers, unsafe.Pointer(&scratch), 3, 4) })
	if scratch != [4]int{1, 2, 3, 4} || k.Scratch() != 32 || allocations != 0 {
		t.Errorf("got %v in %d bytes, with %v allocations", scratch, k.Scratch(), allocations)
	}
}

func TestCodeIsNotWritable(t *testing.T) {
	k := load(t, nil, 0).(*kernel)
	if err := guard.Catch(func() error { k.code[0] = 0; return nil }); err == nil {
		t.Error("the code was overwritten")
	}
	runtime.KeepAlive(k)
}

func TestCodeIsUnmappedOnceUnreferenced(t *testing.T) {
	k := load(t, nil, 0)
	pages := k.(*kernel).code
	mapped := func() bool {
		runtime.GC()
		time.Sleep(time.Millisecond) // cleanups run on a goroutine of their own
		return !errors.Is(unix.Msync(pages, unix.MS_ASYNC), unix.ENOMEM)
	}
	for range 5 {
		if !mapped() {
			t.Fatal("the code of a live kernel is unmapped")
		}
	}
	k.Run(nil, nil, 0, 0)
	for deadline := time.Now().Add(10 * time.Second); mapped(); {
		if time.Now().After(deadline) {
			t.Fatal("the code is still mapped")
		}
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
	top, counter := asm.Operand{Kind: asm.Label}, register(asm.RCX)
	k := load(t, nil, 0, asm.New("label", top),
		asm.New("add", counter, asm.Immediate(1)), asm.New("cmp", counter, register(asm.R8)), asm.New("jl", top)).(*kernel)

	var calls, limit atomic.Int64
	var caller sync.WaitGroup
	limit.Store(budget)
	caller.Go(func() {
		// Run has a stack check only as long as it is not inlined, so this calls the trampoline.
		for calls.Add(1) < limit.Load() {
			call(&k.code[0], nil, nil, nil, 0, spins)
		}
		runtime.KeepAlive(k)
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
