package quant

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/internal/graphcompiler/idioms"
)

// TakeRows returns the rows that integers of [rows…, 1] name, as one matrix that is
// still quantised. A number out of range takes the nearest row.
func (m Matrix) TakeRows(rows *graph.Node) Matrix {
	if bad := m.check(); bad != nil {
		return Matrix{Codes: bad}
	}
	if bad := graph.Failed(gatherRows(m.Codes, rows)); bad != nil {
		return Matrix{Codes: bad}
	}
	dims := m.dims()
	m.Codes = takeRows(m.Codes, dims[0], rows)
	m.Scale, m.Zero = m.Scale.takeRows(dims, rows), m.Zero.takeRows(dims, rows)
	return m
}

func (g Grid) takeRows(dims []int, rows *graph.Node) Grid {
	if !g.varies(dims, 0) {
		return Grid{g.Values, [2]int{0, g.Block[1]}}
	}
	if g.Block[0] > 1 {
		rows = withScalar(graph.OpDiv, nn.Widen(rows), g.Block[0])
	}
	counts, _ := g.cut(dims)
	return Grid{takeRows(g.Values, counts[0], rows), [2]int{1, g.Block[1]}}
}

// takeRows gathers from x as a matrix of that height. Where x is computed, as
// codes are from the bytes that pack them, it gathers first and computes only those rows.
func takeRows(x *graph.Node, height int, rows *graph.Node) *graph.Node {
	if height == 0 {
		return x
	}
	return rowTaker{rows, height, map[*graph.Node]*graph.Node{}}.take(x)
}

type rowTaker struct {
	rows   *graph.Node
	height int
	taken  map[*graph.Node]*graph.Node
}

func (r rowTaker) take(n *graph.Node) *graph.Node {
	if r.taken[n] == nil {
		r.taken[n] = graph.Reshape(r.rowsOf(n), r.rows.Shape.Size(), n.Shape.Size()/r.height)
	}
	return r.taken[n]
}

func (r rowTaker) rowsOf(n *graph.Node) *graph.Node {
	count, width := r.rows.Shape.Size(), n.Shape.Size()/r.height
	switch {
	case width == 0:
	case n.IsReshape():
		return r.take(n.Args[0])
	case n.Kind == graph.KindElementwise:
		return idioms.Resized(n, []int{count, width}, idioms.Map(n.Args, r.take)...)
	case n.Kind == graph.KindView && n.Args[0].Shape.Size() == 1:
		return graph.Broadcast(graph.Reshape(n.Args[0]), count, width)
	case n.Kind == graph.KindView && n.Shape.Rank() > 0 && n.Shape.Dims[0]%r.height == 0:
		outer, inner, stride := n.Shape.Dims[0], n.Shape.Dims[1:], n.View.Strides[0]
		dims := append([]int{outer / r.height * count}, inner...)
		if stride == 0 {
			return graph.View(n.Args[0], dims, n.View)
		}
		// Each slice of the view may come from the same slice of its operand.
		if _, last := n.View.Span(append([]int{1}, inner...)); last < stride && outer*stride == n.Args[0].Shape.Size() {
			return graph.View(r.take(n.Args[0]), dims, n.View)
		}
	}
	return gatherRows(graph.Reshape(n, r.height, width), r.rows)
}

func gatherRows(matrix, rows *graph.Node) *graph.Node {
	return nn.Gather(matrix, rows, []int{0}, []int{1, matrix.Shape.Dims[1]})
}
