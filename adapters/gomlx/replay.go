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
}

func newReplay() *replay { return &replay{graph.New(), map[*tensor]*graph.Node{}} }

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

// build returns a step's results, which have the shapes that GoMLX was told.
func (r *replay) build(s *step, want []shapes.Shape) ([]*graph.Node, error) {
	nodes := s.build(r, r.all(s.operands))
	if bad := graph.Failed(nodes...); bad != nil {
		return nil, bad.Err()
	}
	if !slices.EqualFunc(nodes, want, func(n *graph.Node, s shapes.Shape) bool { return n.Shape.Equal(carrier(s)) }) {
		return nil, fmt.Errorf("the results are %v, and should be %v", graph.Shapes(nodes), want)
	}
	return nodes, nil
}

func (r *replay) run(steps []*step) error {
	for _, s := range steps {
		nodes, err := r.build(s, shapesOf(s.results))
		if err != nil {
			return failed(s.call, err)
		}
		for i, t := range s.results {
			r.nodes[t] = nodes[i]
		}
	}
	return nil
}
