package kiln

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/layouts"
)

// elementType is what the two sides call one type of element.
type elementType struct {
	dtype  layouts.DType
	wrap   func(data []byte, dims []int) (*backend.Buffer, error)
	scalar func(data []byte) gorgonia.Value
}

var elementTypes = map[tensor.Dtype]elementType{
	tensor.Float32: newElementType(gorgonia.NewF32),
	tensor.Float64: newElementType(gorgonia.NewF64),
	tensor.Bool:    newElementType(gorgonia.NewB),
	tensor.Int:     newElementType(func(x int64) *gorgonia.I { return gorgonia.NewI(int(x)) }),
	tensor.Int64:   newElementType(gorgonia.NewI64),
	tensor.Int32:   newElementType(gorgonia.NewI32),
	tensor.Uint8:   newElementType(gorgonia.NewU8),
	// Gorgonia has no scalars of the rest.
	tensor.Int16:  newElementType(scalarTensor[int16]),
	tensor.Int8:   newElementType(scalarTensor[int8]),
	tensor.Uint:   newElementType(func(x uint64) *tensor.Dense { return scalarTensor(uint(x)) }),
	tensor.Uint64: newElementType(scalarTensor[uint64]),
	tensor.Uint32: newElementType(scalarTensor[uint32]),
	tensor.Uint16: newElementType(scalarTensor[uint16]),
}

func scalarTensor[T any](x T) *tensor.Dense {
	return tensor.New(tensor.FromScalar(x), tensor.WithEngine(gorgonia.StandardEngine{}))
}

func newElementType[T layouts.Element, S gorgonia.Value](newScalar func(T) S) elementType {
	return elementType{
		dtype: layouts.DTypeOf[T](),
		wrap: func(data []byte, dims []int) (*backend.Buffer, error) {
			return backend.Wrap(layouts.Elements[T](data), dims...)
		},
		scalar: func(data []byte) gorgonia.Value { return newScalar(layouts.Elements[T](data)[0]) },
	}
}

// form is the type and shape of a node. It moves the node's values in and out of kiln's buffers.
type form struct {
	elementType
	hostType tensor.Dtype
	shape    layouts.Shape
	header   *tensor.Dense // of the tensors that value returns
}

func formOf(n *gorgonia.Node) (*form, error) {
	if isStatement(n) {
		return nil, errors.New("a statement has no value")
	}
	if opName(n) == "tensordotOp" && len(n.Shape()) == 0 { // as the tape machine gives it
		return newForm(n.Dtype(), 1)
	}
	return newForm(n.Dtype(), n.Shape()...)
}

func newForm(t tensor.Dtype, dims ...int) (*form, error) {
	element, ok := elementTypes[t]
	if !ok || int(t.Size()) != element.dtype.Size() {
		return nil, fmt.Errorf("elements of type %v are not supported, only floats, integers and bool", t)
	}
	f := &form{elementType: element, hostType: t, shape: layouts.NewShape(element.dtype, dims...)}
	if err := f.shape.Check(); err != nil {
		return nil, err
	}
	if f.shape.Size() == 0 {
		return nil, fmt.Errorf("shape %v has no elements", f.shape)
	}
	return f, nil
}

// fits reports whether Gorgonia takes dims for this shape, as it takes (n, 1) for (n).
func (f *form) fits(dims tensor.Shape) bool {
	own := tensor.Shape(f.shape.Dims)
	return dims.Eq(own) || dims.IsScalarEquiv() && own.IsScalarEquiv()
}

// value returns a tensor that owns data, or a scalar with a copy of it.
func (f *form) value(data []byte) gorgonia.Value {
	if f.shape.Rank() == 0 {
		return f.scalar(data)
	}
	if f.header == nil { // tensor.New takes longer than a small model's run
		f.header = newTensor(f.hostType, f.shape.Dims)
		f.header.Raw = nil
	}
	t := f.header.ShallowClone()
	t.Raw = data
	return t
}

func newTensor(t tensor.Dtype, dims []int) *tensor.Dense {
	return tensor.New(tensor.Of(t), tensor.WithShape(dims...), tensor.WithEngine(gorgonia.StandardEngine{}))
}

// store copies data into a value of this form and returns it. If into is
// anything else, it returns a new value.
func (f *form) store(into gorgonia.Value, data []byte) gorgonia.Value {
	target, err := f.locate(into)
	if err != nil {
		return f.value(slices.Clone(data))
	}
	f.copy(target, place{data: data})
	return into
}

// place is where a value's elements lie. Without strides they are in row-major order.
type place struct {
	data          []byte
	dims, strides []int
}

// locate checks that v has this form, and finds its elements.
func (f *form) locate(v gorgonia.Value) (place, error) {
	if t, isTensor := v.(*tensor.Dense); v == nil || isTensor && t == nil {
		return place{}, errors.New("no value is bound to it")
	}
	if !f.fits(v.Shape()) || v.Dtype() != f.hostType {
		return place{}, fmt.Errorf("it takes %v of shape %v, and its value is %v of shape %v",
			f.hostType, tensor.Shape(f.shape.Dims), v.Dtype(), v.Shape())
	}
	switch v := v.(type) {
	case *tensor.Dense:
		return f.locateDense(v)
	case interface{ Pointer() unsafe.Pointer }: // a scalar
		return place{data: unsafe.Slice((*byte)(v.Pointer()), f.dtype.Size())}, nil
	}
	return place{}, fmt.Errorf("values of type %T are not supported", v)
}

func (f *form) locateDense(t *tensor.Dense) (place, error) {
	if t.IsMasked() || !t.IsNativelyAccessible() {
		return place{}, errors.New("its value is masked or empty, or is not in the CPU's memory")
	}
	dims, strides := t.Shape(), t.Strides()
	if size := f.shape.Bytes(); len(t.Raw) >= size && isRowMajor(dims, strides) {
		return place{data: t.Raw[:size]}, nil
	}
	if len(strides) == len(dims) {
		if least, greatest := (layouts.Strided{Strides: strides}).Span(dims); least == 0 && greatest < len(t.Raw)/f.dtype.Size() {
			return place{t.Raw, dims, strides}, nil
		}
	}
	return place{}, fmt.Errorf("its value's shape %v and strides %v do not suit its %d bytes", dims, strides, len(t.Raw))
}

func isRowMajor(dims, strides []int) bool {
	if len(strides) != len(dims) { // column-major vectors have one stride, or none
		return tensor.Shape(dims).IsVectorLike() && (len(strides) == 0 || strides[0] == 1)
	}
	size := 1
	for a, d := range slices.Backward(dims) {
		if d > 1 && strides[a] != size {
			return false
		}
		size *= d
	}
	return true
}

// copy copies between two places, of which at most one has strides.
func (f *form) copy(to, from place) {
	switch {
	case to.strides != nil:
		copyStrided(to.data, to.strides, from.data, layouts.RowMajor(to.dims).Strides, to.dims, f.dtype.Size())
	case from.strides != nil:
		copyStrided(to.data, layouts.RowMajor(from.dims).Strides, from.data, from.strides, from.dims, f.dtype.Size())
	default:
		copy(to.data, from.data)
	}
}

func copyStrided(to []byte, toStrides []int, from []byte, fromStrides, dims []int, elementSize int) {
	switch {
	case len(dims) == 0:
		copy(to, from[:elementSize])
	case len(dims) == 1 && toStrides[0] == 1 && fromStrides[0] == 1:
		copy(to, from[:dims[0]*elementSize])
	default:
		for i := range dims[0] {
			copyStrided(to[i*toStrides[0]*elementSize:], toStrides[1:], from[i*fromStrides[0]*elementSize:], fromStrides[1:], dims[1:], elementSize)
		}
	}
}
