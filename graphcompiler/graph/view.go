package graph

import (
	"slices"

	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// View returns a tensor of the given dimensions, whose elements an index map
// picks from x. The other views are special cases of it.
func View(x *Node, dims []int, m layouts.Strided) *Node {
	if bad := Failed(x); bad != nil {
		return bad
	}
	return view("view", x, dims, layouts.Strided{Offset: m.Offset, Strides: slices.Clone(m.Strides)})
}

func view(op string, x *Node, dims []int, m layouts.Strided) *Node {
	if slices.Equal(dims, x.Shape.Dims) && len(m.Strides) == len(dims) && m.Same(layouts.RowMajor(dims), dims) {
		return x
	}
	return x.graph.add(op, Node{Kind: KindView, Shape: layouts.NewShape(x.Shape.DType, dims...), Args: []*Node{x}, View: m})
}

// IsReshape reports whether n is a view of all of its operand, in order.
func (n *Node) IsReshape() bool {
	return n.Kind == KindView && n.Shape.Size() == n.Args[0].Shape.Size() &&
		n.View.Same(layouts.RowMajor(n.Shape.Dims), n.Shape.Dims)
}

// Reshape returns x's elements, in order, with other dimensions.
func Reshape(x *Node, dims ...int) *Node {
	if bad := Failed(x); bad != nil {
		return bad
	}
	if layouts.Product(dims) != x.Shape.Size() {
		return Errorf("reshape", []*Node{x}, "%d elements do not fill %v", x.Shape.Size(), dims)
	}
	return view("reshape", x, dims, layouts.RowMajor(dims))
}

// Transpose returns x with axis permutation[i] as its axis i.
func Transpose(x *Node, permutation ...int) *Node {
	if bad := Failed(x); bad != nil {
		return bad
	}
	if len(permutation) != x.Shape.Rank() || !distinctAxes(permutation, x.Shape.Rank()) {
		return Errorf("transpose", []*Node{x}, "%v is not a permutation of its axes", permutation)
	}
	strides := ints.Pick(layouts.RowMajor(x.Shape.Dims).Strides, permutation)
	return view("transpose", x, ints.Pick(x.Shape.Dims, permutation), layouts.Strided{Strides: strides})
}

// Broadcast repeats x to fill dims, with which its last axes line up.
func Broadcast(x *Node, dims ...int) *Node {
	if bad := Failed(x); bad != nil {
		return bad
	}
	if slices.Equal(dims, x.Shape.Dims) {
		return x
	}
	axes := make([]int, x.Shape.Rank())
	for a := range axes {
		axes[a] = len(dims) - len(axes) + a
	}
	return BroadcastInDim(x, dims, axes...)
}

// BroadcastInDim repeats x to fill dims. Axis i of x becomes axis axes[i].
func BroadcastInDim(x *Node, dims []int, axes ...int) *Node {
	if bad := Failed(x); bad != nil {
		return bad
	}
	if len(axes) != x.Shape.Rank() || !distinctAxes(axes, len(dims)) {
		return Errorf("broadcast", []*Node{x}, "its axes cannot become axes %v of %v", axes, dims)
	}
	strides := make([]int, len(dims))
	for a, stride := range layouts.RowMajor(x.Shape.Dims).Strides {
		switch d := x.Shape.Dims[a]; d {
		case 1:
		case dims[axes[a]]:
			strides[axes[a]] = stride
		default:
			return Errorf("broadcast", []*Node{x}, "dimension %d does not fill axis %d of %v", d, axes[a], dims)
		}
	}
	return view("broadcast", x, dims, layouts.Strided{Strides: strides})
}

// Slice takes every steps[a]-th element of starts[a]:limits[a] along each axis
// a. If steps is nil, they are all 1.
func Slice(x *Node, starts, limits, steps []int) *Node {
	if bad := Failed(x); bad != nil {
		return bad
	}
	rank := x.Shape.Rank()
	if steps == nil {
		steps = slices.Repeat([]int{1}, rank)
	}
	if len(starts) != rank || len(limits) != rank || len(steps) != rank {
		return Errorf("slice", []*Node{x}, "starts %v, limits %v and steps %v need an entry for each axis", starts, limits, steps)
	}
	dims, m := make([]int, rank), layouts.RowMajor(x.Shape.Dims)
	for a, d := range x.Shape.Dims {
		if starts[a] < 0 || starts[a] > limits[a] || limits[a] > d || steps[a] < 1 {
			return Errorf("slice", []*Node{x}, "%d:%d in steps of %d does not fit axis %d", starts[a], limits[a], steps[a], a)
		}
		step := min(steps[a], d+1)
		dims[a] = ints.CeilDiv(limits[a]-starts[a], step)
		m.Offset += starts[a] * m.Strides[a]
		m.Strides[a] *= step
	}
	return view("slice", x, dims, m)
}

// SliceAxis takes start:limit along one axis, and all of the others.
func SliceAxis(x *Node, axis, start, limit int) *Node {
	if bad := checkAxes("slice", x, axis); bad != nil {
		return bad
	}
	return Slice(x, ints.With(make([]int, x.Shape.Rank()), axis, start), ints.With(x.Shape.Dims, axis, limit), nil)
}

// Reverse turns x round along each of the axes.
func Reverse(x *Node, axes ...int) *Node {
	if bad := checkAxes("reverse", x, axes...); bad != nil {
		return bad
	}
	m := layouts.RowMajor(x.Shape.Dims)
	for _, a := range axes {
		m.Offset += (x.Shape.Dims[a] - 1) * m.Strides[a]
		m.Strides[a] *= -1
	}
	return view("reverse", x, x.Shape.Dims, m)
}

// Concat joins tensors along an axis. They must agree on all the others.
func Concat(axis int, parts ...*Node) *Node {
	if len(parts) == 0 {
		return Errorf("concat", nil, "there is nothing to join")
	}
	total := 0
	for _, part := range parts {
		if bad := checkAxes("concat", part, axis); bad != nil {
			return bad
		}
		total += part.Shape.Dims[axis]
	}
	if len(parts) == 1 {
		return parts[0]
	}
	shape := layouts.Shape{DType: parts[0].Shape.DType, Dims: ints.With(parts[0].Shape.Dims, axis, total)}
	return parts[0].graph.add("concat", Node{Kind: KindConcat, Shape: shape, Args: slices.Clone(parts), Axes: []int{axis}})
}

// Pad puts copies of the scalar fill before and after x along one axis.
func Pad(x, fill *Node, axis, before, after int) *Node {
	if bad := checkAxes("pad", x, axis); bad != nil {
		return bad
	}
	if bad := Failed(fill); bad != nil {
		return bad
	}
	switch {
	case fill.Shape.Rank() > 0 || fill.Shape.DType != x.Shape.DType:
		return Errorf("pad", []*Node{x, fill}, "the fill is not a scalar of the same type")
	case before < 0 || after < 0:
		return Errorf("pad", []*Node{x, fill}, "margin %d or %d is negative", before, after)
	case before == 0 && after == 0:
		return x
	}
	margin := func(size int) *Node { return Broadcast(fill, ints.With(x.Shape.Dims, axis, size)...) }
	return Concat(axis, margin(before), x, margin(after))
}
