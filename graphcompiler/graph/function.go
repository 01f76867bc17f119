package graph

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kiln/kiln/layouts"
)

// Function is a graph and the nodes that are wanted from it. It takes all of the
// graph's parameters, in order.
type Function struct {
	Graph   *Graph
	Outputs []*Node
}

// NewFunction returns the function that build makes of parameters with the
// shapes of like, in a graph of their own.
func NewFunction(like []*Node, build func(parameters []*Node) []*Node) Function {
	if bad := Failed(like...); bad != nil {
		return Function{New(), []*Node{bad}}
	}
	g := New()
	for _, n := range like {
		g.Parameter(n.Name, n.Shape)
	}
	return Function{g, build(slices.Clone(g.parameters))}
}

// Err returns why the function cannot be used, or nil.
func (f Function) Err() error {
	if f.Graph == nil {
		return errors.New("the graph is nil")
	}
	for i, n := range f.Outputs {
		if err := n.Err(); err != nil {
			return fmt.Errorf("output %d: %w", i, err)
		}
		if !f.Graph.holds(n) {
			return fmt.Errorf("output %d (%v) belongs to another graph", i, n.Shape)
		}
	}
	return nil
}

// Live returns the nodes that the outputs need, each after its operands.
func (f Function) Live() []*Node {
	needed := make([]bool, len(f.Graph.nodes))
	for _, n := range f.Outputs {
		needed[n.id] = true
	}
	live := make([]*Node, 0, len(f.Graph.nodes))
	for _, n := range slices.Backward(f.Graph.nodes) {
		if needed[n.id] {
			live = append(live, n)
			for _, arg := range n.Args {
				needed[arg.id] = true
			}
		}
	}
	slices.Reverse(live)
	return live
}

// Call adds a copy of f's nodes to g, with args for its parameters, and returns its outputs.
func (g *Graph) Call(f Function, args ...*Node) []*Node {
	if bad := checkCall("call", f, args); bad != nil {
		return failures(bad, len(f.Outputs))
	}
	copies := make([]*Node, len(f.Graph.nodes))
	for i, n := range f.Graph.parameters {
		copies[n.id] = args[i]
	}
	all := func(nodes []*Node) []*Node {
		result := make([]*Node, len(nodes))
		for i, n := range nodes {
			result[i] = copies[n.id]
		}
		return result
	}
	for _, n := range f.Live() {
		if n.Kind != KindParameter {
			copies[n.id] = g.Clone(n, all(n.Args)...)
		}
	}
	return all(f.Outputs)
}

// checkCall returns a failed node unless f is sound and takes args.
func checkCall(op string, f Function, args []*Node) *Node {
	if bad := Failed(args...); bad != nil {
		return bad
	}
	if err := f.Err(); err != nil {
		return Errorf(op, args, "%w", err)
	}
	if !sameShapes(f.Graph.parameters, args) {
		return Errorf(op, args, "the function takes %v", Shapes(f.Graph.parameters))
	}
	return nil
}

// failures stands for so many results, and at least one, so that the error is not lost.
func failures(bad *Node, count int) []*Node { return slices.Repeat([]*Node{bad}, max(count, 1)) }

// Shapes returns the shape of each node.
func Shapes(nodes []*Node) []layouts.Shape {
	shapes := make([]layouts.Shape, len(nodes))
	for i, n := range nodes {
		shapes[i] = n.Shape
	}
	return shapes
}

func sameShapes(a, b []*Node) bool {
	return slices.EqualFunc(Shapes(a), Shapes(b), layouts.Shape.Equal)
}
