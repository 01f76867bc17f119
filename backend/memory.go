package backend

import (
	"fmt"
	"unsafe"

	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/team"
)

// ErrOutOfMemory is wrapped by the error for anything that the machine or the
// memory option has no room for. The process and its executables stay usable.
var ErrOutOfMemory = memory.ErrRefused

// Usage is what kiln holds in the whole process. What is no longer referenced counts until it is collected.
type Usage struct {
	CodeBytes    int // machine code, and the tables of executables
	WeightBytes  int // constants, and packed or compressed copies of weights
	BufferBytes  int // buffers and running calls' arenas, of 256 KiB or more
	IdleBytes    int // those that wait to be reused
	SpilledBytes int // constants in temporary files
	MachineBytes int // the most that kiln lets the process grow to

	CachedKernels int
	Workers       int // goroutines that help with runs
	Refusals      int // errors so far that wrap ErrOutOfMemory
}

// Bytes returns kiln's share of the process, which the memory option caps.
func (u Usage) Bytes() int { return u.CodeBytes + u.WeightBytes + u.BufferBytes + u.IdleBytes }

// String writes a line for a log.
func (u Usage) String() string {
	return fmt.Sprintf("code %v, weights %v, buffers %v, idle %v, spilled %v, %d kernels cached, %d workers, %d refusals",
		memory.Size(u.CodeBytes), memory.Size(u.WeightBytes), memory.Size(u.BufferBytes), memory.Size(u.IdleBytes),
		memory.Size(u.SpilledBytes), u.CachedKernels, u.Workers, u.Refusals)
}

// ReadUsage takes microseconds, and stops no run.
func ReadUsage() Usage {
	held, idle := memory.Held()
	return Usage{CodeBytes: held[memory.Code], WeightBytes: held[memory.Weights], BufferBytes: held[memory.Buffers] - idle,
		IdleBytes: idle, SpilledBytes: held[memory.Spilled], MachineBytes: memory.Machine(),
		CachedKernels: byIR.Len(), Workers: team.Workers(), Refusals: int(memory.Refusals.Load())}
}

func init() {
	memory.OnShortage(func() {
		byGroup.Purge()
		byIR.Purge()
	})
}

// fitProcess applies the options that concern the whole process.
func fitProcess(opts Options) {
	team.Resize()
	if opts.Pool > 0 {
		memory.SetIdleCapacity(opts.Pool)
	}
	if opts.Kernels > 0 {
		byGroup.Resize(opts.Kernels)
		byIR.Resize(opts.Kernels)
	}
}

// admit refuses an executable that could never run, or that takes kiln past its cap.
func (e *Executable) admit() error {
	outputs, weights, working := 0, 0, e.program.memory()
	for _, shape := range e.outputs {
		outputs += shape.Bytes()
	}
	for _, k := range e.derivers {
		for _, bytes := range k.bytes {
			weights += bytes
		}
	}
	room := e.program.room
	if err := room.Holds(outputs + weights + working); err != nil {
		return fmt.Errorf("a run takes %v of outputs, %v of working memory and %v of packed weights: %w",
			memory.Size(outputs), memory.Size(working), memory.Size(weights), err)
	}
	tables := int(unsafe.Sizeof(*e)) + e.program.tableBytes()
	if err := room.Room(tables); err != nil {
		return fmt.Errorf("the code: %w", err)
	}
	memory.Track(e.program, memory.Code, tables)
	return nil
}

func (p *program) tableBytes() int {
	bytes := int(unsafe.Sizeof(*p)) + cap(p.buffers)*int(unsafe.Sizeof(binding{})) + cap(p.phases)*int(unsafe.Sizeof(phase{}))
	for _, ph := range p.phases {
		if bytes += cap(ph.steps)*int(unsafe.Sizeof(step{})) + cap(ph.lots)*int(unsafe.Sizeof(lot{})); ph.call != nil {
			for _, b := range ph.call.bodies {
				bytes += b.tableBytes()
			}
		}
	}
	return bytes
}
