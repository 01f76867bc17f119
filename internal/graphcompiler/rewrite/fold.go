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
	literals := make([]int, len(p.Graph.Nodes())) // the elements of the literals under each node
	decoded := onlyDecoded(p)
	index, derived := map[*graph.Node]int{}, map[*graph.Node]bool{}
	var wanted []*graph.Node
	want := func(n *graph.Node) {
		n = Source(n)
		if Widens(n) && n.Shape.Size() > alwaysFolded {
			n = Source(n.Args[0])
		}
		switch _, seen := index[n]; {
		case seen || literals[n.ID()] == variable || len(n.Args) == 0:
		case frozen.origins[n.ID()] == fromConstants:
			index[n], wanted = len(wanted), append(wanted, n)
		case frozen.keeps(n):
			derived[n] = true
		}
	}
	for _, n := range p.Live() {
		size, constant := 0, frozen.allows(n) && n.Kind != graph.KindBarrier && n.Callee == nil
		if n.Kind == graph.KindConstant || n.Kind == graph.KindParameter {
			size = n.Shape.Size()
		}
		for _, arg := range n.Args {
			size = min(size+literals[arg.ID()], layouts.MaxElements)
			constant = constant && literals[arg.ID()] != variable
		}
		if n.Kind == graph.KindConcat && n.Shape.Size() <= 2*size { // a little padding
			size = max(size, n.Shape.Size())
		}
		literals[n.ID()] = size
		if decoded[n.ID()] {
			size = 0
		}
		if !constant || len(n.Args) > 0 && n.Kind != graph.KindView && n.Shape.Size() > max(size, alwaysFolded) {
			literals[n.ID()] = variable
			for _, arg := range n.Args {
				want(arg)
			}
		}
	}
	for _, n := range p.Outputs {
		want(n)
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
