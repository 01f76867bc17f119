package gomlx

import (
	"errors"
	"fmt"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/notimplemented"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/graphcompiler/graph"
)

// value is a *graph.Node, or, for a constant, a *graph.Literal. Any function may
// use a literal, and their executables then share its packed form.
type value = compute.Value

// function is a compute.Function that builds a graph.
type function struct {
	notimplemented.Function
	builder   *builder
	graph     *graph.Graph
	constants map[*graph.Literal]*graph.Node
	outputs   []*graph.Node // set by Return
}

func (f *function) Builder() compute.Builder { return f.builder }

func (f *function) Closure() (compute.Function, error) { return nil, notImplemented("Closure") }

// node returns the node for a Value. It is a failed one if the Value is not usable here.
func (f *function) node(v value) *graph.Node {
	switch v := v.(type) {
	case *graph.Literal:
		if f.constants[v] == nil {
			f.constants[v] = f.graph.Constant(v)
		}
		return f.constants[v]
	case *graph.Node:
		if v != nil && v.Graph() == f.graph {
			return v
		}
	}
	return graph.Errorf("operand", nil, "the value, a %T, does not belong to this function", v)
}

func (f *function) nodes(values []value) []*graph.Node {
	nodes := make([]*graph.Node, len(values))
	for i, v := range values {
		nodes[i] = f.node(v)
	}
	return nodes
}

// check returns why a call that has built these nodes fails, if it does.
func (f *function) check(call any, nodes ...*graph.Node) error {
	if err := f.builder.device.check(0); err != nil {
		return err
	}
	if f.outputs != nil {
		return failed(call, errors.New("the function has already returned"))
	}
	if bad := graph.Failed(nodes...); bad != nil {
		return failed(call, bad.Err())
	}
	return nil
}

// result returns the node that an op has built, or its error.
func (f *function) result(op compute.OpType, n *graph.Node) (value, error) {
	if err := f.check(op, n); err != nil {
		return nil, err
	}
	return n, nil
}

func (f *function) Shape(v value) (shapes.Shape, error) {
	n := f.node(v)
	if err := n.Err(); err != nil {
		return shapes.Invalid(), failed("Shape", err)
	}
	return hostShape(n.Shape), nil
}

func (f *function) Parameter(name string, shape shapes.Shape, sharding *compute.ShardingSpec) (value, error) {
	if sharding != nil {
		return nil, notImplemented("Parameter with sharding")
	}
	if err := f.check(compute.OpTypeParameter); err != nil {
		return nil, err
	}
	layout, err := kilnShape(shape)
	if err != nil {
		return nil, failed(fmt.Sprintf("Parameter %q", name), err)
	}
	return f.result(compute.OpTypeParameter, f.graph.Parameter(name, layout))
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

// ConstantFromBuffer never copies: a caller that keeps the buffer promises not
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
	if donate {
		return literal, b.Finalize()
	}
	return literal, nil
}

func (f *function) Return(outputs []value, shardings []*compute.ShardingSpec) error {
	if len(shardings) != 0 {
		return notImplemented("Return with sharding")
	}
	nodes := f.nodes(outputs)
	if err := f.check("Return", nodes...); err != nil {
		return err
	}
	f.outputs = nodes
	return nil
}
