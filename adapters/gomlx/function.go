package gomlx

import (
	"errors"
	"fmt"
	"strings"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/notimplemented"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/layouts"
)

// function is a compute.Function that records its ops.
type function struct {
	notimplemented.Function
	builder    *builder
	name       string
	parent     *function // of a closure
	names      []string  // of the parameters
	parameters []*tensor
	axes       map[string]axisOf
	steps      int
	program    *program // set by Return
}

func (b *builder) newFunction(name string, parent *function) *function {
	return &function{
		Function: notimplemented.Function{ErrFn: func(op compute.OpType) error { return notImplemented(op) }},
		builder:  b, name: name, parent: parent, axes: map[string]axisOf{},
	}
}

func (f *function) Name() string { return f.name }

func (f *function) Builder() compute.Builder { return f.builder }

func (f *function) Parent() compute.Function {
	if f.parent == nil {
		return nil
	}
	return f.parent
}

func (f *function) Closure() (compute.Function, error) {
	if err := f.check("Closure"); err != nil {
		return nil, err
	}
	return f.builder.newFunction("", f), nil
}

// check returns an error if nothing more can be added to f.
func (f *function) check(call any) error {
	if err := f.builder.device.check(0); err != nil {
		return err
	}
	if f.program != nil {
		return failed(call, errors.New("the function has already returned"))
	}
	return nil
}

func (f *function) Shape(v value) (shapes.Shape, error) { return f.builder.OpShape(v) }

func (f *function) Parameter(name string, shape shapes.Shape, sharding *compute.ShardingSpec) (value, error) {
	if sharding != nil {
		return nil, notImplemented("Parameter with sharding")
	}
	if err := f.check(compute.OpTypeParameter); err != nil {
		return nil, err
	}
	if err := checkTensor(shape); err != nil {
		return nil, failed(fmt.Sprintf("Parameter %q", name), err)
	}
	t := &tensor{name: name, shape: shape.Clone(), origin: fromData, function: f}
	// GoMLX names a variable by its path. Other inputs are often refilled in place.
	d := f.builder.device
	t.frozen = f == f.builder.main && strings.HasPrefix(name, "/") && (d.options.Frozen == "on" || !d.HasSharedBuffers())
	f.nameAxes(t)
	f.names, f.parameters = append(f.names, name), append(f.parameters, t)
	return t, nil
}

func (f *function) Constant(flat any, dims ...int) (value, error) {
	t, err := flatType(flat)
	if err != nil {
		return nil, failed(compute.OpTypeConstant, err)
	}
	b, err := f.builder.device.copyToBuffer(compute.OpTypeConstant, 0, flat, shapes.Shape{DType: t, Dimensions: dims})
	if err != nil {
		return nil, err
	}
	return f.ConstantFromBuffer(b, true)
}

// ConstantFromBuffer makes no copy in memory: a caller that keeps the buffer promises not
// to change it. The buffer stays pinned, as the literal may outlive it.
func (f *function) ConstantFromBuffer(given compute.Buffer, donate bool) (value, error) {
	const call = "ConstantFromBuffer"
	if err := f.check(call); err != nil {
		return nil, err
	}
	b, err := f.builder.device.pin(given)
	if err != nil {
		return nil, failed(call, err)
	}
	literal, err := graph.NewLiteral(b.memory.Shape(), b.memory.Bytes())
	if err != nil {
		return nil, failed(call, err)
	}
	constant := &tensor{shape: b.shape, literal: literal}
	if donate {
		if b.device.spills(literal) {
			if constant.literal = backend.Spill(literal); constant.literal != literal {
				if b.pins.Claim() { // a pool may hold it for long
					memory.Discard(b.memory.Bytes())
				}
				b.unpin() // so that the next weights reuse its memory
			}
		}
		return constant, b.Finalize()
	}
	return constant, nil
}

// spills reports whether a constant, which later graphs may need, should wait for them in a file.
func (d *device) spills(l *graph.Literal) bool {
	const codes = 256 << 10
	if s := l.Shape(); s.DType.Is(layouts.Number) && s.DType.Size() == 1 && s.Size() >= codes {
		d.quantised.Store(true)
	}
	return d.options.Spill == "on" || d.options.Spill == "auto" && (d.options.Weights != "off" || d.quantised.Load())
}

func (f *function) Return(outputs []value, shardings []*compute.ShardingSpec) error {
	if len(shardings) != 0 {
		return notImplemented("Return with sharding")
	}
	if err := f.check("Return"); err != nil {
		return err
	}
	tensors, err := f.tensors(outputs)
	if err != nil {
		return failed("Return", err)
	}
	for _, t := range tensors {
		if err := checkTensor(t.shape); err != nil {
			return failed("Return", err)
		}
	}
	f.program = f.plan(tensors)
	return nil
}
