package nn

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// Count returns how many elements of a mask are true, as an Int64 scalar.
func Count(mask *graph.Node) *graph.Node {
	if bad := graph.Failed(mask); bad != nil {
		return bad
	}
	return graph.Reduce(graph.OpAdd, graph.Convert(graph.Reshape(mask, mask.Shape.Size()), layouts.Int64), 0)
}

// Coordinates returns, as Int64[count, rank], where a mask's first count true
// elements are, in row-major order. Rows that are left over hold zeros.
func Coordinates(mask *graph.Node, count int) *graph.Node {
	if bad := graph.Failed(mask); bad != nil {
		return bad
	}
	g, dims, size := mask.Graph(), mask.Shape.Dims, mask.Shape.Size()
	number := func(n int) *graph.Node { return g.ScalarBits(layouts.Int64, uint64(n)) }
	if size == 0 || count == 0 || len(dims) == 0 {
		return graph.Broadcast(number(0), count, len(dims))
	}
	flat := graph.Reshape(mask, size)
	// A scatter drops the false elements, whose row is -1.
	rows := graph.Sub(graph.Select(flat, graph.Scan(graph.OpAdd, graph.Convert(flat, layouts.Int64), 0), number(0)), number(1))
	rest := graph.Scatter(graph.OpCopy, graph.Broadcast(number(0), count), rows, g.Iota(rows.Shape, 0), graph.Rows(count))
	columns := make([]*graph.Node, len(dims))
	for a := range dims {
		stride := number(layouts.Product(dims[a+1:]))
		column := graph.Div(rest, stride)
		columns[a], rest = graph.Reshape(column, count, 1), graph.Sub(rest, graph.Mul(column, stride))
	}
	return graph.Concat(1, columns...)
}
