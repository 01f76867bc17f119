package rewrite

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// alwaysFolded is the size up to which a constant may outgrow the literals that it comes from.
const alwaysFolded = 4096

// variable stands for the count of literals under a node that may change from run to run.
const variable = -1

// fold evaluates, as one ordinary program, whatever depends only on constants.
// Views stay views, and so does a large result of small literals, such as a
// mask made from iotas, which is cheaper to compute than to read. Compressed
// weights stay compressed. Calls are left for the run, as they may never end, or may fail.
// What also depends on frozen weights is derived from them, if it only prepares them for products.
func fold(p graph.Function, folder Folder) (graph.Function, error) {
	if folder == nil {
		return p, nil
	}
	frozen := newFrozenWeights(p, folder)
	index, derived := map[*graph.Node]int{}, map[*graph.Node]bool{}
	var wanted []*graph.Node
	for _, n := range lastToFold(p, frozen) {
		switch _, seen := index[n]; {
		case seen:
		case frozen.origins[n.ID()] == fromConstants:
			index[n], wanted = len(wanted), append(wanted, n)
		case frozen.keeps(n):
			derived[n] = true
		}
	}
	if len(wanted)+len(derived) == 0 {
		return p, nil
	}
	results, err := folder.Evaluate(graph.Function{Graph: p.Graph, Outputs: wanted})
	if err != nil {
		return graph.Function{}, err
	}
	return rebuild(p, func(g *graph.Graph, n *graph.Node, _ []*graph.Node) *graph.Node {
		if i, ok := index[n]; ok {
			return g.Constant(results[i])
		}
		if derived[n] {
			return folder.Derive(g, n)[0]
		}
		return nil
	})
}

// lastToFold returns the nodes that can be folded, and that are outputs or operands of one that cannot.
func lastToFold(p graph.Function, frozen frozenWeights) (last []*graph.Node) {
	literals := make([]int, len(p.Graph.Nodes())) // the elements of the literals under each node
	needed := func(nodes []*graph.Node) {
		for _, n := range nodes {
			if n = Source(n); Widens(n) && n.Shape.Size() > alwaysFolded {
				n = Source(n.Args[0])
			}
			if literals[n.ID()] != variable && len(n.Args) > 0 {
				last = append(last, n)
			}
		}
	}
	decoded := onlyDecoded(p)
	for _, n := range p.Live() {
		size := literalsUnder(n, literals)
		allowed := max(size, alwaysFolded)
		if decoded[n.ID()] {
			allowed = alwaysFolded
		}
		grows := len(n.Args) > 0 && n.Kind != graph.KindView && n.Shape.Size() > allowed
		if literals[n.ID()] = size; !frozen.allows(n) || size == variable || grows {
			literals[n.ID()] = variable
			needed(n.Args)
		}
	}
	needed(p.Outputs)
	return last
}

// literalsUnder returns the elements of the literals under n, given those under its operands.
func literalsUnder(n *graph.Node, literals []int) (size int) {
	switch {
	case n.Kind == graph.KindConstant || n.Kind == graph.KindParameter:
		return n.Shape.Size()
	case !foldable(n):
		return variable
	}
	for _, arg := range n.Args {
		if literals[arg.ID()] == variable {
			return variable
		}
		size = min(size+literals[arg.ID()], layouts.MaxElements)
	}
	if n.Kind == graph.KindConcat && n.Shape.Size() <= 2*size { // a little padding
		return max(size, n.Shape.Size())
	}
	return size
}

// foldable reports whether n is folded if its operands are.
func foldable(n *graph.Node) bool {
	return n.Kind != graph.KindParameter && n.Kind != graph.KindBarrier && n.Callee == nil
}

// willFold reports whether a few nodes depend on constants alone.
func willFold(nodes ...*graph.Node) bool { return allUnder(nodes, foldable) }

// constants is willFold for each node of a function.
func constants(p graph.Function) []bool {
	constant := make([]bool, len(p.Graph.Nodes()))
	for _, n := range p.Live() {
		constant[n.ID()] = foldable(n) && !slices.ContainsFunc(n.Args, func(arg *graph.Node) bool { return !constant[arg.ID()] })
	}
	return constant
}

// allUnder reports whether something holds of some nodes and of all that they depend on.
// It gives up on a long history, which each link of a chain would go through again.
func allUnder(nodes []*graph.Node, holds func(*graph.Node) bool) bool {
	const most = 1 << 10
	seen := map[*graph.Node]bool{}
	for todo := slices.Clone(nodes); len(todo) > 0; todo = todo[1:] {
		if n := todo[0]; !seen[n] {
			if len(seen) == most || !holds(n) {
				return false
			}
			seen[n], todo = true, append(todo, n.Args...)
		}
	}
	return true
}
