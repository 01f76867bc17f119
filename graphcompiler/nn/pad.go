package nn

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
)

// Pad puts interior copies of the scalar fill between x's elements along an
// axis, and then more before and after them. A negative margin crops instead.
func Pad(x, fill *graph.Node, axis, before, after, interior int) *graph.Node {
	if bad := graph.Failed(graph.Pad(x, fill, axis, 0, 0)); bad != nil {
		return bad
	}
	if interior < 0 {
		return graph.Errorf("pad", []*graph.Node{x, fill}, "the interior padding, %d, is negative", interior)
	}
	padded := graph.Pad(spread(x, fill, axis, interior), fill, axis, max(before, 0), max(after, 0))
	if padded.Err() != nil {
		return padded
	}
	return graph.SliceAxis(padded, axis, max(-before, 0), padded.Shape.Dims[axis]+min(after, 0))
}

// spread follows each element with a gap, and drops the last gap.
func spread(x, fill *graph.Node, axis, gap int) *graph.Node {
	dims := slices.Clone(x.Shape.Dims)
	if gap == 0 || dims[axis] < 2 {
		return x
	}
	runs := graph.Pad(graph.Reshape(x, slices.Insert(slices.Clone(dims), axis+1, 1)...), fill, axis+1, 0, gap)
	dims[axis] *= gap + 1
	return graph.SliceAxis(graph.Reshape(runs, dims...), axis, 0, dims[axis]-gap)
}
