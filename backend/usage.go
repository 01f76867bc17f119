package backend

import (
	"fmt"

	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/team"
)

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
