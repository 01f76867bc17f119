package sparse

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// A checker returns what is wrong with a matrix, given the memory of its two vectors of indices.
type checker func(rows, columns int, first, second []byte) error

func checkCSR[I layouts.Index](rows, columns int, offsets, indices []byte) error {
	return layouts.CSR[I]{Rows: rows, Columns: columns, Offsets: layouts.Elements[I](offsets), ColumnIndices: layouts.Elements[I](indices)}.Check()
}

func checkCOO[I layouts.Index](rows, columns int, rowIndices, indices []byte) error {
	return layouts.COO[I]{Rows: rows, Columns: columns, RowIndices: layouts.Elements[I](rowIndices), ColumnIndices: layouts.Elements[I](indices)}.Check()
}

// forType returns whichever of two things suits the type of some indices.
func forType[T any](indices *graph.Node, narrow, wide T) T {
	if indices.Shape.DType == layouts.Int32 {
		return narrow
	}
	return wide
}

func (m CSR) checkedOffsets() *graph.Node {
	rising := graph.Apply(graph.OpLessEqual, graph.SliceAxis(m.Offsets, 0, 0, m.Rows), graph.SliceAxis(m.Offsets, 0, 1, m.Rows+1))
	return checked("csr matmul", forType[checker](m.Offsets, checkCSR[int32], checkCSR[int64]), m.Rows, m.Columns, m.Offsets, m.ColumnIndices,
		graph.Reduce(graph.OpAnd, rising, 0), allBelow(graph.SliceAxis(m.Offsets, 0, 0, 1), 1),
		allBelow(graph.SliceAxis(m.Offsets, 0, m.Rows, m.Rows+1), m.Values.Shape.Size()+1))
}

func (m COO) checkedRows() *graph.Node {
	return checked("coo matmul", forType[checker](m.RowIndices, checkCOO[int32], checkCOO[int64]), m.Rows, m.Columns, m.RowIndices, m.ColumnIndices,
		allBelow(m.RowIndices, m.Rows))
}

// checked returns first, once the indices are known to be right. On a run, the checker
// only looks for the cause if one of the conditions fails, as a kernel tests those much faster.
func checked(op string, check checker, rows, columns int, first, indices *graph.Node, conditions ...*graph.Node) *graph.Node {
	if first.Kind == graph.KindConstant && indices.Kind == graph.KindConstant {
		if err := check(rows, columns, first.Literal.Bytes(), indices.Literal.Bytes()); err != nil {
			return graph.Errorf(op, []*graph.Node{first, indices}, "%w", err)
		}
		return first
	}
	right := allBelow(indices, columns)
	for _, condition := range conditions {
		right = graph.Apply(graph.OpAnd, right, condition)
	}
	verdict := first.Graph().Invoke(graph.Routine{Name: op, Results: []layouts.Shape{right.Shape}, Tasks: 1, Run: func(results, args [][]byte, _ int) error {
		if results[0][0] = 1; args[0][0] != 0 {
			return nil
		}
		return check(rows, columns, args[1], args[2])
	}}, right, first, indices)
	return graph.Barrier(first, verdict...)
}

// allBelow reports whether all of a vector's indices lie from 0 up to a limit.
func allBelow(indices *graph.Node, limit int) *graph.Node {
	unsigned := graph.Bitcast(indices, layouts.Sized(layouts.Unsigned, indices.Shape.DType.Size()))
	bound := graph.Bitcast(graph.ScalarLike(indices, float64(limit)), unsigned.Shape.DType)
	return graph.Apply(graph.OpLess, graph.Reduce(graph.OpMax, unsigned, 0), bound)
}
