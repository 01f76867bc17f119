package rewrite

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/ints"
)

// Recomputed returns what backward passes make, element by element, from scores that they compute again: for each node, those scores.
func Recomputed(live []*graph.Node) map[*graph.Node]*graph.Node {
	again := map[*graph.Node]*graph.Node{}
	for _, n := range live {
		if isScores(n) && Source(beforeWidening(n.Args[0])).Kind == graph.KindBarrier {
			again[n] = n
		}
		for _, x := range n.Args {
			if again[x] != nil && (n.Kind == graph.KindElementwise || n.Kind == graph.KindView || n.Kind == graph.KindWithin) {
				again[n] = again[x]
			}
		}
	}
	return again
}

// sumQueries prepares the dots that sum such scores over their queries, which run band by band, a task for each head.
func sumQueries(p graph.Function, cache int, folder Folder) (graph.Function, error) {
	again := Recomputed(p.Live())
	if len(again) == 0 || folder == nil {
		return p, nil
	}
	return rebuild(p, func(_ *graph.Graph, n *graph.Node, args []*graph.Node) *graph.Node {
		if !isPlainDot(n) || args[0].Shape.DType != args[1].Shape.DType {
			return nil
		}
		side := slices.IndexFunc(n.Args, func(x *graph.Node) bool { return again[x] != nil })
		if side < 0 || side == 0 && stride(n.Args[0], leftDepth) == 1 {
			return nil
		}
		if scores := args[side]; scores.Shape.DType.Size() < 4 || Widens(Source(scores)) {
			if scores.Shape.Size()/scores.Shape.Dims[0] <= cache { // words are faster, but take whole heads
				return nil
			}
			for i, x := range args {
				args[i] = viewedAs(x, graph.Apply(graph.OpCopy, graph.Convert(Source(x), n.Shape.DType.Wide())))
			}
		}
		threads := folder.Traversal().Threads
		if side == 1 { // a product follows its left operand into a group
			return graph.Convert(transposed(sumInPieces(transposed(args[1]), transposed(args[0]), threads)), n.Shape.DType)
		}
		return graph.Convert(sumInPieces(args[0], args[1], threads), n.Shape.DType)
	})
}

// sumInPieces returns x × y, with the depth cut into equal runs if there are too few heads for the threads to have equal shares.
func sumInPieces(x, y *graph.Node, threads int) *graph.Node {
	const tasksEach, fewestQueries = 4, 128
	heads, queries := x.Shape.Dims[0], x.Shape.Dims[leftDepth]
	positions := Source(x).Shape.Dims[max(Source(x).Shape.Rank()-2, 0)] // of each query head that shares the keys
	if !oneView(y) || stride(y, rightColumns) != 1 {                    // each band reads it where it lies
		y = graph.Apply(graph.OpCopy, y)
	}
	for pieces := min(ints.CeilDiv(tasksEach*threads, heads), queries/fewestQueries); pieces > 1 && heads%threads != 0; pieces-- {
		if depth := queries / pieces; queries%pieces == 0 && max(depth, positions)%min(depth, positions) == 0 {
			return graph.Reduce(graph.OpAdd, graph.Dot(cutUp(x, leftDepth, depth), []int{3}, []int{0, 2}, cutUp(y, rightDepth, depth), []int{2}, []int{0, 1}), 1)
		}
	}
	return batchDot(x, y)
}

// queryGroups returns, for scores whose rows are positions × the few query heads that share their keys, how many those are.
// A band needs the positions innermost.
func queryGroups(p graph.Function) map[*graph.Node]int {
	groups := map[*graph.Node]int{}
	for _, n := range p.Live() {
		if n.Kind != graph.KindView || !isScores(n.Args[0]) {
			continue
		}
		rows, columns := n.Args[0].Shape.Dims[leftRows], n.Args[0].Shape.Dims[rightColumns]
		for a, size := range n.Shape.Dims {
			if n.View.Strides[a] == columns && size > 1 && size*size < rows && rows%size == 0 {
				groups[n.Args[0]] = size
			}
		}
	}
	return groups
}

// regrouped takes an axis for runs of some size, and puts all their first points first, and so on.
func regrouped(x *graph.Node, axis, size int) *graph.Node {
	dims, order := x.Shape.Dims, ints.Below(4)
	if size == 1 || size == dims[axis] {
		return x
	}
	order[axis], order[axis+1] = axis+1, axis
	return reshape(permuted(reshape(x, slices.Concat(dims[:axis], []int{dims[axis] / size, size}, dims[axis+1:])...), order), dims...)
}

// dotOfGroups regroups a dot's rows or depth, if that lets it read regrouped scores as they lie.
func dotOfGroups(n *graph.Node, args []*graph.Node, size int) *graph.Node {
	x, y, g := args[0], args[1], args[0].Graph()
	straightens := func(x *graph.Node, axis int) bool {
		return size > 1 && x.Shape.Dims[axis]%size == 0 && !oneView(x) && oneView(regrouped(x, axis, size))
	}
	switch {
	case !isPlainDot(n):
	case straightens(x, leftDepth) || straightens(y, rightDepth):
		return g.Clone(n, regrouped(x, leftDepth, size), regrouped(y, rightDepth, size))
	case straightens(x, leftRows):
		return regrouped(g.Clone(n, regrouped(x, leftRows, size), y), leftRows, x.Shape.Dims[leftRows]/size)
	}
	return nil
}
