package rewrite

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// widen moves all arithmetic on narrow types to their wide ones, so that narrow
// values are only moved and converted. An integer wraps after every op. A float
// is passed on unrounded, unless its reader could tell.
func widen(f graph.Function) (graph.Function, error) { return rule(unrounded{}.rule).pass(f) }

// isNarrow reports whether n, or what reads it, may need widening.
func isNarrow(n *graph.Node) bool {
	t := n.Shape.DType
	return t.Wide() != t || t == layouts.Bool && (n.Kind == graph.KindScan || n.Kind == graph.KindScatter)
}

// unrounded holds the wide value that a narrow float is the rounding of.
type unrounded map[*graph.Node]*graph.Node

// stepped lists the ops whose result jumps, and which so need their operands rounded.
var stepped = []graph.Op{graph.OpSign, graph.OpFloor, graph.OpCeil, graph.OpRound, graph.OpRem,
	graph.OpEqual, graph.OpNotEqual, graph.OpLess, graph.OpLessEqual}

func (u unrounded) rule(g *graph.Graph, n *graph.Node, args []*graph.Node) *graph.Node {
	switch {
	case n.Kind == graph.KindView && u[args[0]] != nil:
		narrow := g.Clone(n, args...)
		u[narrow] = graph.View(u[args[0]], n.Shape.Dims, n.View)
		return narrow
	case n.Op == graph.OpConvert && u[args[0]] != nil && n.Shape.DType.Is(layouts.Float):
		return graph.Convert(u[args[0]], n.Shape.DType)
	case n.Op == graph.OpSelect && u[args[1]] == nil && u[args[2]] == nil,
		n.Op == graph.OpConvert, n.Op == graph.OpBitcast, n.Op == graph.OpCopy, n.Op == 0 && n.Kind != graph.KindDot:
		return nil
	}
	t := args[len(args)-1].Shape.DType
	if n.Words.Valid() { // its operands stay narrow
		t = n.Shape.DType
	}
	wide := t.Wide()
	if t == layouts.Bool && (n.Kind == graph.KindScan || n.Kind == graph.KindScatter) {
		wide = layouts.Uint32
	}
	if wide == t {
		return nil
	}
	operand := args[0]
	for i, arg := range args {
		switch {
		case n.Words.Valid():
		case u[arg] != nil && !slices.Contains(stepped, n.Op):
			args[i] = u[arg]
		case arg.Shape.DType == t:
			args[i] = graph.Convert(arg, wide)
		}
	}
	if n.Kind == graph.KindScatter {
		if updated := widenReached(n, operand, args[1], args[2]); updated != nil {
			return updated
		}
	}
	widened := *n
	if n.Shape.DType == t {
		widened.Shape.DType = wide
	}
	exact := g.Clone(&widened, args...)
	narrow := graph.Convert(exact, n.Shape.DType)
	if n.Shape.DType.Is(layouts.Float) {
		u[narrow] = exact
	}
	return narrow
}

// Widens reports whether n converts numbers to a larger type. That is cheaper to
// do at every load than to do once and read the result.
func Widens(n *graph.Node) bool {
	return n.Op == graph.OpConvert && n.Args[0].Shape.DType.Is(layouts.Number) && n.Args[0].Shape.DType.Size() < n.Shape.DType.Size()
}
