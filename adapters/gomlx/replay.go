package gomlx

import (
	"fmt"
	"slices"

	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/graphcompiler/graph"
)

// replay turns recorded steps into a static graph.
type replay struct {
	graph *graph.Graph
	nodes map[*tensor]*graph.Node
	sizes formulas
}

func newReplay(g *graph.Graph) *replay { return &replay{graph: g, nodes: map[*tensor]*graph.Node{}} }

func (r *replay) node(t *tensor) *graph.Node {
	if t != nil && t.literal != nil && r.nodes[t] == nil {
		r.nodes[t] = unpack(r.graph.Constant(t.literal), t.shape)
	}
	return r.nodes[t]
}

func (r *replay) all(tensors []*tensor) []*graph.Node {
	nodes := make([]*graph.Node, len(tensors))
	for i, t := range tensors {
		nodes[i] = r.node(t)
	}
	return nodes
}

func (r *replay) bind(tensors []*tensor, nodes []*graph.Node) {
	for i, t := range tensors {
		r.nodes[t] = nodes[i]
	}
}

// run replays a stage whose inputs are bound, and returns its outputs.
func (r *replay) run(s *stage) ([]*graph.Node, error) {
	for _, step := range s.steps {
		nodes, err := r.build(step, shapesOf(step.results))
		if err != nil {
			return nil, fmt.Errorf("%v: %w", step.call, err)
		}
		r.bind(step.results, nodes)
	}
	return r.all(s.outputs), nil
}

// build returns a step's results, which have the shapes that GoMLX was told.
func (r *replay) build(s *step, want []shapes.Shape) ([]*graph.Node, error) {
	for _, t := range s.fixed {
		literal, err := r.sizes.evaluate(r.node(t))
		if err != nil {
			return nil, err
		}
		r.nodes[t] = r.graph.Constant(literal)
	}
	operands := r.all(s.operands)
	if err := s.vet(operands); err != nil {
		return nil, err
	}
	nodes := s.build(r, operands)
	if bad := graph.Failed(nodes...); bad != nil {
		return nil, bad.Err()
	}
	if !slices.EqualFunc(nodes, want, func(n *graph.Node, s shapes.Shape) bool {
		return n.Shape.DType == kilnType(s.DType) && fits(n.Shape.Dims, s)
	}) {
		return nil, fmt.Errorf("on %v: the results are %v, and should be %v", s.sized(operands), graph.Shapes(nodes), want)
	}
	return nodes, nil
}

// vet makes the checks that had to wait for the sizes of dynamic operands.
func (s *step) vet(operands []*graph.Node) error {
	if s.recheck == nil || !anyDynamic(shapesOf(s.operands)) {
		return nil
	}
	_, err := s.recheck.guarded(s.sized(operands))
	if err != nil {
		return fmt.Errorf("on %v: %w", s.sized(operands), err)
	}
	return nil
}

// sized returns the shapes of a step's operands, with the sizes that their nodes have.
func (s *step) sized(operands []*graph.Node) []shapes.Shape {
	sized := shapesOf(s.operands)
	for i, n := range operands {
		if n != nil {
			sized[i] = withDims(sized[i], n.Shape.Dims)
		}
	}
	return sized
}
