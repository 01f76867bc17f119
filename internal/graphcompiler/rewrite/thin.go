package rewrite

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/memory"
)

// isThin reports whether n is a view that takes one element from each of many cache lines, again and again.
func isThin(n *graph.Node) bool {
	const fewestLines, fewestReads = 256, 4
	if n.Kind != graph.KindView || distinct(n) < fewestLines || distinct(n)*fewestReads > n.Shape.Size() {
		return false
	}
	for a, stride := range n.View.Strides {
		if n.Shape.Dims[a] > 1 && stride != 0 && max(stride, -stride)*n.Shape.DType.Size() < memory.Alignment {
			return false
		}
	}
	return distinct(n) < n.Args[0].Shape.Size() // windows may outgrow their source
}

func readsThin(n *graph.Node) bool {
	return n.Kind == graph.KindElementwise && slices.ContainsFunc(n.Args, isThin)
}

// compactThin copies the thin views of constants that elementwise ops read. Folding then makes each copy once.
func compactThin(p graph.Function) (graph.Function, error) {
	constant := constants(p)
	return rebuild(p, func(g *graph.Graph, n *graph.Node, args []*graph.Node) *graph.Node {
		if !readsThin(n) {
			return nil
		}
		for i, arg := range n.Args {
			if constant[arg.ID()] && isThin(arg) {
				args[i] = copyOnce(args[i])
			}
		}
		return g.Clone(n, args...)
	})
}
