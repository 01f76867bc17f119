package backend

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"github.com/kiln/kiln/internal/graphcompiler/rewrite"
	"github.com/kiln/kiln/layouts"
)

// Executable is a compiled graph. Many goroutines may run one at once. Its code
// and constants are freed when it is no longer referenced.
type Executable struct {
	names           []string // of the inputs
	inputs, outputs []layouts.Shape
	stats           Stats

	phases  []phase
	buffers []binding // of every kernel, one after another
	scratch int       // bytes for each seat
	seats   int
	frames  sync.Pool
}

func newExecutable(p rewrite.Program, arena int) *Executable {
	e := &Executable{seats: 1, stats: Stats{ArenaBytes: arena}}
	for _, n := range p.Graph.Parameters() {
		e.names, e.inputs = append(e.names, n.Name), append(e.inputs, n.Shape)
	}
	for _, n := range p.Outputs {
		e.outputs = append(e.outputs, n.Shape)
	}
	return e
}

// Inputs returns the shapes of the parameters, for reading only.
func (e *Executable) Inputs() []layouts.Shape { return e.inputs }

// Outputs returns the shapes of the outputs, for reading only.
func (e *Executable) Outputs() []layouts.Shape { return e.outputs }

// Stats describes the compilation.
func (e *Executable) Stats() Stats { return e.stats }

// Run returns new buffers with the outputs.
func (e *Executable) Run(inputs ...*Buffer) ([]*Buffer, error) {
	if err := e.checkInputs(inputs); err != nil {
		return nil, err
	}
	outputs := make([]*Buffer, len(e.outputs))
	for i, shape := range e.outputs {
		outputs[i] = newBuffer(shape)
	}
	e.run(outputs, inputs)
	return outputs, nil
}

// RunInto writes the outputs to buffers that overlap neither each other nor an
// input. Once warm, it allocates nothing.
func (e *Executable) RunInto(outputs, inputs []*Buffer) error {
	if err := e.checkInputs(inputs); err != nil {
		return err
	}
	if len(outputs) != len(e.outputs) {
		return fmt.Errorf("kiln: the graph has %d outputs, and the run has buffers for %d", len(e.outputs), len(outputs))
	}
	for i, b := range outputs {
		if err := b.checkShape(e.outputs[i]); err != nil {
			return fmt.Errorf("kiln: output %d: %w", i, err)
		}
	}
	if i := e.overlapping(outputs, inputs); i >= 0 {
		return fmt.Errorf("kiln: output %d (%v) overlaps another buffer of the run", i, e.outputs[i])
	}
	e.run(outputs, inputs)
	return nil
}

func (e *Executable) checkInputs(inputs []*Buffer) error {
	if len(inputs) != len(e.inputs) {
		return fmt.Errorf("kiln: the graph has %d parameters, and the run has %d inputs", len(e.inputs), len(inputs))
	}
	for i, b := range inputs {
		if err := b.checkShape(e.inputs[i]); err != nil {
			return fmt.Errorf("kiln: input %d (%q): %w", i, e.names[i], err)
		}
	}
	return nil
}

// extent is the memory of a buffer.
type extent struct {
	start, end uintptr
	output     int // or -1
}

// overlapping returns an output that shares memory with another buffer, or -1.
func (e *Executable) overlapping(outputs, inputs []*Buffer) int {
	f := e.frame()
	defer e.frames.Put(f)
	f.extents = f.extents[:0]
	add := func(b *Buffer, output int) {
		if start := uintptr(unsafe.Pointer(unsafe.SliceData(b.data))); len(b.data) > 0 {
			f.extents = append(f.extents, extent{start, start + uintptr(len(b.data)), output})
		}
	}
	for i, b := range outputs {
		add(b, i)
	}
	for _, b := range inputs {
		add(b, -1)
	}
	slices.SortFunc(f.extents, func(x, y extent) int { return cmp.Compare(x.start, y.start) })
	var furthest extent
	for _, x := range f.extents {
		if x.start < furthest.end && max(x.output, furthest.output) >= 0 {
			return max(x.output, furthest.output)
		}
		if x.end > furthest.end {
			furthest = x
		}
	}
	return -1
}
