package graph

import "github.com/kiln/kiln/layouts"

// TakeRows returns the rows of a matrix that a vector of Int32 names. An index
// out of range takes the nearest row.
func TakeRows(table, rows *Node) *Node {
	if bad := checkAxes("gather", table, 1); bad != nil {
		return bad
	}
	if bad := Failed(rows); bad != nil {
		return bad
	}
	shape := layouts.NewShape(table.Shape.DType, rows.Shape.Size(), table.Shape.Dims[1])
	return table.graph.add("gather", Node{Kind: KindGather, Shape: shape, Args: []*Node{table, rows}})
}
