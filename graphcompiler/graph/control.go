package graph

import (
	"slices"

	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// Callee is what a node with several results runs. Each result is a node of its
// own, of KindResult.
type Callee struct {
	Results []layouts.Shape
	Bodies  []Function // of a KindWhile or a KindIf
	Routine *Routine
}

// Routine is a step of a graph that is written in Go.
type Routine struct {
	Name    string
	Results []layouts.Shape
	// The work is so many independent tasks, each of about so many CPU cycles.
	Tasks, Cycles int
	// Run does one task. Together the tasks write every byte of the results, whose
	// contents start out arbitrary. Many goroutines may call it at once. It neither
	// changes args nor keeps any of the slices.
	Run func(results, args [][]byte, task int) error
}

var truth = layouts.Shape{DType: layouts.Bool}

// While applies body to a state for as long as condition holds, and returns the
// last state. Both functions take all of args, of which the state is the first
// len(body.Outputs). The others stay as they are.
func While(condition, body Function, args ...*Node) []*Node {
	size := len(body.Outputs)
	for _, f := range []Function{condition, body} {
		if bad := checkCall("while", f, args); bad != nil {
			return failures(bad, size)
		}
	}
	switch {
	case len(condition.Outputs) != 1 || !condition.Outputs[0].Shape.Equal(truth):
		return failures(Errorf("while", args, "the condition returns %v, and should return %v", Shapes(condition.Outputs), truth), size)
	case size == 0 || size > len(args) || !sameShapes(body.Outputs, args[:size]):
		return failures(Errorf("while", args, "the body returns %v, which is not the next state", Shapes(body.Outputs)), size)
	}
	var changing, fixed []int
	for i, parameter := range body.Graph.parameters {
		if i < size && body.Outputs[i] != parameter {
			changing = append(changing, i)
		} else {
			fixed = append(fixed, i)
		}
	}
	// The node's state starts with the condition, so that an iteration is one program.
	g, order := args[0].graph, slices.Concat(changing, fixed)
	operands := append(g.Call(condition, args...), ints.Pick(args, order)...)
	step := NewFunction(operands, func(parameters []*Node) []*Node {
		inner, state := parameters[0].graph, make([]*Node, len(args))
		for i, at := range order {
			state[at] = parameters[1+i]
		}
		copy(state, inner.Call(body, state...))
		return append(inner.Call(condition, state...), ints.Pick(state, changing)...)
	})
	last, results := slices.Clone(args[:size]), g.invoke(KindWhile, &Callee{Results: Shapes(step.Outputs), Bodies: []Function{step}}, operands)
	for i, at := range changing {
		last[at] = results[1+i]
	}
	return last
}

// If returns the outputs of then if a scalar condition holds, and those of
// otherwise if it does not. Both take args. Only one of them runs.
func If(condition *Node, then, otherwise Function, args ...*Node) []*Node {
	size, operands := len(then.Outputs), append([]*Node{condition}, args...)
	for _, bad := range []*Node{Failed(condition), checkCall("if", then, args), checkCall("if", otherwise, args)} {
		if bad != nil {
			return failures(bad, size)
		}
	}
	switch {
	case !condition.Shape.Equal(truth):
		return failures(Errorf("if", operands, "the condition should be %v", truth), size)
	case !sameShapes(then.Outputs, otherwise.Outputs):
		return failures(Errorf("if", operands, "the branches return %v and %v", Shapes(then.Outputs), Shapes(otherwise.Outputs)), size)
	}
	return condition.graph.invoke(KindIf, &Callee{Results: Shapes(then.Outputs), Bodies: []Function{then, otherwise}}, operands)
}

// Invoke returns the results of a routine.
func (g *Graph) Invoke(r Routine, args ...*Node) []*Node {
	return g.invoke(KindRoutine, &Callee{Results: slices.Clone(r.Results), Routine: &r}, slices.Clone(args))
}

func (g *Graph) invoke(kind Kind, callee *Callee, args []*Node) []*Node {
	call := Failed(args...)
	if call == nil {
		call = g.add(kind.String(), Node{Kind: kind, Shape: truth, Args: args, Callee: callee})
	}
	if call.err != nil {
		return failures(call, len(callee.Results))
	}
	results := make([]*Node, len(callee.Results))
	for i, shape := range callee.Results {
		results[i] = g.add(kind.String(), Node{Kind: KindResult, Shape: shape, Args: []*Node{call}, Axes: []int{i}})
	}
	return results
}

// Barrier returns x, once the other nodes have been computed. Nothing is fused,
// shared or folded across it.
func Barrier(x *Node, after ...*Node) *Node {
	args := append([]*Node{x}, after...)
	if bad := Failed(args...); bad != nil {
		return bad
	}
	return x.graph.add("barrier", Node{Kind: KindBarrier, Shape: x.Shape, Args: args})
}
