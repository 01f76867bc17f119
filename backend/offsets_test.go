//go:build amd64 || arm64

package backend_test

import (
	"slices"
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/guard"
	"github.com/kiln/kiln/internal/microkernels/targets"
	"github.com/kiln/kiln/layouts"
)

// The operand has more than 2³² bytes, and so that it costs nothing, only those that matter are ever touched.
const hugeRows, hugeColumns = 5 << 10, 1 << 20

// hugeCase reduces that operand to a few numbers. Its last element is 7, the first of its last row 5, and its first 3.
type hugeCase struct {
	name  string
	build func(x, last *graph.Node) *graph.Node
	want  []int64
}

func corners(x *graph.Node, rows, columns int) *graph.Node {
	return graph.View(x, []int{rows, columns}, layouts.Strided{Strides: []int{(hugeRows - 1) / (rows - 1) * hugeColumns, 1}})
}

func flattened(x *graph.Node) *graph.Node { return graph.Reshape(x, x.Shape.Size()) }

// These read or write only a little of it.
var sparing = []hugeCase{
	{"slice", func(x, _ *graph.Node) *graph.Node {
		return graph.SliceAxis(flattened(x), 0, x.Shape.Size()-2, x.Shape.Size())
	}, []int64{0, 7}},
	{"strides", func(x, _ *graph.Node) *graph.Node { return graph.Transpose(corners(x, 2, 2), 1, 0) }, []int64{3, 5, 0, 0}},
	{"backwards", func(x, _ *graph.Node) *graph.Node { return graph.Reverse(corners(x, 2, 1), 0) }, []int64{5, 3}},
	{"column", func(x, _ *graph.Node) *graph.Node { return graph.Reduce(graph.OpAdd, corners(x, hugeRows, 1), 0) }, []int64{8}},
	{"scan", func(x, _ *graph.Node) *graph.Node { return graph.Scan(graph.OpAdd, corners(x, 2, 2), 0) }, []int64{3, 0, 8, 0}},
	{"elements", func(x, last *graph.Node) *graph.Node { return graph.TakeRows(flattened(x), last) }, []int64{7}},
	{"rows", func(x, last *graph.Node) *graph.Node {
		return graph.Reduce(graph.OpAdd, graph.TakeRows(x, graph.Convert(graph.Div(last, graph.ScalarLike(last, hugeColumns)), layouts.Int32)), 1)
	}, []int64{12}},
	{"segments", func(x, last *graph.Node) *graph.Node {
		return graph.ReduceSegments(graph.OpAdd, flattened(x), graph.Add(last, graph.Const(x.Graph(), []int64{1 - hugeColumns, -9, 1}, 3)))
	}, []int64{5, 7}},
	{"product", func(x, _ *graph.Node) *graph.Node {
		columns := graph.Convert(corners(x, hugeRows, 20), layouts.Float32)
		return graph.Reduce(graph.OpAdd, graph.Dot(columns, []int{0}, nil, columns, []int{0}, nil), 0, 1)
	}, []int64{34}},
	{"product of bytes", func(x, _ *graph.Node) *graph.Node {
		rows := graph.Convert(corners(x, hugeRows, 64), layouts.Int32)
		return graph.Reduce(graph.OpAdd, graph.Dot(graph.SliceAxis(rows, 0, hugeRows-20, hugeRows), []int{1}, nil, rows, []int{1}, nil), 0, 1)
	}, []int64{40}},
	{"iota", func(x, _ *graph.Node) *graph.Node {
		return graph.Slice(x.Graph().Iota(layouts.NewShape(layouts.Int64, x.Shape.Size()), 0), []int{1}, []int{x.Shape.Size()}, []int{1 << 31})
	}, []int64{1, 1<<31 + 1, 1<<32 + 1}},
}

// These go through all of it, and so run only on the best target.
var thorough = []hugeCase{
	{"sum", func(x, _ *graph.Node) *graph.Node { return graph.Reduce(graph.OpAdd, x, 0, 1) }, []int64{15}},
	{"place", func(x, _ *graph.Node) *graph.Node {
		at := x.Graph().Iota(layouts.NewShape(layouts.Int64, x.Shape.Size()), 0)
		return graph.Reduce(graph.OpMax, graph.Select(graph.Convert(flattened(x), layouts.Bool), at, graph.ScalarLike(at, 0)), 0)
	}, []int64{hugeRows*hugeColumns - 1}},
	{"stored", func(x, _ *graph.Node) *graph.Node { return corners(graph.Barrier(graph.Add(x, x)), 2, 1) }, []int64{6, 10}},
}

func TestOffsetsPast32Bits(t *testing.T) {
	block, err := guard.New(hugeRows*hugeColumns, guard.End)
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { _ = block.Free() })
	data, cases := block.Bytes, sparing
	isas := targets.NamesOf(targets.Available())
	for i, isa := range isas {
		if *large && i == len(isas)-1 {
			cases = slices.Concat(sparing, thorough)
		}
		run := func(build func(x, last *graph.Node) *graph.Node, donated ...bool) []byte {
			data[0], data[len(data)-hugeColumns], data[len(data)-1] = 3, 5, 7
			g := graph.New()
			y := build(g.Parameter("x", layouts.NewShape(layouts.Uint8, hugeRows, hugeColumns)), g.Parameter("last", layouts.NewShape(layouts.Int64, 1)))
			e, err := backend.Compile(g, []*graph.Node{y}, backend.Options{ISA: isa})
			if err != nil {
				t.Fatal(err)
			}
			x, _ := backend.Wrap(data, hugeRows, hugeColumns) // a run refuses the nil of a failure
			last, _ := backend.Wrap([]int64{int64(len(data) - 1)}, 1)
			outputs, err := e.RunDonating([]*backend.Buffer{x, last}, donated)
			if err != nil {
				t.Fatal(err)
			}
			return outputs[0].Bytes()
		}
		for _, c := range cases {
			got := run(func(x, last *graph.Node) *graph.Node { return graph.Convert(c.build(x, last), layouts.Int64) })
			if got := layouts.Elements[int64](got); !slices.Equal(got, c.want) {
				t.Errorf("%s on %s is %v, not %v", c.name, isa, got, c.want)
			}
		}
		updated := run(func(x, last *graph.Node) *graph.Node {
			return graph.Scatter(graph.OpCopy, x, last, graph.Const(x.Graph(), []uint8{9}, 1), graph.Rows(x.Shape.Size()))
		}, true, false)
		if got := updated[len(updated)-1]; got != 9 {
			t.Errorf("an update on %s gives %d, not 9", isa, got)
		}
	}
}
