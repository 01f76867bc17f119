package rewrite

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
)

// The most elements that one result of a reduction takes in. A task computes one
// result along rows, but a strip of them down columns.
const maxAlongRow, maxDownColumn = 1 << 14, 1 << 10

// longRow is the length from which a row pays for a fold across the lanes.
const longRow = 256

// isLong reports whether n is a reduction or a scan that may need cutting up.
func isLong(n *graph.Node) bool {
	return (n.Kind == graph.KindReduce || n.Kind == graph.KindScan) && n.Args[0].Shape.Size() > maxDownColumn
}

// splitLong turns a long reduction or scan into a tree of short ones. That gives the
// threads work to share, bounds a task's time, and keeps rounding errors small.
func splitLong(_ *graph.Graph, n *graph.Node, args []*graph.Node) *graph.Node {
	if n.Kind == graph.KindScan {
		return splitScan(n, args[0])
	}
	if n.Kind != graph.KindReduce {
		return nil
	}
	// Without its unit axes, the operand leaves room under the rank limit for a cut.
	var dims, axes []int
	for a, d := range args[0].Shape.Dims {
		if d > 1 {
			if slices.Contains(n.Axes, a) {
				axes = append(axes, len(dims))
			}
			dims = append(dims, d)
		}
	}
	return graph.Reshape(reduce(n.Op, graph.Reshape(args[0], dims...), axes), n.Shape.Dims...)
}

func reduce(op graph.Op, x *graph.Node, axes []int) *graph.Node {
	if x.Err() != nil || len(axes) == 0 {
		return x
	}
	if axes[len(axes)-1] == x.Shape.Rank()-1 {
		return reduceIn(maxAlongRow, op, x, axes)
	}
	return reduceIn(maxDownColumn, op, x, axes)
}

// reduceIn is reduce with a limit on the elements that one of its first results takes in.
func reduceIn(limit int, op graph.Op, x *graph.Node, axes []int) *graph.Node {
	first, others := axes[0], axes[1:]
	length, inner := x.Shape.Dims[first], 1
	for _, a := range others {
		inner *= x.Shape.Dims[a]
	}
	switch {
	case length*inner <= limit:
		return graph.Reduce(op, x, axes...)
	case (op == graph.OpMin || op == graph.OpMax) && len(others) > 0 && limit == maxAlongRow && x.Shape.Dims[x.Shape.Rank()-1] >= longRow:
		// The order does not matter, so each row goes first, while it is still in its maker's band.
		return reduce(op, reduce(op, x, axes[len(axes)-1:]), axes[:len(axes)-1])
	case inner > limit/2:
		return reduce(op, reduce(op, x, others), axes[:1])
	}
	size := pieceSize(length, limit/inner)
	shifted := make([]int, len(axes))
	for i, a := range axes {
		shifted[i] = a + 1
	}
	result := reduce(op, graph.Reduce(op, cutUp(x, first, size), shifted...), axes[:1])
	if rest := length % size; rest > 0 {
		result = graph.Apply(op, result, graph.Reduce(op, graph.SliceAxis(x, first, length-rest, length), axes...))
	}
	return result
}

// pieceSize returns a size close to limit, which divides length if any does.
func pieceSize(length, limit int) int {
	for size := limit; size > max(limit/2, 1); size-- {
		if length%size == 0 {
			return size
		}
	}
	return limit
}
