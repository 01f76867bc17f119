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
	"github.com/kiln/kiln/internal/memory"
)

// executable is a compute.Executable. Until it is finalised, it has a static
// form or a dynamic one.
type executable struct {
	device          *device
	names           []string
	inputs, outputs []shapes.Shape
	static          atomic.Pointer[specialisation]
	dynamic         atomic.Pointer[program]
}

// newExecutable compiles a function at once if it can have only one specialisation.
func newExecutable(f *function) (compute.Executable, error) {
	p, first := f.program, f.program.stages[0]
	e := &executable{device: f.builder.device, names: f.names, inputs: shapesOf(p.parameters), outputs: shapesOf(p.outputs())}
	if len(p.stages) > 1 || !slices.Equal(first.inputs, p.parameters) || slices.Contains(first.fixed, true) || anyDynamic(e.inputs) {
		e.dynamic.Store(p)
		return e, nil
	}
	inputs := make([]array, len(e.inputs))
	for i, shape := range e.inputs {
		inputs[i].shape = shape
	}
	static, err := first.specialise(inputs, e.device.options)
	if err != nil {
		return nil, err
	}
	e.static.Store(static)
	return e, nil
}

func (e *executable) Finalize() {
	if static := e.static.Swap(nil); static != nil {
		memory.TrimSoon(static.compiled.Stats().WeightBytes)
	}
	if e.dynamic.Swap(nil) != nil {
		memory.TrimSoon(backend.ReadUsage().WeightBytes)
	}
}

func (e *executable) Inputs() ([]string, []shapes.Shape) {
	return slices.Clone(e.names), slices.Clone(e.inputs)
}

func (e *executable) Outputs() []shapes.Shape { return slices.Clone(e.outputs) }

// arguments are the pinned inputs of a call.
type arguments struct {
	memory []*backend.Buffer
	owned  []bool // donated, and of use to nothing else
}

// argumentPool spares Execute two allocations.
var argumentPool = sync.Pool{New: func() any { return new(arguments) }}

func (e *executable) Execute(inputs []compute.Buffer, donate []bool, num compute.DeviceNum) ([]compute.Buffer, error) {
	if len(donate) != 0 && len(donate) != len(inputs) {
		return nil, fmt.Errorf("kiln: Execute: there are %d inputs and %d donation flags", len(inputs), len(donate))
	}
	args := argumentPool.Get().(*arguments)
	defer e.finish(args, inputs, donate)
	if err := e.device.check(num); err != nil {
		return nil, err
	}
	if err := e.pin(args, inputs, donate); err != nil {
		return nil, failed("Execute", err)
	}
	static := e.static.Load()
	if static == nil {
		return e.runDynamic(args, inputs)
	}
	results, err := static.compiled.RunDonating(args.memory, args.owned)
	if err != nil {
		return nil, err
	}
	outputs := make([]compute.Buffer, len(results))
	for i, result := range results {
		outputs[i] = &buffer{device: e.device, shape: static.outputs[i], memory: result}
	}
	return outputs, nil
}

func (e *executable) runDynamic(args *arguments, inputs []compute.Buffer) ([]compute.Buffer, error) {
	p := e.dynamic.Load()
	if p == nil {
		return nil, errors.New("kiln: Execute: the executable has been finalized")
	}
	arrays, sizes := make([]array, len(inputs)), shapes.AxisBindings{}
	for i, input := range inputs {
		arrays[i] = array{input.(*buffer).shape, args.memory[i], args.owned[i]}
		if err := sizes.Extract(e.inputs[i], arrays[i].shape); err != nil {
			return nil, fmt.Errorf("kiln: Execute: input %d (%q), %v: %w", i, e.names[i], arrays[i].shape, err)
		}
	}
	results, err := p.run(arrays, nil, e.device.options)
	if err != nil {
		return nil, err
	}
	outputs := make([]compute.Buffer, len(results))
	for i, result := range results {
		outputs[i] = &buffer{device: e.device, shape: result.shape, memory: result.memory}
	}
	return outputs, nil
}

func (e *executable) pin(args *arguments, inputs []compute.Buffer, donate []bool) error {
	if len(inputs) != len(e.inputs) {
		return fmt.Errorf("there are %d inputs for %d parameters", len(inputs), len(e.inputs))
	}
	for i, input := range inputs {
		b, err := e.device.pin(input)
		if err != nil {
			return fmt.Errorf("input %d: %w", i, err)
		}
		args.memory = append(args.memory, b.memory)
		if b.shape.DType != e.inputs[i].DType || !fits(b.shape.Dimensions, e.inputs[i]) {
			return fmt.Errorf("input %d (%q) is %v, and should be %v", i, e.names[i], b.shape, e.inputs[i])
		}
	}
	// Only now has a buffer that is given twice both of its pins.
	for i, input := range inputs {
		args.owned = append(args.owned, len(donate) > 0 && donate[i] && input.(*buffer).pins.Claim())
	}
	return nil
}

// finish unpins the inputs and finalises the donated ones, even if the call has failed.
func (e *executable) finish(args *arguments, inputs []compute.Buffer, donate []bool) {
	for i := range args.memory {
		inputs[i].(*buffer).unpin()
	}
	clear(args.memory)
	args.memory, args.owned = args.memory[:0], args.owned[:0]
	argumentPool.Put(args)
	for i, donated := range donate {
		if b, _ := inputs[i].(*buffer); donated && b != nil && b.device == e.device {
			_ = b.Finalize()
		}
	}
}
