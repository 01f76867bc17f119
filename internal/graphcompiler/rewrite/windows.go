package rewrite

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
)

// Overlaps reports whether n is a view that has more different elements than
// its operand, as sliding windows do. To copy one would take that much more memory.
func Overlaps(n *graph.Node) bool {
	return n.Kind == graph.KindView && distinct(n) > n.Args[0].Shape.Size()
}

// windowAxes returns the extents into which an axis of x must be cut to follow
// the sliding windows that x is a view of, or nil if it is no such view.
func windowAxes(x *graph.Node, axis int) []int {
	if x.Kind != graph.KindView || !Overlaps(x.Args[0]) {
		return nil
	}
	space, at, end := x.Shape.Dims, x.View, axis+1
	for {
		_, cut, ok := at.Through(space, x.Args[0].Shape.Dims, x.Args[0].View)
		if ok || cut.Inner == 0 {
			return space[axis:end]
		}
		if space, at = cut.Space(space), cut.Map(at); cut.Axis < end {
			end++
		}
		if cut.Axis < axis {
			axis++
		}
	}
}

// wholePiece returns a size near limit for the pieces of an axis that is made of
// smaller ones, such that no piece straddles two of those in part.
func wholePiece(extents []int, limit int) int {
	size := 1
	for _, extent := range slices.Backward(extents[1:]) {
		part := min(extent, max(limit/size, 1))
		for extent%part != 0 {
			part--
		}
		if part < extent && (8*part*size > limit || extent*size > maxDepth) {
			return size * part
		}
		size *= extent
	}
	return size * pieceSize(extents[0], min(max(limit/size, 1), extents[0]))
}

// beforeWindows applies an op of one operand before the sliding windows that the
// operand is made of. It returns nil if there are none.
func (s simplifier) beforeWindows(n, x *graph.Node) *graph.Node {
	switch {
	case x.Kind != graph.KindView:
		return nil
	case Overlaps(x):
		small := *n
		small.Shape.Dims = x.Args[0].Shape.Dims
		return graph.View(s.share(x.Graph().Clone(&small, x.Args[0])), x.Shape.Dims, x.View)
	}
	if inner := s.beforeWindows(n, x.Args[0]); inner != nil {
		return graph.View(s.share(inner), x.Shape.Dims, x.View)
	}
	return nil
}
