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
	pins  memory.Pins // one for each use by a run
}

var errReleased = errors.New("the buffer is nil or has been released")

// NewBuffer returns a buffer of zeros. Kernels stream its memory a little
// faster than a wrapped slice, which may not be aligned.
func NewBuffer(shape layouts.Shape) (*Buffer, error) {
	if err := shape.Check(); err != nil {
		return nil, err
	}
	block, err := memory.Cap(0).GetZeros(shape.Bytes())
	if err != nil {
		return nil, fmt.Errorf("a buffer of %v: %w", shape, err)
	}
	return &Buffer{shape: layouts.NewShape(shape.DType, shape.Dims...), data: block.Bytes, block: block}, nil
}

// newBuffer returns a buffer with arbitrary contents.
func newBuffer(shape layouts.Shape, room memory.Cap) (*Buffer, error) {
	block, err := room.Get(shape.Bytes())
	if err != nil {
		return nil, fmt.Errorf("kiln: a buffer of %v: %w", shape, err)
	}
	return &Buffer{shape: shape, data: block.Bytes, block: block}, nil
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
// Runs that already have b keep its memory until they end.
func (b *Buffer) Release() {
	if b.pins.Close() {
		b.recycle()
	}
}

func (b *Buffer) recycle() {
	if b.block != nil {
		b.block.Put()
	}
	b.data, b.block = nil, nil
	b.forget()
}

func (b *Buffer) check() error {
	if b == nil || !b.shape.DType.Valid() || b.pins.Closed() {
		return errReleased
	}
	return nil
}

// pin checks a buffer, and keeps its memory valid until unpin.
func (b *Buffer) pin(want layouts.Shape) error {
	if err := b.check(); err != nil {
		return err
	}
	if !b.shape.Equal(want) {
		return fmt.Errorf("the buffer is %v, and should be %v", b.shape, want)
	}
	if !b.pins.Pin() {
		return errReleased
	}
	return nil
}

// pin pins all of some buffers, or else none, and returns which is at fault.
func pin(buffers []*Buffer, shapes []layouts.Shape) (int, error) {
	for i, b := range buffers {
		if err := b.pin(shapes[i]); err != nil {
			unpin(buffers[:i])
			return i, err
		}
	}
	return 0, nil
}

func unpin(buffers []*Buffer) {
	for _, b := range buffers {
		if b.pins.Unpin() {
			b.recycle()
		}
	}
}

// surrender releases a pinned buffer and returns a new one with its memory, or nil if it has other pins.
func (b *Buffer) surrender() *Buffer {
	if !b.pins.Claim() {
		return nil
	}
	heir := &Buffer{data: b.data, block: b.block}
	b.block = nil
	return heir
}
