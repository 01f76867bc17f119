package rewrite

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/idioms"
)

// A scan may be this many times as long as a reduction, as cutting it up costs a second pass.
const scanAllowance = 8

// splitScan cuts a long scan into pieces, each of which starts from the total of those before it.
func splitScan(n, x *graph.Node) *graph.Node {
	return graph.Reshape(scan(n.Op, idioms.Around(x, n.Axes[0])), n.Shape.Dims...)
}

// scan runs along the middle of three axes.
func scan(op graph.Op, x *graph.Node) *graph.Node {
	outer, length, inner := x.Shape.Dims[0], x.Shape.Dims[1], x.Shape.Dims[2]
	limit := maxDownColumn
	if inner == 1 {
		limit = maxAlongRow
	}
	if length <= scanAllowance*limit {
		return graph.Scan(op, x, 1)
	}
	size := pieceSize(length, limit)
	pieces, count := cutUp(x, 1, size), length/size
	starts := graph.Pad(scan(op, graph.Reduce(op, pieces, 2)), graph.Neutral(op, x), 1, 1, 0)
	whole := graph.Apply(op, graph.Reshape(graph.SliceAxis(starts, 1, 0, count), outer, count, 1, inner), graph.Scan(op, pieces, 2))
	if whole = graph.Reshape(whole, outer, count*size, inner); count*size == length {
		return whole
	}
	rest := graph.Scan(op, graph.SliceAxis(x, 1, count*size, length), 1)
	return graph.Concat(1, whole, graph.Apply(op, graph.SliceAxis(starts, 1, count, count+1), rest))
}
