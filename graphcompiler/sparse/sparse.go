package sparse

import (
	"math"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/segments"
	"github.com/kiln/kiln/layouts"
)

// CSR is a matrix in compressed sparse rows. Its nodes are vectors, and the first
// two are both Int32 or both Int64.
type CSR struct {
	Rows, Columns                  int
	Offsets, ColumnIndices, Values *graph.Node
}

// COO is a matrix as a list of coordinates. Its nodes are vectors, and the first
// two are both Int32 or both Int64.
type COO struct {
	Rows, Columns                     int
	RowIndices, ColumnIndices, Values *graph.Node
}

// MatMul returns m × x, where x's first axis has m's columns.
func (m CSR) MatMul(x *graph.Node) *graph.Node {
	if bad := checkShapes("csr matmul", m.Rows, m.Columns, m.Offsets, m.ColumnIndices, m.Values, x); bad != nil {
		return bad
	}
	if m.Offsets.Shape.Size()-1 != m.Rows {
		return graph.Errorf("csr matmul", []*graph.Node{m.Offsets}, "%d rows take one more offset than that", m.Rows)
	}
	m.Offsets = m.checkedOffsets()
	return m.product(x)
}

func (m CSR) product(x *graph.Node) *graph.Node {
	return segments.Reduce(graph.OpAdd, terms(m.ColumnIndices, m.Values, x), m.Offsets)
}

// MatMul returns m × x, where x's first axis has m's columns. Each row is summed
// in an order that does not depend on the threads, unless the indices may change and x's rows have under 16 bytes.
func (m COO) MatMul(x *graph.Node) *graph.Node {
	const worthSorting = 16 // bytes for each entry to move
	if bad := checkShapes("coo matmul", m.Rows, m.Columns, m.RowIndices, m.ColumnIndices, m.Values, x); bad != nil {
		return bad
	}
	if !m.RowIndices.Shape.Equal(m.ColumnIndices.Shape) {
		return graph.Errorf("coo matmul", []*graph.Node{m.RowIndices, m.ColumnIndices}, "each entry needs a row and a column")
	}
	slice := layouts.NewShape(x.Shape.DType, x.Shape.Dims[1:]...)
	if m.RowIndices = m.checkedRows(); m.RowIndices.Err() != nil {
		return m.RowIndices
	}
	if m.RowIndices.Kind == graph.KindConstant || slice.Bytes() >= worthSorting {
		return m.compressed().product(x)
	}
	dims := slices.Concat([]int{m.Rows}, slice.Dims)
	return graph.Scatter(graph.OpAdd, graph.Broadcast(graph.ScalarLike(x, 0), dims...), m.RowIndices, terms(m.ColumnIndices, m.Values, x), graph.Rows(dims...))
}

// terms returns each entry times its row of x. Fusion keeps that from ever being stored.
func terms(columns, values, x *graph.Node) *graph.Node {
	dims := slices.Concat(values.Shape.Dims, x.Shape.Dims[1:])
	if x.Shape.Dims[0] == 0 { // any entries are spare room
		return graph.Broadcast(graph.ScalarLike(x, 0), dims...)
	}
	return graph.Mul(graph.BroadcastInDim(values, dims, 0), graph.TakeRows(x, columns))
}

func checkShapes(op string, rows, columns int, rowPart, indices, values, x *graph.Node) *graph.Node {
	args := []*graph.Node{rowPart, indices, values, x}
	if bad := graph.Failed(args...); bad != nil {
		return bad
	}
	switch t := indices.Shape.DType; {
	case rows < 0 || rows >= layouts.MaxElements:
		return graph.Errorf(op, args, "there cannot be %d rows", rows)
	case t != layouts.Int32 && t != layouts.Int64 || rowPart.Shape.DType != t || rowPart.Shape.Rank() != 1 || indices.Shape.Rank() != 1:
		return graph.Errorf(op, args, "the offsets and indices must be vectors, all of i32 or all of i64")
	case !slices.Equal(values.Shape.Dims, indices.Shape.Dims):
		return graph.Errorf(op, args, "there is not one value for each column index")
	case t == layouts.Int32 && indices.Shape.Size() > math.MaxInt32:
		return graph.Errorf(op, args, "i32 cannot count so many entries")
	case values.Shape.DType != x.Shape.DType || x.Shape.DType == layouts.Bool:
		return graph.Errorf(op, args, "the values and the dense operand need one numeric type")
	case x.Shape.Rank() == 0 || x.Shape.Dims[0] != columns:
		return graph.Errorf(op, args, "the dense operand needs a row for each of the %d columns", columns)
	}
	return nil
}
