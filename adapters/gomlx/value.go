package gomlx

import (
	"errors"
	"fmt"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/graphcompiler/graph"
)

// value is a *tensor.
type value = compute.Value

// tensor is a parameter, a constant or the result of a step.
type tensor struct {
	name     string // of a parameter
	shape    shapes.Shape
	origin   origin
	function *function      // nil for a constant, which any function may use
	literal  *graph.Literal // of a constant; executables share its packed form
	step     *step          // of a result
	frozen   bool           // a variable that is never changed in place
}

// origin says what a tensor's elements depend on.
type origin int

const (
	fromConstants origin = iota
	fromSizes            // so they are known once a program is specialised
	fromData
)

// absent stands for an optional operand that was left out.
type absent struct{}

// optional marks an operand that may be nil. Its node is then nil, and its shape invalid.
func optional(v value) value {
	if v == nil {
		return absent{}
	}
	return v
}

// dtypeOf returns GoMLX's dtype for a value, which tells a packed dtype from the
// byte that carries it. A bad value has an invalid one.
func dtypeOf(v value) dtypes.DType {
	if t, _ := v.(*tensor); t != nil {
		return t.shape.DType
	}
	return dtypes.InvalidDType
}

// declaredShapes returns the shapes of some values as GoMLX sees them. A bad value has an invalid one.
func declaredShapes(values []value) []shapes.Shape {
	tensors := make([]*tensor, len(values))
	for i, v := range values {
		tensors[i], _ = v.(*tensor)
	}
	return shapesOf(tensors)
}

// tensor returns a value that f may use: a constant, its own, or one of an enclosing function.
func (f *function) tensor(v value) (*tensor, error) {
	t, _ := v.(*tensor)
	if t == nil {
		return nil, fmt.Errorf("the value, a %T, does not belong to this backend", v)
	}
	for scope := f; t.function != scope; scope = scope.parent {
		if scope == nil {
			return nil, errors.New("the value does not belong to this function")
		}
	}
	return t, nil
}

func (f *function) tensors(values []value) ([]*tensor, error) {
	tensors := make([]*tensor, len(values))
	for i, v := range values {
		if _, ok := v.(absent); ok {
			continue
		}
		var err error
		if tensors[i], err = f.tensor(v); err != nil {
			return nil, fmt.Errorf("operand %d: %w", i, err)
		}
	}
	return tensors, nil
}

func shapesOf(tensors []*tensor) []shapes.Shape {
	all := make([]shapes.Shape, len(tensors))
	for i, t := range tensors {
		if t != nil {
			all[i] = t.shape
		}
	}
	return all
}
