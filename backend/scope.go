package backend

import (
	"fmt"
	"slices"
	"sync"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/idioms"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/graphcompiler/rewrite"
)

// scope is the rewrite.Folder of one function: an executable's, or the body of a call.
type scope struct {
	*compiler
	given       int           // parameters that the function had at first; derived ones follow
	definitions []*graph.Node // of each parameter that is frozen
}

func (c *compiler) newScope(definitions []*graph.Node) *scope {
	return &scope{c, len(definitions), slices.Clone(definitions)}
}

// enter returns a body and its scope. Those of its last operands that are constants
// are built in, and frozen ones stay frozen, so that it can compress and pack them.
func (s *scope) enter(body graph.Function, operands []*plan.Value) (graph.Function, *scope) {
	g, args := graph.New(), slices.Clone(body.Graph.Parameters())
	definitions := make([]*graph.Node, len(args))
	for i, arg := range args {
		operand, parameter := &plan.Value{}, g.Parameter
		if at := i - len(args) + len(operands); at >= 0 {
			operand = operands[at]
		}
		if operand.Frozen {
			parameter, definitions[i] = g.FrozenParameter, s.definitions[operand.At]
		}
		if args[i] = parameter(arg.Name, arg.Shape); operand.Literal != nil && operand.DType == arg.Shape.DType {
			args[i] = graph.Reshape(g.Constant(operand.Literal), arg.Shape.Dims...)
		}
	}
	return graph.Function{Graph: g, Outputs: g.Call(body, args...)}, s.newScope(definitions)
}

func (s *scope) Precision() rewrite.Precision { return s.precision }

func (s *scope) Traversal() rewrite.Traversal { return s.traversal }

func (s *scope) Evaluate(f graph.Function) ([]*graph.Literal, error) { return s.evaluate(f) }

func (s *scope) IsDerived(parameter int) bool { return parameter >= s.given }

func (s *scope) PassOver(parameter *graph.Node) {
	s.derived.passedOver = fmt.Sprintf("%q (%v)", parameter.Name, parameter.Shape)
}

func (s *scope) Derive(into *graph.Graph, nodes ...*graph.Node) (parameters []*graph.Node) {
	for _, n := range s.define(nodes) {
		at := s.given + slices.Index(s.definitions[s.given:], n)
		if at < s.given {
			at, s.definitions = len(s.definitions), append(s.definitions, n)
			into.FrozenParameter("derived", n.Shape)
		}
		parameters = append(parameters, into.Parameters()[at])
	}
	return parameters
}

func (s *scope) Compressed(weights *graph.Node, parts ...*graph.Node) []*graph.Node {
	s.derived.compressed[s.define([]*graph.Node{weights})[0]] = true
	return s.Derive(weights.Graph(), parts...)
}

func (s *scope) define(nodes []*graph.Node) []*graph.Node {
	defined := idioms.Transplant(s.derived.graph, nodes, func(n *graph.Node) *graph.Node {
		if n.Kind != graph.KindParameter {
			return nil
		}
		return graph.Reshape(s.definitions[slices.Index(n.Graph().Parameters(), n)], n.Shape.Dims...)
	})
	return idioms.Map(defined, s.derived.shared)
}

// stored returns the definition of a value that has to be derived, or nil.
func (s *scope) stored(v *plan.Value) *graph.Node {
	switch at := v.Memory().At; {
	case s == nil || v.Level != plan.Input || !v.Frozen:
		return nil
	case v.Packing != nil:
		return packing(s.definitions[at], v.Packing).Outputs[0]
	case s.IsDerived(at):
		return s.definitions[at]
	}
	return nil
}

// Defer returns a routine that compiles f the first time that it runs. With no scope,
// that compilation derives nothing and rewrites nothing for finite values only.
func (s *scope) Defer(f graph.Function) graph.Routine {
	c := &compiler{target: s.target, threads: s.threads, fusion: s.fusion, room: s.room, derived: newDerivations(nil)}
	compiled := sync.OnceValues(func() (*program, error) { return c.compile(f, nil) })
	return graph.Routine{Name: "direct convolution", Results: graph.Shapes(f.Outputs), Tasks: 1, Run: func(results, args [][]byte, _ int) error {
		p, err := compiled()
		if err != nil {
			return err
		}
		return p.runOnce(results, args)
	}}
}
