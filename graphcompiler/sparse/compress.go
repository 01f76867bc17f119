package sparse

import (
	"runtime"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// compressed sorts the entries by row, with a stable counting sort. Their indices have been checked.
func (m COO) compressed() CSR {
	sort := forType(m.RowIndices, sortOnEachRun[int32], sortOnEachRun[int64])
	if m.RowIndices.Kind == graph.KindConstant {
		sort = forType(m.RowIndices, sortNow[int32], sortNow[int64])
	}
	offsets, order := sort(m.RowIndices, m.Rows)
	return CSR{m.Rows, m.Columns, offsets, graph.TakeRows(m.ColumnIndices, order), graph.TakeRows(m.Values, order)}
}

// sortNow returns the rows' offsets, and the entry that belongs in each place.
func sortNow[I layouts.Index](rowIndices *graph.Node, rows int) (offsets, order *graph.Node) {
	indices, ends := layouts.Elements[I](rowIndices.Literal.Bytes()), make([]I, rows+1)
	count(ends, indices)
	for r := range rows {
		ends[r+1] += ends[r]
	}
	entries := make([]I, len(indices))
	place(entries, ends, indices, 0)
	return graph.Const(rowIndices.Graph(), ends, rows+1), graph.Const(rowIndices.Graph(), entries, len(entries))
}

// sortOnEachRun is sortNow for indices that change. Each task counts and places a piece of them.
func sortOnEachRun[I layouts.Index](rowIndices *graph.Node, rows int) (offsets, order *graph.Node) {
	const leastPiece, cyclesEach = 1 << 14, 6
	g, entries := rowIndices.Graph(), rowIndices.Shape.Size()
	pieces := max(min(entries/max(2*rows, leastPiece), runtime.GOMAXPROCS(0)), 1)
	size, perRow := ints.CeilDiv(entries, pieces), layouts.NewShape(rowIndices.Shape.DType, pieces, rows)
	piece := func(data []byte, task, size int) []I {
		rest := layouts.Elements[I](data)[task*size:]
		return rest[:min(size, len(rest))]
	}
	counts := g.Invoke(graph.Routine{Name: "count rows", Results: []layouts.Shape{perRow}, Tasks: pieces, Cycles: cyclesEach * size,
		Run: func(results, args [][]byte, task int) error {
			count(piece(results[0], task, rows), piece(args[0], task, size))
			return nil
		}}, rowIndices)[0]
	totals := graph.Scan(graph.OpAdd, graph.Reduce(graph.OpAdd, counts, 0), 0)
	offsets = graph.Pad(totals, graph.ScalarLike(totals, 0), 0, 1, 0)
	ends := graph.Add(graph.Scan(graph.OpAdd, counts, 0), graph.SliceAxis(offsets, 0, 0, rows))
	return offsets, g.Invoke(graph.Routine{Name: "sort rows", Results: []layouts.Shape{rowIndices.Shape, perRow}, Tasks: pieces, Cycles: cyclesEach * size,
		Run: func(results, args [][]byte, task int) error {
			cursors := piece(results[1], task, rows)
			copy(cursors, piece(args[1], task, rows))
			place(layouts.Elements[I](results[0]), cursors, piece(args[0], task, size), task*size)
			return nil
		}}, rowIndices, ends)[0]
}

func count[I layouts.Index](counts, rows []I) {
	clear(counts)
	for _, r := range rows {
		counts[r]++
	}
}

// place numbers some entries from first, and puts each just before its row's end, which so becomes its start.
func place[I layouts.Index](order, ends, rows []I, first int) {
	for i, r := range slices.Backward(rows) {
		ends[r]--
		order[ends[r]] = I(first + i)
	}
}
