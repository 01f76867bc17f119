package main

import (
	"fmt"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapes"
)

func transposeRows(s size, add adder) {
	transpose := func(list types, dims []int, permutations ...[]int) {
		for _, order := range permutations {
			for _, t := range list {
				add(func(g *graph) []value { return one(g.Transpose(g.input(t, dims...), order...)) }, order, t)
			}
		}
	}
	transpose(types{f32, f64, bf16, i8}, s.matrix(), []int{1, 0})
	transpose(types{f32}, s.cube, []int{0, 2, 1}, []int{1, 0, 2}, []int{1, 2, 0}, []int{2, 0, 1}, []int{2, 1, 0})
	transpose(types{f32, bf16}, s.image, []int{0, 2, 1, 3}, []int{0, 3, 1, 2}, []int{0, 2, 3, 1})
}

// alongEachAxis adds a row for each axis of the cube and each type.
func alongEachAxis(s size, add adder, list types, apply func(g *graph, input func() value, axis int) (value, error), name ...any) {
	for axis := range s.cube {
		for _, t := range list {
			add(func(g *graph) []value {
				return one(apply(g, func() value { return g.input(t, s.cube...) }, axis))
			}, append(name, fmt.Sprint("axis", axis), t)...)
		}
	}
}

func concatenateRows(s size, add adder) {
	alongEachAxis(s, add, types{f32, i8}, func(g *graph, input func() value, axis int) (value, error) {
		return g.Concatenate(axis, input(), input())
	})
	add(func(g *graph) []value {
		columns := make([]value, 16)
		for i := range columns {
			columns[i] = g.input(f32, s.side*s.side/len(columns), 1)
		}
		return one(g.Concatenate(1, columns...))
	}, "columns", f32)
}

func sliceRows(s size, add adder) {
	n := s.side
	slice := func(starts, limits, strides []int) program {
		return func(g *graph) []value { return one(g.Slice(g.input(f32, n, n), starts, limits, strides)) }
	}
	add(slice([]int{1, 0}, []int{n / 2, n}, []int{1, 1}), "rows")
	add(slice([]int{0, 1}, []int{n, n / 2}, []int{1, 1}), "columns")
	add(slice([]int{0, 0}, []int{n, n}, []int{1, 2}), "strided")
	add(func(g *graph) []value {
		return one(g.DynamicSlice(g.input(f32, n, n), []value{g.indices(n / 2), g.indices(n / 2)}, []int{n / 2, n / 2}))
	}, "dynamic")
	add(func(g *graph) []value {
		return one(g.DynamicUpdateSlice(g.input(f32, n, n), g.input(f32, 1, n), []value{g.indices(n), g.indices(1)}))
	}, "update")
}

func reverseRows(s size, add adder) {
	alongEachAxis(s, add, types{f32}, func(g *graph, input func() value, axis int) (value, error) { return g.Reverse(input(), axis) })
}

func padRows(s size, add adder) {
	pad := func(dims []int, axes ...compute.PadAxis) program {
		return func(g *graph) []value { return one(g.Pad(g.input(f32, dims...), g.input(f32), axes...)) }
	}
	none, edges, interior := compute.PadAxis{}, compute.PadAxis{Start: 1, End: 1}, compute.PadAxis{Interior: 1}
	add(pad(s.matrix(), edges, edges), "edges")
	add(pad(s.matrix(), none, interior), "interior")
	add(pad(s.image, none, edges, edges, none), "image")
}

func broadcastRows(s size, add adder) {
	broadcast := func(dims, axes []int) program {
		return func(g *graph) []value {
			return one(g.BroadcastInDim(g.input(f32, dims...), shapes.Make(f32, s.matrix()...), axes))
		}
	}
	add(broadcast(nil, nil), "scalar")
	add(broadcast([]int{s.side}, []int{1}), "row")
	add(broadcast([]int{s.side}, []int{0}), "column")
}

// iotaRows adds an input to the iota, which a backend may otherwise compute only once.
func iotaRows(s size, add adder) {
	for axis := range 2 {
		for _, t := range (types{f32, i32, i64}) {
			add(func(g *graph) []value {
				return one(g.Add(must(g.Iota(shapes.Make(t, s.matrix()...), axis)), g.input(t)))
			}, fmt.Sprint("axis", axis), t)
		}
	}
}

func (g *graph) indices(limit int, dims ...int) value {
	return g.inputBetween(0, float64(limit), i32, dims...)
}

func gatherRows(s size, add adder) {
	n := s.side
	for _, t := range (types{f32, bf16, i64}) {
		add(func(g *graph) []value {
			return one(g.Gather(g.input(t, n, n), g.indices(n, n, 1), 1, []int{1}, []int{0}, []int{0}, []int{1, n}, false))
		}, "rows", t)
		add(func(g *graph) []value {
			return one(g.Gather(g.input(t, n*n), g.indices(n*n, n*n/4, 1), 1, nil, []int{0}, []int{0}, []int{1}, false))
		}, "elements", t)
	}
	add(func(g *graph) []value {
		return one(g.Gather(g.input(f32, n, n), g.indices(n, n, 1), 1, []int{0}, []int{1}, []int{1}, []int{n, 1}, false))
	}, "columns", f32)
	add(func(g *graph) []value {
		return one(g.Gather(g.input(f32, n, n), g.indices(n, n*n/4, 2), 1, nil, []int{0, 1}, []int{0, 1}, []int{1, 1}, false))
	}, "pairs", f32)
}

func scatterRows(s size, add adder) {
	n := s.side
	for _, op := range []struct {
		name  string
		apply func(function, value, value, value, int, []int, []int, []int, bool, bool) (value, error)
	}{{"Sum", function.ScatterSum}, {"Max", function.ScatterMax}} {
		add(func(g *graph) []value {
			return one(op.apply(g, g.input(f32, n, n), g.indices(n, n, 1), g.input(f32, n, n), 1, []int{1}, []int{0}, []int{0}, false, false))
		}, op.name, "rows")
		add(func(g *graph) []value {
			return one(op.apply(g, g.input(f32, n*n), g.indices(n*n, n*n/4, 1), g.input(f32, n*n/4), 1, nil, []int{0}, []int{0}, false, false))
		}, op.name, "elements")
	}
}
