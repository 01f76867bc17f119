package gomlx

import (
	"errors"
	"fmt"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/notimplemented"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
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
	b.main = &function{
		Function:  notimplemented.Function{ErrFn: func(op compute.OpType) error { return notImplemented(op) }},
		builder:   b,
		graph:     graph.New(),
		constants: map[*graph.Literal]*graph.Node{},
	}
	return b
}

func (b *builder) Name() string { return b.name }

func (b *builder) Main() compute.Function { return b.main }

func (b *builder) NewFunction(string) (compute.Function, error) {
	return nil, notImplemented("NewFunction")
}

func (b *builder) OpShape(v value) (shapes.Shape, error) { return b.main.Shape(v) }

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
	compiled, err := backend.Compile(b.main.graph, b.main.outputs, b.device.options)
	if err != nil {
		return nil, err
	}
	e := &executable{device: b.device}
	e.compiled.Store(compiled)
	for _, parameter := range b.main.graph.Parameters() {
		e.names, e.inputs = append(e.names, parameter.Name), append(e.inputs, hostShape(parameter.Shape))
	}
	for _, output := range b.main.outputs {
		e.outputs = append(e.outputs, hostShape(output.Shape))
	}
	return e, nil
}
