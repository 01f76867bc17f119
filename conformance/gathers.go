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

// windowKinds are ways to cover a tensor with windows, of which so many are to be moved.
var windowKinds = []struct {
	name    string
	dims    []int
	windows graph.Windows
	count   int
}{
	{"elements", []int{9, 35}, graph.Rows(315), 401},
	{"scalar", []int{}, graph.Rows(1), 3},
	{"columns", []int{19, 7}, sliding([]int{19, 7}, 1, 1, 1), 11},
	{"overlapping", []int{50}, sliding([]int{50}, 0, 19, 1), 23},
	{"blocks", []int{3, 20, 21}, sliding([]int{3, 20, 21}, 1, 4, 3), 9},
	{"one-slice", []int{7, 70}, sliding([]int{7, 70}, 1, 37, 1), 1},
	{"patches", []int{20, 21}, graph.Windows{Dims: []int{300, 5, 4}, Map: layouts.Strided{Strides: []int{1, 21, 1}}}, 30},
	{"transposed", []int{5, 9, 18}, graph.Windows{Dims: []int{5, 18, 9}, Map: layouts.Strided{Strides: []int{162, 1, 18}}}, 7},
	{"backwards", []int{9, 41}, graph.Windows{Dims: []int{9, 20}, Map: layouts.Strided{Offset: 367, Strides: []int{-41, -2}}}, 12},
	{"six-axes", []int{3, 2, 3, 2, 2, 5}, graph.Rows(3, 2, 3, 2, 2, 5), 4},
	{"none", []int{9, 3}, graph.Rows(9, 3), 0},
	{"empty", []int{9, 0}, graph.Rows(9, 0), 5},
	{"large", []int{50, 301}, graph.Rows(50, 301), 90},
}

func (s *suite) gathers() {
	s.add("gather/rows", allTypes, func(b *builder) {
		b.output(b.noise(9, 37).takeRows(b.rowsOf(9, 20)), b.noise(40).takeRows(b.rowsOf(40, 70)))
	})
	for _, c := range windowKinds {
		s.add(path("gather", c.name), eachSize, func(b *builder) {
			x := b.noise(c.dims...)
			b.output(each(indexTypes, func(t layouts.DType) value {
				return x.gather(b.windowNumbers(t, c.windows.Dims[0], c.count), c.windows)
			})...)
		})
	}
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
		{"then-transposed", func(table, rows value) value { return table.takeRows(rows).t().sub(table) }},
		{"reshaped", func(table, rows value) value { return table.takeRows(rows).reshape(9, 49).t() }},
		{"twice", func(table, rows value) value { return table.takeRows(rows).takeRows(rows) }},
		{"reduced", func(table, rows value) value { return table.takeRows(rows).reduce(graph.OpMax, 0) }},
		{"into-dot", func(table, rows value) value { return table.takeRows(rows).matmul(table.takeRows(rows.plus(1))) }},
		{"of-dot", func(table, rows value) value { p := table.matmul(table); return p.add(p.takeRows(rows)) }},
	} {
		s.add(path("gather", c.name), dotTypes, func(b *builder) { b.output(c.use(b.noise(21, 21), b.rowsOf(21, 21))) })
	}
	s.pickedWeights()
}

// pickedWeights has products whose right operands are gathered whole.
func (s *suite) pickedWeights() {
	types := append([]layouts.DType{layouts.BFloat16, layouts.Int8}, dotTypes...)
	for _, size := range [][4]int{{1, 1, 40, 70}, {3, 1, 33, 19}, {2, 14, 36, 70}, {3, 50, 9, 5}} {
		batch, m, k, n := size[0], size[1], size[2], size[3]
		s.add(path("gather/weights", size), types, func(b *builder) {
			x, picks := b.noise(batch, m, k), b.rowsOf(4, batch)
			b.output(x.batchMatmul(b.noise(4, k, n).takeRows(picks)), x.batchMatmul(b.noise(4, n, k).takeRows(picks).transpose(0, 2, 1)))
		})
	}
	s.add("gather/weights/straddling", types, func(b *builder) {
		b.output(b.noise(10, 8).matmul(b.noise(4, 8, 20).takeRows(b.rowsOf(4, 2)).reshape(16, 20).slice(0, 3, 11, 1)))
	})
	s.add("gather/weights/computed", dotTypes, func(b *builder) {
		x := b.noise(3, 20, 20)
		b.output(x.batchMatmul(x.batchMatmul(x).takeRows(b.rowsOf(3, 3))))
	})
}
