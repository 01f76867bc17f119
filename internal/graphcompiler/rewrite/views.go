package rewrite

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/idioms"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// This file is how passes look through views, and make new ones.

// Source returns the node under any views.
func Source(n *graph.Node) *graph.Node {
	for n.Kind == graph.KindView {
		n = n.Args[0]
	}
	return n
}

// Unshaped returns the node whose memory n is, once reshapes are taken away.
func Unshaped(n *graph.Node) *graph.Node {
	for n.IsReshape() {
		n = n.Args[0]
	}
	return n
}

// follow composes n's views as far as they stay affine. It returns the node that
// it has reached, the map into that, and the parts into which it has cut one axis.
func follow(n *graph.Node, axis int) (reached *graph.Node, space []int, at layouts.Strided, first, end int) {
	space, at, first, end = n.Shape.Dims, layouts.RowMajor(n.Shape.Dims), axis, axis+1
	for n.Kind == graph.KindView {
		composed, cut, ok := at.Through(space, n.Shape.Dims, n.View)
		if ok {
			n, at = n.Args[0], composed
			continue
		}
		if cut.Inner == 0 {
			break
		}
		if space, at = cut.Space(space), cut.Map(at); cut.Axis < end {
			end++
		}
		if cut.Axis < first {
			first++
		}
	}
	return n, space, at, first, end
}

// viewedAs returns x through the views that lead from n's source to n.
func viewedAs(n, x *graph.Node) *graph.Node {
	if n.Kind != graph.KindView {
		return x
	}
	return view(viewedAs(n.Args[0], x), n.Shape.Dims, n.View)
}

// view is graph.View that looks through views of views where it can, and into the
// one part of a concatenation that it may keep to.
func view(x *graph.Node, dims []int, m layouts.Strided) *graph.Node {
	x, m = idioms.UnderViews(x, dims, m)
	if x.Kind == graph.KindConcat && layouts.Product(x.Shape.Dims[:x.Axes[0]]) == 1 && layouts.Product(dims) > 0 {
		least, greatest := m.Span(dims)
		start := 0
		for _, part := range x.Args {
			end := start + part.Shape.Size()
			if start <= least && greatest < end {
				return view(part, dims, layouts.Strided{Offset: m.Offset - start, Strides: m.Strides})
			}
			start = end
		}
	}
	return graph.View(x, dims, m)
}

// reshape is graph.Reshape by way of view.
func reshape(x *graph.Node, dims ...int) *graph.Node { return view(x, dims, layouts.RowMajor(dims)) }

// transposed swaps the last two of three axes.
func transposed(x *graph.Node) *graph.Node {
	d := x.Shape.Dims
	return view(x, []int{d[0], d[2], d[1]}, layouts.Strided{Strides: []int{d[1] * d[2], 1, d[2]}})
}

// permuted is graph.Transpose by way of view.
func permuted(x *graph.Node, order []int) *graph.Node {
	return view(x, ints.Pick(x.Shape.Dims, order), layouts.Strided{Strides: ints.Pick(layouts.RowMajor(x.Shape.Dims).Strides, order)})
}

// sorted transposes x so that its axes' labels ascend.
func sorted(x *graph.Node, labels []int) *graph.Node {
	permutation := ints.Below(len(labels))
	slices.SortFunc(permutation, func(a, b int) int { return labels[a] - labels[b] })
	return graph.Transpose(x, permutation...)
}

func strided(x *graph.Node, dims []int, strides ...int) *graph.Node {
	return graph.View(x, dims, layouts.Strided{Strides: strides})
}

// cutUp replaces an axis by two, for whole pieces of a size and for their elements.
func cutUp(x *graph.Node, axis, size int) *graph.Node {
	dims := x.Shape.Dims
	pieces := dims[axis] / size
	return graph.Reshape(graph.SliceAxis(x, axis, 0, pieces*size), slices.Concat(dims[:axis], []int{pieces, size}, dims[axis+1:])...)
}

// stride returns how far apart in memory x's elements are along an axis.
func stride(x *graph.Node, axis int) int {
	if x.Kind == graph.KindView {
		return x.View.Strides[axis]
	}
	return layouts.RowMajor(x.Shape.Dims).Strides[axis]
}

// oneView reports whether x is no view of a view, so that one map leads to its memory.
func oneView(x *graph.Node) bool {
	return x.Kind != graph.KindView || x.Args[0].Kind != graph.KindView
}

// repeats reports whether n's views make it the same all along an axis.
func repeats(n *graph.Node, axis int) bool {
	_, _, at, first, end := follow(n, axis)
	return !slices.ContainsFunc(at.Strides[first:end], func(stride int) bool { return stride != 0 })
}

// unrepeated returns a space with one point along each axis on which a map stands still.
func unrepeated(space []int, at layouts.Strided) []int {
	dims := slices.Clone(space)
	for a, stride := range at.Strides {
		if stride == 0 {
			dims[a] = 1
		}
	}
	return dims
}

// unrepeatedDims returns n's dimensions, with 1 for each axis along which it repeats.
func unrepeatedDims(n *graph.Node) []int {
	dims := slices.Clone(n.Shape.Dims)
	for axis := range dims {
		if repeats(n, axis) {
			dims[axis] = 1
		}
	}
	return dims
}

// distinct returns a view's size, without the axes along which it repeats.
func distinct(view *graph.Node) int {
	size := 1
	for a, d := range view.Shape.Dims {
		if view.View.Strides[a] != 0 {
			size *= d
		}
	}
	return size
}

// copyOnce copies a view in its own order, but only once what it repeats.
func copyOnce(x *graph.Node) *graph.Node {
	source, space, at, _, _ := follow(x, 0)
	return graph.Reshape(graph.Broadcast(graph.Apply(graph.OpCopy, graph.View(source, unrepeated(space, at), at)), space...), x.Shape.Dims...)
}
