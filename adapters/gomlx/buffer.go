package gomlx

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/layouts"
)

// buffer is a compute.Buffer. Its memory is recycled once it is finalised and
// nothing has it pinned, so a Finalize that races with a run does no harm.
type buffer struct {
	device *device
	shape  shapes.Shape
	memory *backend.Buffer // valid while pinned
	pins   memory.Pins
}

var errBufferFinalized = errors.New("the buffer has been finalized or donated")

// HasSharedBuffers is false if weights are compressed with no promise that they are
// frozen. GoMLX then makes a new buffer whenever a variable changes, so none goes stale.
func (d *device) HasSharedBuffers() bool {
	return d.options.Weights == "off" || d.options.Frozen == "on"
}

func (d *device) NewSharedBuffer(num compute.DeviceNum, shape shapes.Shape) (compute.Buffer, any, error) {
	b, err := d.newBuffer("NewSharedBuffer", num, shape)
	if err != nil {
		return nil, nil, err
	}
	if shape.IsScalar() {
		// A shared tensor that tensors.ToScalar has read outlives its donation and
		// goes on using this memory, which therefore stays pinned.
		b.pins.Pin()
	}
	return b, b.flat(), nil
}

func (d *device) BufferFromFlatData(num compute.DeviceNum, flat any, shape shapes.Shape) (compute.Buffer, error) {
	return d.copyToBuffer("BufferFromFlatData", num, flat, shape)
}

func (d *device) copyToBuffer(call any, num compute.DeviceNum, flat any, shape shapes.Shape) (compute.Buffer, error) {
	b, err := d.newBuffer(call, num, shape)
	if err != nil {
		return nil, err
	}
	data, err := flatBytes(flat, b.shape)
	if err != nil {
		return nil, failed(call, err)
	}
	memory.Copy(b.memory.Bytes(), data)
	return b, nil
}

func (d *device) newBuffer(call any, num compute.DeviceNum, shape shapes.Shape) (*buffer, error) {
	if err := d.check(num); err != nil {
		return nil, err
	}
	if err := checkStatic(shape); err != nil {
		return nil, failed(call, err)
	}
	made, err := newMemory(stored(shape), d.options)
	if err != nil {
		return nil, failed(call, err)
	}
	return &buffer{device: d, shape: shape.Clone(), memory: made}, nil
}

// newMemory is backend.NewBuffer under the memory option.
func newMemory(shape layouts.Shape, options backend.Options) (*backend.Buffer, error) {
	if options.Memory > 0 && shape.Check() == nil && shape.Bytes() >= memory.Large {
		if err := memory.Cap(options.Memory).Room(shape.Bytes()); err != nil {
			return nil, fmt.Errorf("a buffer of %v: %w", shape, err)
		}
	}
	return backend.NewBuffer(shape)
}

// pin keeps the memory of one of the device's buffers valid until unpin.
func (d *device) pin(given compute.Buffer) (*buffer, error) {
	b, _ := given.(*buffer)
	switch {
	case b == nil || b.device != d:
		return nil, fmt.Errorf("the buffer, a %T, does not belong to this backend", given)
	case d.IsFinalized():
		return nil, compute.ErrBackendFinalized
	case !b.pins.Pin():
		return nil, errBufferFinalized
	}
	return b, nil
}

func (b *buffer) unpin() {
	if b.pins.Unpin() {
		b.memory.Release()
	}
}

func (b *buffer) Finalize() error {
	if b.pins.Close() {
		b.memory.Release()
	}
	return nil
}

// check is for calls that do not touch the memory.
func (b *buffer) check(call string) error {
	if b.pins.Closed() {
		return failed(call, errBufferFinalized)
	}
	return b.device.check(0)
}

func (b *buffer) Backend() compute.Backend { return b.device }

func (b *buffer) Shape() (shapes.Shape, error) { return b.shape, b.check("Shape") }

func (b *buffer) DeviceNum() (compute.DeviceNum, error) { return 0, b.check("DeviceNum") }

func (b *buffer) Data() (any, error) {
	if _, err := b.device.pin(b); err != nil {
		return nil, failed("Data", err)
	}
	defer b.unpin()
	return b.flat(), nil
}

func (b *buffer) flat() any {
	return dtypes.UnsafeAnySliceFromBytes(unsafe.Pointer(unsafe.SliceData(b.memory.Bytes())), b.shape.DType, b.shape.Size())
}

func (b *buffer) ToFlatData(flat any) error {
	if _, err := b.device.pin(b); err != nil {
		return failed("ToFlatData", err)
	}
	defer b.unpin()
	data, err := flatBytes(flat, b.shape)
	if err != nil {
		return failed("ToFlatData", err)
	}
	memory.Copy(data, b.memory.Bytes())
	return nil
}

func (b *buffer) CopyToDevice(num compute.DeviceNum) (compute.Buffer, error) {
	if _, err := b.device.pin(b); err != nil {
		return nil, failed("CopyToDevice", err)
	}
	defer b.unpin()
	return b.device.BufferFromFlatData(num, b.flat(), b.shape)
}
