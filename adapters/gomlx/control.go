package gomlx

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/graphcompiler/graph"
)

func init() { supports(compute.OpTypeCall, compute.OpTypeIf, compute.OpTypeWhile) }

func (f *function) Call(callee compute.Function, inputs ...value) ([]value, error) {
	c, err := f.callees(compute.OpTypeCall, callee)
	if err != nil {
		return nil, err
	}
	for i, t := range c.fixed {
		if at := slices.Index(c.programs[0].parameters, t); at >= 0 && at < len(inputs) {
			c.fixed[i], _ = inputs[at].(*tensor) // record refuses a bad one
		}
	}
	return c.record(f, &step{
		call:   compute.OpTypeCall,
		build:  func(r *replay, x []*graph.Node) []*graph.Node { return c.inline(0, r.graph, x) },
		direct: func(x []array) ([]array, error) { return c.run(0, x) },
	}, func(x []shapes.Shape) ([]shapes.Shape, error) {
		if want := shapesOf(c.programs[0].parameters); !slices.EqualFunc(x, want, shapes.Shape.Equal) {
			return nil, fmt.Errorf("function %q takes %v", callee.Name(), want)
		}
		return shapesOf(c.programs[0].outputs()), nil
	}, inputs)
}

func (f *function) If(predicate value, then, otherwise compute.Function) ([]value, error) {
	c, err := f.callees(compute.OpTypeIf, otherwise, then) // in the order of the predicate's byte
	if err != nil {
		return nil, err
	}
	s := &step{
		call: compute.OpTypeIf,
		build: func(r *replay, x []*graph.Node) []*graph.Node {
			if x[0].Kind == graph.KindConstant {
				return c.inline(int(min(x[0].Literal.Bits(), 1)), r.graph, x[1:])
			}
			return graph.If(x[0], c.function(1, x[1:]), c.function(0, x[1:]), x[1:]...)
		},
		direct: func(x []array) ([]array, error) { return c.run(int(min(x[0].memory.Bytes()[0], 1)), x[1:]) },
	}
	// The predicate may be what keeps a branch from sizes that do not suit it.
	c.inGraph = c.inGraph && !slices.ContainsFunc(c.fixed, func(t *tensor) bool { return t.origin == fromData })
	if t, _ := predicate.(*tensor); t != nil && t.origin == fromSizes && c.inGraph {
		s.fixed = []*tensor{t}
	}
	return c.record(f, s, func(x []shapes.Shape) ([]shapes.Shape, error) {
		onFalse, onTrue := shapesOf(c.programs[0].outputs()), shapesOf(c.programs[1].outputs())
		switch {
		case !x[0].Equal(shapes.Make(dtypes.Bool)):
			return nil, errors.New("the predicate should be a Bool scalar")
		case len(c.programs[0].parameters)+len(c.programs[1].parameters) > 0:
			return nil, errors.New("a branch has parameters")
		case !slices.EqualFunc(onTrue, onFalse, shapes.Shape.Equal):
			return nil, fmt.Errorf("the branches return %v and %v", onTrue, onFalse)
		}
		return onTrue, nil
	}, []value{predicate})
}

func (f *function) While(condition, body compute.Function, state ...value) ([]value, error) {
	const op = compute.OpTypeWhile
	c, err := f.callees(op, condition, body)
	if err != nil {
		return nil, err
	}
	first, err := f.tensors(state)
	if err != nil {
		return nil, failed(op, err)
	}
	test, next := c.programs[0], c.programs[1]
	results, varies, err := shapeinference.While(shapesOf(first),
		shapesOf(test.parameters), shapesOf(test.outputs()), shapesOf(next.parameters), shapesOf(next.outputs()), true)
	c.inGraph = c.inGraph && !varies && !c.sizedByParameter()
	return c.record(f, &step{
		call: op,
		build: func(_ *replay, x []*graph.Node) []*graph.Node {
			return graph.While(c.function(0, x), c.function(1, x), x...)
		},
		direct: func(x []array) ([]array, error) { return c.loop(x[:len(first)], x) },
	}, func([]shapes.Shape) ([]shapes.Shape, error) { return results, err }, state)
}

// loop runs a While whose shapes change from one iteration to the next. The state is the start of args.
func (c *callees) loop(state, args []array) ([]array, error) {
	for {
		test, err := c.run(0, borrowed(args))
		if err != nil {
			return nil, err
		}
		done := test[0].memory.Bytes()[0] == 0
		release(test)
		if done {
			break
		}
		next, err := c.run(1, args)
		if err != nil {
			return nil, err
		}
		copy(state, next)
	}
	for i := range state {
		if err := state[i].own(c.options); err != nil {
			return nil, err
		}
	}
	return state, nil
}
