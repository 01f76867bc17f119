package graph

import (
	"slices"

	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// Windows is a numbered series of windows into a tensor. It is a view, whose
// first axis gives the number and whose other axes cover one window. Windows may
// overlap, but for a scatter the elements of one are distinct.
type Windows struct {
	Dims []int
	Map  layouts.Strided
}

// Rows returns the windows that are a tensor's slices along its first axis.
func Rows(dims ...int) Windows { return Windows{dims, layouts.RowMajor(dims)} }

// TakeRows is Gather of the slices along table's first axis.
func TakeRows(table, rows *Node) *Node {
	if bad := Failed(table); bad != nil {
		return bad
	}
	return Gather(table, rows, Rows(table.Shape.Dims...))
}

// Gather returns the windows of x that a vector of Int32 or Int64 names, one
// after another. A number out of range takes the nearest window.
func Gather(x, numbers *Node, w Windows) *Node {
	if bad := checkWindows("gather", w, x, numbers); bad != nil {
		return bad
	}
	return x.graph.add("gather", w.node(KindGather, layouts.Shape{DType: x.Shape.DType, Dims: ints.With(w.Dims, 0, numbers.Shape.Size())}, x, numbers))
}

// Scatter returns x with each slice of updates combined into the window that
// numbers names for it. op is one that Reduce takes, or OpCopy, with which the last
// update wins. An update whose number is out of range is dropped.
func Scatter(op Op, x, numbers, updates *Node, w Windows) *Node {
	if bad := checkWindows("scatter", w, x, numbers, updates); bad != nil {
		return bad
	}
	if updates.Shape.Rank() == 0 || !slices.Equal(updates.Shape.Dims[1:], w.Dims[1:]) {
		return Errorf("scatter", []*Node{x, numbers, updates}, "the updates are not windows of %v", w.Dims[1:])
	}
	n := w.node(KindScatter, x.Shape, x, numbers, updates)
	n.Op = op
	return x.graph.add("scatter", n)
}

func checkWindows(op string, w Windows, args ...*Node) *Node {
	if bad := Failed(args...); bad != nil {
		return bad
	}
	if len(w.Dims) == 0 {
		return Errorf(op, args, "the windows have no axis that numbers them")
	}
	return nil
}

func (w Windows) node(kind Kind, shape layouts.Shape, args ...*Node) Node {
	return Node{Kind: kind, Shape: shape, Args: args, Windows: w.Dims[0],
		View: layouts.Strided{Offset: w.Map.Offset, Strides: slices.Clone(w.Map.Strides)}}
}
