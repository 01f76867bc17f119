package main

import (
	"github.com/gomlx/compute"
)

func reduceRows(s size, add adder) {
	for _, op := range []struct {
		name  string
		apply func(function, value, ...int) (value, error)
		types types
	}{
		{"Sum", function.ReduceSum, types{f32, f64, i32}},
		{"Max", function.ReduceMax, types{f32, bf16, i64}},
	} {
		alongEachAxis(s, add, op.types, func(g *graph, input func() value, axis int) (value, error) {
			return op.apply(g, input(), axis)
		}, op.name)
		for _, t := range op.types {
			add(func(g *graph) []value { return one(op.apply(g, g.input(t, s.cube...), 0, 1, 2)) }, op.name, "all", t)
		}
		add(func(g *graph) []value { return one(op.apply(g, g.input(f32, s.side*s.side/4, 4), 1)) }, op.name, "fours", f32)
	}
}

func argMaxRows(s size, add adder) {
	alongEachAxis(s, add, types{f32, i32}, func(g *graph, input func() value, axis int) (value, error) {
		return g.ArgMinMax(input(), axis, i32, false)
	})
	add(func(g *graph) []value { return one(g.ArgMinMax(g.input(f32, s.side*s.side), 0, i32, false)) }, "vector", f32)
}

func cumSumRows(s size, add adder) {
	alongEachAxis(s, add, types{f32, i32}, func(g *graph, input func() value, axis int) (value, error) {
		return g.CumSum(input(), axis, compute.CumSumOptions{})
	})
	add(func(g *graph) []value { return one(g.CumSum(g.input(i32, s.side*s.side), 0, compute.CumSumOptions{})) }, "vector", i32)
}

func poolRows(s size, add adder) {
	twos, threes, ones := []int{1, 2, 2, 1}, []int{1, 3, 3, 1}, []int{1, 1, 1, 1}
	valid, same := make([][2]int, 4), [][2]int{{}, {1, 1}, {1, 1}, {}}
	for _, op := range []compute.ReduceOpType{compute.ReduceOpMax, compute.ReduceOpSum} {
		pool := func(dims, window, strides []int, padding [][2]int) program {
			return func(g *graph) []value {
				return one(g.ReduceWindow(g.input(f32, dims...), op, window, strides, ones, ones, padding))
			}
		}
		add(pool(s.image, twos, twos, valid), op, "2x2")
		add(pool(s.image, threes, ones, same), op, "3x3")
		add(pool([]int{s.image[0], s.image[3], s.image[1], s.image[2]}, []int{1, 1, 2, 2}, []int{1, 1, 2, 2}, valid), op, "2x2-NCHW")
	}
	add(func(g *graph) []value {
		pooled := g.input(f32, s.image[0], s.image[1]/2, s.image[2]/2, s.image[3])
		return one(g.SelectAndScatterMax(g.input(f32, s.image...), pooled, twos, twos, valid))
	}, compute.ReduceOpMax, "gradient")
}

func matMulRows(s size, add adder) {
	n := s.side / 2
	for _, t := range (types{f64, i32}) {
		dot := func(rows, rightAxis int) program {
			return func(g *graph) []value {
				return one(g.DotGeneral(g.input(t, rows, n), []int{1}, nil, g.input(t, n, n), []int{rightAxis}, nil, compute.DotGeneralConfig{}))
			}
		}
		add(dot(n, 0), "square", t)
		add(dot(n, 1), "transposed", t)
		add(dot(1, 0), "vector", t)
	}
}
