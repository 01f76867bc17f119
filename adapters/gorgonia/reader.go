package kiln

import (
	"fmt"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/kiln/kiln/backend"
)

// reader presents the successive values of one parameter as buffers. It copies
// only those that are not in row-major order.
type reader struct {
	*form
	name    string
	current func() gorgonia.Value
	frozen  bool

	from              place // of the latest value
	wrapped, gathered *backend.Buffer
	shared            *frozenTensor
}

func (r *reader) read() (buffer *backend.Buffer, err error) {
	v := r.current()
	if r.from, err = r.locate(v); err == nil {
		if t, isTensor := v.(*tensor.Dense); r.frozen && isTensor {
			buffer, err = r.frozenBuffer(t)
		} else {
			buffer, err = r.buffer()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("kiln: %s: %w", r.name, err)
	}
	return buffer, nil
}

func (r *reader) buffer() (_ *backend.Buffer, err error) {
	if r.from.strides == nil {
		if r.wrapped == nil || &r.wrapped.Bytes()[0] != &r.from.data[0] {
			r.wrapped, err = r.wrap(r.from.data, r.shape.Dims)
		}
		return r.wrapped, err
	}
	if r.gathered == nil {
		if r.gathered, err = backend.NewBuffer(r.shape); err != nil {
			return nil, err
		}
	}
	r.copy(place{data: r.gathered.Bytes()}, r.from)
	return r.gathered, nil
}

// writeBack carries a change of the latest buffer over to the value, if it was a copy.
func (r *reader) writeBack() {
	if r.from.strides != nil {
		r.copy(r.from, place{data: r.gathered.Bytes()})
	}
}
