package gomlx

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gomlx/compute"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
)

// callees are the functions that one op calls. What they capture follows the op's own operands.
type callees struct {
	programs []*program
	captured []*tensor
	fixed    []*tensor // the parameters and captured tensors that decide shapes
	// inGraph says that a static graph can hold them: each is one stage.
	inGraph bool
	options backend.Options
}

func (f *function) callees(op compute.OpType, functions ...compute.Function) (*callees, error) {
	if err := f.check(op); err != nil {
		return nil, err
	}
	c := &callees{inGraph: true, options: f.builder.device.options}
	for _, given := range functions {
		callee, _ := given.(*function)
		switch {
		case callee == nil || callee.builder != f.builder:
			return nil, failed(op, fmt.Errorf("the function, a %T, does not belong to this builder", given))
		case callee.program == nil:
			return nil, failed(op, errors.New("the function to call has not returned"))
		}
		p, first := callee.program, callee.program.stages[0]
		c.programs, c.captured = append(c.programs, p), union(c.captured, p.captured)
		c.inGraph = c.inGraph && len(p.stages) == 1
		for i, t := range first.inputs {
			if first.fixed[i] {
				c.fixed = append(c.fixed, t)
			}
		}
	}
	return c, nil
}

// sizedByParameter reports whether a function's shapes depend on the elements of its parameters.
func (c *callees) sizedByParameter() bool {
	return slices.ContainsFunc(c.fixed, func(t *tensor) bool { return !slices.Contains(c.captured, t) })
}

// record records the op, as part of a graph if it can be, and otherwise as a direct step.
func (c *callees) record(f *function, s *step, infer shapeRules, operands []value) ([]value, error) {
	if c.inGraph {
		s.direct, s.fixed = nil, append(s.fixed, c.fixed...)
	}
	all := slices.Clone(operands)
	for _, t := range c.captured {
		all = append(all, t)
	}
	return f.record(s, infer.first(len(operands)), all)
}

// inline adds one of the functions to a graph. It takes its parameters and then all that is captured.
func (c *callees) inline(which int, g *graph.Graph, args []*graph.Node) []*graph.Node {
	p, r := c.programs[which], newReplay(g)
	r.bind(slices.Concat(p.parameters, c.captured), args)
	outputs, err := r.run(p.stages[0])
	if err != nil {
		return []*graph.Node{graph.Errorf("function", args, "%w", err)}
	}
	return outputs
}

// function returns one of the functions as a graph of its own, which takes nodes like args.
func (c *callees) function(which int, args []*graph.Node) graph.Function {
	g, inner := graph.New(), make([]*graph.Node, len(args))
	for i, arg := range args {
		inner[i] = g.Parameter("", arg.Shape)
		if i >= len(args)-len(c.captured) && arg.Kind == graph.KindConstant {
			inner[i] = g.Constant(arg.Literal)
		}
	}
	return graph.Function{Graph: g, Outputs: c.inline(which, g, inner)}
}

// run runs one of the functions on its parameters and then all that is captured.
func (c *callees) run(which int, args []array) ([]array, error) {
	p := c.programs[which]
	parameters, captured := args[:len(p.parameters)], make([]array, len(p.captured))
	for i, t := range p.captured {
		captured[i] = args[len(parameters)+slices.Index(c.captured, t)]
	}
	return p.run(parameters, captured, c.options)
}

// applyClosure records an op that calls a closure with static parameters. The
// closure's graph takes those and then the captured nodes.
func (f *function) applyClosure(op compute.OpType, closure compute.Function, infer shapeRules,
	build func(closure graph.Function, x, captured []*graph.Node) []*graph.Node, operands ...value,
) ([]value, error) {
	c, err := f.callees(op, closure)
	if err != nil {
		return nil, err
	}
	parameters, count := shapesOf(c.programs[0].parameters), len(operands)
	if !c.inGraph || c.sizedByParameter() || anyDynamic(parameters) {
		return nil, notImplemented(op.String() + " with a closure whose shapes depend on its parameters")
	}
	return c.record(f, &step{call: op, recheck: infer.first(count), build: func(_ *replay, x []*graph.Node) []*graph.Node {
		var args []*graph.Node
		for _, shape := range parameters {
			args = append(args, graph.New().Parameter("", carrier(shape)))
		}
		body := c.function(0, append(args, x[count:]...))
		if bad := graph.Failed(body.Outputs...); bad != nil {
			return []*graph.Node{bad}
		}
		return build(body, x[:count], x[count:])
	}}, infer, operands)
}
