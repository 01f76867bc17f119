package rewrite

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// OftenZero reports whether one of the last few steps to a node makes zeros, as ReLU, its gradient and dropout do.
func OftenZero(n *graph.Node) bool { return zeroedWithin(n, 4) }

func zeroedWithin(n *graph.Node, steps int) bool {
	if n = Source(n); steps == 0 || n.Kind != graph.KindElementwise || n.Shape.DType == layouts.Bool {
		return n.Shape.DType == layouts.Bool
	}
	zeroed := func(arg *graph.Node) bool { return zeroedWithin(arg, steps-1) }
	switch n.Op {
	case graph.OpMax, graph.OpSelect:
		return slices.ContainsFunc(n.Args, func(arg *graph.Node) bool { return isSplat(arg, 0) })
	case graph.OpMul, graph.OpMin, graph.OpConvert:
		return slices.ContainsFunc(n.Args, zeroed)
	}
	return n.Op == graph.OpDiv && zeroed(n.Args[0])
}
