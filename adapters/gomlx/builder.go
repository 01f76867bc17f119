package gomlx

import (
	"errors"
	"fmt"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/notimplemented"
	"github.com/gomlx/compute/shapes"
)

// builder is a compute.Builder. It keeps the annotations of the one that it embeds, which
// also refuses distributed execution.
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

func (b *builder) NewFunction(name string) (compute.Function, error) {
	if err := b.device.check(0); err != nil {
		return nil, err
	}
	if name == "" {
		return nil, failed("NewFunction", errors.New("the name is empty"))
	}
	return b.newFunction(name, nil), nil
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
	if b.main.program == nil {
		return nil, failed("Compile", errors.New("the main function has not returned"))
	}
	return newExecutable(b.main)
}
