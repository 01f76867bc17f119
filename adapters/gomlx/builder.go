package gomlx

import (
	"errors"
	"fmt"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/notimplemented"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/backend"
)

// builder is a compute.Builder with only a main function.
type builder struct {
	notimplemented.Builder
	device *device
	name   string
	main   *function
}

func (d *device) Builder(name string) compute.Builder {
	b := &builder{device: d, name: name}
	b.main = b.newFunction(compute.MainName, nil)
	return b
}

func (b *builder) Name() string { return b.name }

func (b *builder) Main() compute.Function { return b.main }

func (b *builder) NewFunction(string) (compute.Function, error) {
	return nil, notImplemented("NewFunction")
}

func (b *builder) OpShape(v value) (shapes.Shape, error) {
	t, _ := v.(*tensor)
	if t == nil || t.function != nil && t.function.builder != b {
		return shapes.Invalid(), failed("Shape", fmt.Errorf("the value, a %T, does not belong to this builder", v))
	}
	return t.shape, nil
}

func (b *builder) DeviceAssignment(devices ...compute.DeviceNum) error {
	if len(devices) != 1 {
		return notImplemented(fmt.Sprint("DeviceAssignment to ", len(devices), " devices"))
	}
	return b.device.check(devices[0])
}

func (b *builder) Compile() (compute.Executable, error) {
	if err := b.device.check(0); err != nil {
		return nil, err
	}
	if b.main.outputs == nil {
		return nil, failed("Compile", errors.New("the main function has not returned"))
	}
	r := newReplay()
	for i, t := range b.main.parameters {
		r.nodes[t] = unpack(r.graph.Parameter(b.main.names[i], stored(t.shape)), t.shape)
	}
	if err := r.run(b.main.steps); err != nil {
		return nil, err
	}
	outputs := r.all(b.main.outputs)
	for i, t := range b.main.outputs {
		outputs[i] = pack(outputs[i], t.shape.DType)
	}
	compiled, err := backend.Compile(r.graph, outputs, b.device.options)
	if err != nil {
		return nil, err
	}
	e := &executable{device: b.device, names: b.main.names, inputs: shapesOf(b.main.parameters), outputs: shapesOf(b.main.outputs)}
	e.compiled.Store(compiled)
	return e, nil
}
