package kiln

// Fusion is possible only because most nodes never get a value. This file
// chooses the ones that do: those that programs look at after a run.

import (
	"cmp"
	"maps"
	"slices"

	"gorgonia.org/gorgonia"
)

type nodeSet = map[*gorgonia.Node]bool

func setOf(nodes gorgonia.Nodes) nodeSet {
	set := make(nodeSet, len(nodes))
	for _, n := range nodes {
		set[n] = true
	}
	return set
}

// newSet returns an empty set with room for all nodes.
func (s *source) newSet() nodeSet { return make(nodeSet, len(s.nodes)) }

// kept returns the nodes that have a value after a run, in which a solver uses up
// the gradients of the trained weights.
func (s *source) kept(options settings, trained nodeSet) nodeSet {
	kept := s.results()
	for _, n := range s.nodes {
		switch {
		case opName(n) == "readOp":
			kept[s.operands[n][0]] = true
		case options.trace && len(options.traced) == 0:
			kept[n] = true
		}
	}
	for _, n := range slices.Concat(s.roots, options.traced, options.accumulated) {
		kept[n] = true
	}
	s.keepLosses(kept)
	if options.automatic { // the nodes of these gradients are not the user's
		maps.DeleteFunc(kept, func(n *gorgonia.Node, _ bool) bool { return s.hidden[n] })
		return kept
	}
	for _, n := range s.nodes {
		if s.derivs[n] != nil && !trained[n] && (n.IsVar() || kept[n] && options.bindsDual(n)) {
			kept[s.derivs[n]] = true
		}
	}
	return kept
}

// results returns the nodes that nothing uses, less the gradients that Grad
// builds although nobody asked for them. Gorgonia records the gradients that
// were asked for only for a graph's first cost, so with several, all count.
func (s *source) results() nodeSet {
	used, belowCost := s.newSet(), s.newSet()
	costs := 0
	for _, n := range slices.Backward(s.nodes) {
		differentiated := s.derivs[n] != nil
		if differentiated && !belowCost[n] {
			costs++
		}
		for _, operand := range s.operands[n] {
			used[operand] = true
			belowCost[operand] = belowCost[operand] || differentiated
		}
	}
	results := s.newSet()
	for _, n := range s.nodes {
		results[n] = !used[n] && (!madeByGrad(n) || costs > 1)
	}
	return results
}

// keepLosses adds the costs, their scalar terms, and all that lies between them
// and the model's last matrix product. The predictions are somewhere in there,
// and these tensors are small beside the work of making them. Of a model with
// no product, such as a fitted line, it adds all that is being trained, and
// the tensors that costs are reduced from, with their gradients.
func (s *source) keepLosses(kept nodeSet) {
	afterProduct, feedsProduct, inLoss := s.newSet(), s.newSet(), s.newSet()
	for _, n := range s.nodes {
		for _, operand := range s.operands[n] {
			afterProduct[n] = afterProduct[n] || isProduct(n) || afterProduct[operand] && opName(n) != "sizeOp"
			feedsProduct[operand] = feedsProduct[operand] || isProduct(n) && !madeByGrad(n)
		}
	}
	hasProduct, messages := slices.ContainsFunc(s.nodes, isProduct), s.messages()
	for _, n := range slices.Backward(s.nodes) {
		isCost := n.IsScalar() && (kept[n] || s.derivs[n] != nil)
		if !isCost && (!inLoss[n] || feedsProduct[n]) || opName(n) == "sizeOp" {
			continue
		}
		kept[n] = kept[n] || n.IsScalar() || !messages[n] && (afterProduct[n] && !isInsideConv2d(n) || !hasProduct && s.derivs[n] != nil)
		for _, operand := range s.operands[n] {
			inLoss[operand] = true
			if isCost && !hasProduct {
				kept[operand], kept[cmp.Or(s.derivs[operand], operand)] = true, true
			}
		}
	}
}

// messages returns the slices that ByIndices takes only to be reduced along an axis, as a bag's
// words and a graph's edges are, and what lies on the way. Storing them would cost more than all the rest.
func (s *source) messages() nodeSet {
	alike := func(a, b *gorgonia.Node) bool { return a.Shape().TotalSize() == b.Shape().TotalSize() }
	taken, escapes := s.newSet(), s.newSet()
	for _, n := range s.nodes {
		taken[n] = opName(n) == "byIndicesOp" || slices.ContainsFunc(s.operands[n], func(x *gorgonia.Node) bool { return taken[x] && alike(x, n) })
	}
	for _, n := range slices.Backward(s.nodes) {
		reduces := (opName(n) == "sumOp" || opName(n) == "maxOp") && !n.IsScalar()
		for _, operand := range s.operands[n] {
			if !madeByGrad(n) && opName(n) != "sizeOp" && !reduces && (escapes[n] || !alike(operand, n)) {
				escapes[operand] = true
			}
		}
	}
	maps.DeleteFunc(taken, func(n *gorgonia.Node, _ bool) bool { return escapes[n] })
	return taken
}

func isProduct(n *gorgonia.Node) bool {
	return opName(n) == "linAlgBinOp" || opName(n) == "tensordotOp"
}
