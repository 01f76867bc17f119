package kiln

import (
	"fmt"

	"gorgonia.org/gorgonia"
)

// source is the part of a Gorgonia graph that one machine runs.
type source struct {
	host     *gorgonia.ExprGraph
	nodes    gorgonia.Nodes // each after its operands
	operands map[*gorgonia.Node]gorgonia.Nodes
	roots    gorgonia.Nodes                    // those that a subgraph was cut out for
	bindings []*gorgonia.Value                 // of the nodes that a run computes
	derivs   map[*gorgonia.Node]*gorgonia.Node // each node's gradient, which may lie outside

	firstSpans map[*gorgonia.Node]span // of the slices, as they were first compiled

	// What NewLispMachine adds.
	hidden    nodeSet
	rootSeeds []seed
}

func newSource(g *gorgonia.ExprGraph) *source {
	// Calling Roots would make g remember them, even after it has grown.
	s := &source{host: g, operands: make(map[*gorgonia.Node]gorgonia.Nodes, len(g.AllNodes())), roots: field[gorgonia.Nodes](g, "roots")}
	for _, n := range g.AllNodes() {
		s.add(n)
	}
	s.derivs, s.firstSpans = map[*gorgonia.Node]*gorgonia.Node{}, map[*gorgonia.Node]span{}
	for _, n := range s.nodes {
		if n.Deriv() != nil {
			s.derivs[n] = n.Deriv()
		}
	}
	return s
}

// add adds n and all that it depends on.
func (s *source) add(n *gorgonia.Node) {
	if s.has(n) {
		return
	}
	s.operands[n] = *children(n)
	for _, operand := range s.operands[n] {
		s.add(operand)
	}
	s.nodes = append(s.nodes, n)
	if isComputed(n) {
		s.bindings = append(s.bindings, binding(n))
	}
}

func (s *source) has(n *gorgonia.Node) bool {
	_, found := s.operands[n]
	return found
}

// unbindResults takes away the values that any machine has left on computed
// nodes, so that one that is fused away never shows an old value.
func (s *source) unbindResults() {
	for _, value := range s.bindings {
		*value = nil
	}
}

func (s *source) setTraining(training bool) error {
	for _, n := range s.nodes {
		if op, ok := n.Op().(gorgonia.TrainModeOp); ok {
			if err := op.SetTraining(training); err != nil {
				return fmt.Errorf("kiln: %s: %w", describe(n), err)
			}
		}
	}
	return nil
}

// binding returns where n keeps its value, or the pair of its value and gradient.
func binding(n *gorgonia.Node) *gorgonia.Value { return address[gorgonia.Value](n, "boundTo") }

func children(n *gorgonia.Node) *gorgonia.Nodes { return address[gorgonia.Nodes](n, "children") }

func isStatement(n *gorgonia.Node) bool { return opName(n) == "readOp" || opName(n) == "letOp" }

func isComputed(n *gorgonia.Node) bool {
	return !n.IsVar() && !isStatement(n) && opName(n) != "constantScalar" && opName(n) != "constantTensor"
}

const gradientGroup = "gradients"

// madeByGrad reports whether n is the gradient for an operand of some other node.
func madeByGrad(n *gorgonia.Node) bool {
	group := field[string](n, "group")
	return group == gradientGroup || group == "undifferentiated nodes"
}

// describe names a node for an error.
func describe(n *gorgonia.Node) string {
	if n.IsVar() {
		return fmt.Sprintf("input %q", n.Name())
	}
	return fmt.Sprintf("node %q (%s)", n.Name(), opName(n))
}
