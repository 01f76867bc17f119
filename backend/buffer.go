package backend

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/layouts"
)

// Buffer is a tensor in memory, in row-major order. Its elements may be changed
// between runs, and every run sees the current ones, unless it is frozen.
type Buffer struct {
	shape layouts.Shape
	data  []byte
	block *memory.Block // set if Release recycles the memory
	kept  atomic.Pointer[kept]
}

// NewBuffer returns a buffer of zeros. Kernels stream its memory a little
// faster than a wrapped slice, which may not be aligned.
func NewBuffer(shape layouts.Shape) (*Buffer, error) {
	if err := shape.Check(); err != nil {
		return nil, err
	}
	b := newBuffer(layouts.NewShape(shape.DType, shape.Dims...))
	clear(b.data)
	return b, nil
}

// newBuffer returns a buffer with arbitrary contents.
func newBuffer(shape layouts.Shape) *Buffer {
	block := memory.Get(shape.Bytes())
	return &Buffer{shape: shape, data: block.Bytes, block: block}
}

// Wrap returns a buffer that shares the memory of flat.
func Wrap[T layouts.Element](flat []T, dims ...int) (*Buffer, error) {
	shape := layouts.NewShape(layouts.DTypeOf[T](), dims...)
	if err := shape.Check(); err != nil {
		return nil, err
	}
	if len(flat) != shape.Size() {
		return nil, fmt.Errorf("%v takes %d elements, and the slice has %d", shape, shape.Size(), len(flat))
	}
	return &Buffer{shape: shape, data: layouts.Bytes(flat)}, nil
}

// Data returns the elements of b, without copying them.
func Data[T layouts.Element](b *Buffer) ([]T, error) {
	if err := b.check(); err != nil {
		return nil, err
	}
	if t := layouts.DTypeOf[T](); t != b.shape.DType {
		return nil, fmt.Errorf("the buffer holds %v, not %v", b.shape, t)
	}
	return layouts.Elements[T](b.data), nil
}

// Shape returns the buffer's shape.
func (b *Buffer) Shape() layouts.Shape { return b.shape }

// Bytes returns the buffer's memory, without copying it.
func (b *Buffer) Bytes() []byte { return b.data }

// Release lets later buffers reuse b's memory, which saves the garbage collector
// work. It is optional. Neither b nor a slice from it may be used afterwards.
func (b *Buffer) Release() {
	if b.block != nil {
		b.block.Put()
	}
	*b = Buffer{}
}

func (b *Buffer) check() error {
	if b == nil || !b.shape.DType.Valid() {
		return errors.New("the buffer is nil or has been released")
	}
	return nil
}

func (b *Buffer) checkShape(want layouts.Shape) error {
	if err := b.check(); err != nil {
		return err
	}
	if !b.shape.Equal(want) {
		return fmt.Errorf("the buffer is %v, and should be %v", b.shape, want)
	}
	return nil
}
