package backend

import (
	"context"
	"runtime/pprof"
	"unsafe"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/microkernels/target"
)

// Generated code has no symbols, so a profile names it by a label. Package pprof cannot say which
// labels a goroutine has, and sets them more slowly. The runtime promises to keep these two functions.

//go:linkname goroutineLabels runtime/pprof.runtime_getProfLabel
func goroutineLabels() unsafe.Pointer

//go:linkname setGoroutineLabels runtime/pprof.runtime_setProfLabel
func setGoroutineLabels(unsafe.Pointer)

// labelled is a kernel that has its name in CPU profiles.
type labelled struct {
	target.Kernel
	labels unsafe.Pointer
}

func label(k target.Kernel, g *plan.Group) target.Kernel {
	defer setGoroutineLabels(goroutineLabels())
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("kernel", g.Key()+" "+g.Work())))
	return &labelled{k, goroutineLabels()}
}

func (k *labelled) RunDetached(buffers []unsafe.Pointer, scratch unsafe.Pointer, first, end int) {
	inner, detachable := k.Kernel.(target.Detachable)
	if !detachable {
		k.Run(buffers, scratch, first, end)
		return
	}
	defer setGoroutineLabels(k.wear())
	inner.RunDetached(buffers, scratch, first, end)
}

func (k *labelled) Run(buffers []unsafe.Pointer, scratch unsafe.Pointer, first, end int) {
	own := k.wear()
	k.Kernel.Run(buffers, scratch, first, end)
	setGoroutineLabels(own)
}

// wear gives the goroutine the kernel's labels, unless it has its own, and returns those.
func (k *labelled) wear() (own unsafe.Pointer) {
	if own = goroutineLabels(); own == nil {
		setGoroutineLabels(k.labels)
	}
	return own
}
