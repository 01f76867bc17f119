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
