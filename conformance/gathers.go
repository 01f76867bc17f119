package conformance

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

var indexTypes = []layouts.DType{layouts.Int32, layouts.Int64}

// windowNumbers adds n numbers of windows, some of which lie outside the count that there is.
func (b *builder) windowNumbers(t layouts.DType, count, n int) value {
	return b.inputOf(t, oneIn(5, anyEdge, uniform(-1, float64(count+1))), n)
}

func (b *builder) rowsOf(table, n int) value { return b.windowNumbers(layouts.Int32, table, n) }

// sliding returns the windows of some width that start every so many steps along an axis.
func sliding(dims []int, axis, width, step int) graph.Windows {
	strides := layouts.RowMajor(dims).Strides
	return graph.Windows{
		Dims: append([]int{(dims[axis]-width)/step + 1}, resized(dims, axis, width)...),
		Map:  layouts.Strided{Strides: append([]int{step * strides[axis]}, strides...)},
	}
}

func (s *suite) gathers() {
	for _, size := range [][3]int{{1, 1, 1}, {9, 1, 70}, {9, 3, 37}, {9, 16, 5}, {50, 67, 300}, {9, 0, 5}, {0, 3, 0}} {
		s.add(path("gather", size), eachSize, func(b *builder) { b.output(b.noise(size[0], size[1]).takeRows(b.rowsOf(size[0], size[2]))) })
	}
	for _, c := range []struct {
		name string
		use  func(table, rows value) value
	}{
		{"computed", func(table, rows value) value { return table.plus(1).t().takeRows(rows.reverse(0).plus(-1)).neg() }},
		{"one-row", func(table, rows value) value { return table.takeRows(rows.scalar(7).broadcast(3)) }},
		{"one-element", func(table, rows value) value { return table.scalar(7).reshape(1, 1).takeRows(rows) }},
		{"transposed", func(table, rows value) value { return table.takeRows(rows).t().sub(table) }},
		{"reshaped", func(table, rows value) value { return table.takeRows(rows).reshape(9, 49).t() }},
		{"twice", func(table, rows value) value { return table.takeRows(rows).takeRows(rows) }},
		{"reduced", func(table, rows value) value { return table.takeRows(rows).reduce(graph.OpMax, 0) }},
		{"into-dot", func(table, rows value) value { return table.takeRows(rows).matmul(table.takeRows(rows.plus(1))) }},
		{"of-dot", func(table, rows value) value { p := table.matmul(table); return p.add(p.takeRows(rows)) }},
	} {
		s.add(path("gather", c.name), dotTypes, func(b *builder) { b.output(c.use(b.noise(21, 21), b.rowsOf(21, 21))) })
	}
}
