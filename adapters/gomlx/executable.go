package gomlx

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/backend"
)

// executable is a compute.Executable.
type executable struct {
	device          *device
	names           []string
	inputs, outputs []shapes.Shape
	compiled        atomic.Pointer[backend.Executable] // nil once finalised
}

// argumentLists spares Execute an allocation.
var argumentLists = sync.Pool{New: func() any { return new([]*backend.Buffer) }}

func (e *executable) Finalize() { e.compiled.Store(nil) }

func (e *executable) Inputs() ([]string, []shapes.Shape) {
	return slices.Clone(e.names), slices.Clone(e.inputs)
}

func (e *executable) Outputs() []shapes.Shape { return slices.Clone(e.outputs) }

func (e *executable) Execute(inputs []compute.Buffer, donate []bool, num compute.DeviceNum) ([]compute.Buffer, error) {
	if len(donate) != 0 && len(donate) != len(inputs) {
		return nil, fmt.Errorf("kiln: Execute: there are %d inputs and %d donation flags", len(inputs), len(donate))
	}
	defer e.finalizeDonated(inputs, donate)
	if err := e.device.check(num); err != nil {
		return nil, err
	}
	results, err := e.run(inputs)
	if err != nil {
		return nil, err
	}
	outputs := make([]compute.Buffer, len(results))
	for i, memory := range results {
		outputs[i] = &buffer{device: e.device, shape: e.outputs[i], memory: memory}
	}
	return outputs, nil
}

func (e *executable) run(inputs []compute.Buffer) ([]*backend.Buffer, error) {
	compiled := e.compiled.Load()
	if compiled == nil {
		return nil, errors.New("kiln: Execute: the executable has been finalized")
	}
	pinned := argumentLists.Get().(*[]*backend.Buffer)
	defer func() {
		for i := range *pinned {
			inputs[i].(*buffer).unpin()
		}
		clear(*pinned)
		*pinned = (*pinned)[:0]
		argumentLists.Put(pinned)
	}()
	for i, input := range inputs {
		b, err := e.device.pin(input)
		if err != nil {
			return nil, fmt.Errorf("kiln: Execute: input %d: %w", i, err)
		}
		*pinned = append(*pinned, b.memory)
	}
	return compiled.Run(*pinned...)
}

func (e *executable) finalizeDonated(inputs []compute.Buffer, donate []bool) {
	for i, donated := range donate {
		if b, _ := inputs[i].(*buffer); donated && b != nil && b.device == e.device {
			_ = b.Finalize()
		}
	}
}
