package rewrite

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/idioms"
	"github.com/kiln/kiln/layouts"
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
	_, space, _, first, end := follow(x, axis)
	return space[first:end]
}

// hasWindows reports whether any of n's views overlaps.
func hasWindows(n *graph.Node) bool {
	return n.Kind == graph.KindView && (Overlaps(n) || hasWindows(n.Args[0]))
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
		return graph.View(s.share(idioms.Resized(n, x.Args[0].Shape.Dims, x.Args[0])), x.Shape.Dims, x.View)
	}
	if inner := s.beforeWindows(n, x.Args[0]); inner != nil {
		return graph.View(s.share(inner), x.Shape.Dims, x.View)
	}
	return nil
}

// hasTurnedKernel reports whether n is a dot whose right operand no one map reaches, as a kernel with its taps last.
func hasTurnedKernel(n *graph.Node) bool {
	if n.Kind != graph.KindDot || n.Args[1].Kind != graph.KindView || n.Args[1].Args[0].Kind != graph.KindView || hasWindows(n.Args[1]) {
		return false
	}
	return hasWindows(n.Args[0]) || n.Args[1].Shape.Size() <= Source(n.Args[1]).Shape.Size()
}

// orderKernels copies each such kernel that is fixed. Folding then makes that copy once, and it can be packed.
func orderKernels(p graph.Function) (graph.Function, error) {
	constant := constants(p)
	return rebuild(p, func(g *graph.Graph, n *graph.Node, args []*graph.Node) *graph.Node {
		if !hasTurnedKernel(n) || !constant[n.Args[1].ID()] && !Source(args[1]).Frozen || len(Decode(args[1]).Steps) > 0 {
			return nil
		}
		args[1] = copyOnce(args[1])
		return g.Clone(n, args...)
	})
}

// inKernelOrder copies windows out in the order of a kernel that has its taps last, which is then a plain
// transposed matrix. If they are few, that is less work than to reorder the kernel. It returns nil for any other.
func inKernelOrder(x, y *graph.Node) (windows, kernel *graph.Node) {
	source, space, at, first, end := follow(y, rightDepth)
	d := y.Shape.Dims
	if len(space) != 4 || end-first != 2 || d[0] != 1 || source.Kind == graph.KindView || !at.Same(layouts.Strided{Offset: at.Offset, Strides: []int{0, 1, space[1], d[rightDepth]}}, space) {
		return nil, nil
	}
	windows = graph.Apply(graph.OpCopy, graph.Transpose(graph.Reshape(x, x.Shape.Dims[leftRows], space[1], space[2]), 0, 2, 1))
	return graph.Reshape(windows, x.Shape.Dims...), graph.View(source, d, layouts.Strided{Offset: at.Offset, Strides: []int{0, 1, d[rightDepth]}})
}
