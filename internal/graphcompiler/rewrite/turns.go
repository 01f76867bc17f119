package rewrite

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/idioms"
)

// This file is about the transpositions that differentiation leaves round dots.

// swapOperands makes the transpose of xᵀy as yᵀx, which costs the same and is written in order.
func swapOperands(p graph.Function) (graph.Function, error) {
	uses := countUses(p)
	return rule(func(_ *graph.Graph, n *graph.Node, args []*graph.Node) *graph.Node {
		if n.Kind != graph.KindView || !isDot(n.Args[0]) || uses[n.Args[0].ID()] > 1 || n.Shape.Size() != args[0].Shape.Size() {
			return nil
		}
		x, y, columns := args[0].Args[0], args[0].Args[1], args[0].Shape.Dims[rightColumns]
		if n.Shape.Size() == 0 || columns == 1 || lastDim(n) == 1 || n.View.Strides[n.Shape.Rank()-1] != columns ||
			!joinable(args[0]) || !liesAlong(x, leftRows) || !liesAlong(y, rightColumns) || len(Decode(x).Steps) > 0 {
			return nil
		}
		swapped := idioms.Resized(args[0], []int{x.Shape.Dims[0], columns, x.Shape.Dims[leftRows]}, transposed(y), transposed(x))
		return view(transposed(swapped), n.Shape.Dims, n.View)
	}).pass(p)
}

func liesAlong(x *graph.Node, axis int) bool { return Decode(x).main().liesAlong(x.Shape.Dims, axis) }

// transposesWeights reports whether n is a dot that would transpose its right operand each time.
func transposesWeights(n *graph.Node) bool {
	return isPlainDot(n) && joinable(n) && n.Shape.Dims[leftRows] > fewRows && !liesAlong(n.Args[1], rightColumns)
}

// turnOnce copies weights that lie along the depth, if many dots would each transpose them.
func turnOnce(p graph.Function) (graph.Function, error) {
	uses, copies := countUses(p), map[*graph.Node]*graph.Node{}
	return rule(func(g *graph.Graph, n *graph.Node, args []*graph.Node) *graph.Node {
		if !transposesWeights(n) || uses[n.Args[1].ID()] < fewestDots {
			return nil
		}
		y := args[1]
		if copies[y] == nil {
			copies[y] = graph.Apply(graph.OpCopy, y)
		}
		return g.Clone(n, args[0], copies[y])
	}).pass(p)
}
