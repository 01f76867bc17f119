package kiln

// The lisp machine differentiates as it runs. Here the ops' symbolic gradients do
// that, in a graph of their own, so that the user's gains no nodes.

import (
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/kiln/kiln/graphcompiler/graph"
)

// NewLispMachine takes the place of gorgonia.NewLispMachine. It is NewMachine,
// but that a run also adds the gradient of the graph's roots to that of each
// input, unless ExecuteFwdOnly is given.
func NewLispMachine(g *gorgonia.ExprGraph, opts ...gorgonia.VMOpt) *Machine {
	m := &Machine{}
	m.err = m.configure(g, opts, true)
	return m
}

// UnbindAll takes away the values of the nodes that a run computes.
func (m *Machine) UnbindAll() {
	if m.err == nil {
		m.source.unbindResults()
	}
}

// seed is the input that holds the gradient of a root, under WithManualGradient.
type seed struct {
	input *gorgonia.Node
	root  *gorgonia.Value
}

// takeSeeds picks up the gradients that the user has bound to the roots.
func (s *source) takeSeeds() {
	for _, seed := range s.rootSeeds {
		if d := dualOf(*seed.root); d != nil && d.gradient != nil {
			*binding(seed.input) = d.gradient
		}
	}
}

// differentiate adds the gradients of the inputs that BindDualValues covers.
func (s *source) differentiate(options settings) error {
	forward, shadow := slices.Clone(s.nodes), newShadow(s)
	active, used, named := s.newSet(), s.newSet(), setOf(s.roots)
	for _, n := range forward {
		active[n] = n.IsVar() && isFloat(n) && options.bindsDual(n) ||
			!isStatement(n) && slices.ContainsFunc(differentiable(n, s.operands[n]), func(x *gorgonia.Node) bool { return active[x] })
		for _, operand := range s.operands[n] {
			used[operand] = used[operand] || !isStatement(n)
		}
	}
	s.derivs, s.hidden = map[*gorgonia.Node]*gorgonia.Node{}, nodeSet{}
	terms := map[*gorgonia.Node]gorgonia.Nodes{}
	for _, n := range slices.Backward(forward) {
		// A cost that is given to SubgraphRoots counts even if it is a part of another.
		isRoot := isComputed(n) && (!used[n] || named[n] && n.IsScalar() && !options.manualSeeds)
		if isRoot && !n.IsScalar() && !options.manualSeeds {
			return fmt.Errorf("kiln: the root %s is not a scalar cost; give ExecuteFwdOnly or WithManualGradient", describe(n))
		}
		if isRoot {
			s.roots = append(slices.Clip(s.roots), n)
		}
		if isRoot && active[n] {
			terms[n] = append(terms[n], shadow.seed(n, options.manualSeeds))
		}
		if active[n] && terms[n] != nil {
			if err := shadow.backward(n, terms); err != nil {
				return fmt.Errorf("kiln: differentiating %s: %w", describe(n), err)
			}
		}
	}
	for _, n := range forward {
		if s.derivs[n] != nil {
			s.derivs[n] = shadow.adopt(s.derivs[n])
		}
	}
	return nil
}

func isFloat(n *gorgonia.Node) bool {
	return n.Dtype() == tensor.Float32 || n.Dtype() == tensor.Float64
}

// differentiable returns a list with nil in the place of each operand that gets no gradient from n.
func differentiable(n *gorgonia.Node, operands gorgonia.Nodes) gorgonia.Nodes {
	op, differentiates := n.Op().(interface{ DiffWRT(inputs int) []bool })
	if !differentiates {
		return nil
	}
	list := make(gorgonia.Nodes, len(operands))
	for i, yes := range op.DiffWRT(len(operands)) {
		if yes && i < len(list) {
			list[i] = operands[i]
		}
	}
	return list
}

// shadow is a copy of a source's nodes, for ops to build their gradients on.
type shadow struct {
	*source
	graph            *gorgonia.ExprGraph
	copies, original map[*gorgonia.Node]*gorgonia.Node
}

func newShadow(s *source) shadow {
	h := shadow{s, gorgonia.NewGraph(), map[*gorgonia.Node]*gorgonia.Node{}, map[*gorgonia.Node]*gorgonia.Node{}}
	last := int64(0)
	for _, n := range s.nodes {
		if last = max(last, n.ID()); isStatement(n) {
			continue
		}
		clone := *n
		*address[*gorgonia.ExprGraph](&clone, "g"), *children(&clone) = h.graph, h.copiesOf(s.operands[n])
		h.copies[n] = h.graph.AddNode(&clone)
		h.original[h.copies[n]] = n
	}
	// Custom ops run in the order of their IDs.
	counter := address[uint](h.graph, "counter")
	*counter = max(*counter, uint(last+1))
	return h
}

func (h shadow) copiesOf(nodes gorgonia.Nodes) (copies gorgonia.Nodes) {
	for _, n := range nodes {
		copies = append(copies, h.copies[n])
	}
	return copies
}

// seed returns the gradient of a root: ones, unless the user binds another.
func (h shadow) seed(root *gorgonia.Node, manual bool) *gorgonia.Node {
	var ones any = 1.0
	switch {
	case !root.IsScalar():
		ones = tensor.Ones(root.Dtype(), root.Shape()...)
	case root.Dtype() == tensor.Float32:
		ones = float32(1)
	}
	if !manual {
		return h.graph.AddNode(gorgonia.NewConstant(ones, gorgonia.WithName(fmt.Sprint("one ", root.Dtype()))))
	}
	input := gorgonia.NodeFromAny(h.graph, ones, gorgonia.WithName(fmt.Sprint("gradient of root ", root.ID())))
	h.rootSeeds = append(h.rootSeeds, seed{input, binding(root)})
	return input
}

// backward sums the terms of n's gradient, and adds to those of its operands.
func (h shadow) backward(n *gorgonia.Node, terms map[*gorgonia.Node]gorgonia.Nodes) (err error) {
	defer catchPanic(&err)
	sum, err := gorgonia.ReduceAdd(terms[n], gorgonia.WithGroupName(gradientGroup))
	if h.derivs[n] = sum; err != nil || n.IsVar() {
		return err
	}
	op, symbolic := n.Op().(gorgonia.SDOp)
	if !symbolic {
		return fmt.Errorf("%T has no SymDiff method", n.Op())
	}
	gradients, err := op.SymDiff(h.copiesOf(h.operands[n]), h.copies[n], sum)
	if err != nil {
		return err
	}
	for i, operand := range differentiable(n, h.operands[n]) {
		if operand != nil {
			*address[string](gradients[i], "group") = gradientGroup
			terms[operand] = append(terms[operand], gradients[i])
		}
	}
	return nil
}

// adopt adds a node of the shadow to the source, where it reads the original nodes.
func (h shadow) adopt(n *gorgonia.Node) *gorgonia.Node {
	if h.original[n] == nil {
		h.original[n], h.hidden[n] = n, true
		operands := slices.Clone(*children(n))
		for i, operand := range operands {
			operands[i] = h.adopt(operand)
		}
		*children(n) = operands
		h.add(n)
	}
	return h.original[n]
}

// addDuals lets Grad find the gradients, to which the user's nodes have no link.
// An input that no root depends on has a gradient of zero.
func (c *compiler) addDuals(kept nodeSet) {
	for _, n := range c.nodes {
		bound, deriv := binding(n), c.derivs[n]
		switch {
		case n.IsVar() && deriv == nil && !c.hidden[n] && isFloat(n) && c.settings.bindsDual(n):
			c.program.effects = append(c.program.effects, func() {
				if *bound != nil {
					ownGradient(bound)
				}
			})
		case isComputed(n) && kept[n] && deriv != nil:
			gradient := new(gorgonia.Value)
			output := c.addOutput(graph.Reshape(c.value(deriv), c.value(n).Shape.Dims...))
			c.program.results = append(c.program.results, result{c.forms[n], output, gradient})
			c.program.effects = append(c.program.effects, func() { *bound = newDual(*bound, *gradient) })
		}
	}
}

// ForceCPU does nothing, as on a lisp machine without CUDA.
func (m *Machine) ForceCPU() {}
