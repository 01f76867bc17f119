package main

import (
	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
)

func sortRows(s size, add adder) {
	n := s.side / 4
	// The other operands follow the first, which is the key.
	sort := func(operands types, axis int, dims ...int) program {
		return func(g *graph) []value {
			var inputs []value
			var pairs types
			for _, t := range operands {
				inputs, pairs = append(inputs, g.input(t, dims...)), append(pairs, t, t)
			}
			less := g.closure(pairs, func(f function, args []value) []value {
				return one(f.LessThan(args[0], args[1]))
			})
			return must(g.Sort(less, axis, true, inputs...))
		}
	}
	add(sort(types{f32}, 0, n*s.side/4), "vector", f32)
	add(sort(types{i64}, 0, n*s.side/4), "vector", i64)
	add(sort(types{f32}, 1, n, 2*n), "rows", f32)
	add(sort(types{f32}, 0, 2*n, n), "columns", f32)
	add(sort(types{f32, i32}, 1, n, 2*n), "pairs", f32)
}

func topKRows(s size, add adder) {
	topK := func(k int, dims ...int) program {
		return func(g *graph) []value {
			return two(g.FusedTopK(g.input(f32, dims...), k, compute.FusedTopKConfig{Axis: 1}))
		}
	}
	add(topK(4, s.matrix()...), "rows")
	add(topK(40, 1, 128*s.side), "vector")
}

func randomRows(s size, add adder) {
	for _, algorithm := range []compute.RNGAlgorithm{compute.RNGPhilox, compute.RNGThreeFry} {
		for _, t := range (types{dtypes.Uint32, dtypes.Uint64}) {
			add(func(g *graph) []value {
				state := algorithm.StateShape()
				return two(g.RNGBitGenerator(g.input(state.DType, state.Dimensions...), shapes.Make(t, s.matrix()...), algorithm))
			}, algorithm, t)
		}
	}
}

// whileRows takes as many steps of Newton's method for a square root as the matrix has rows.
func whileRows(s size, add adder) {
	add(func(g *graph) []value {
		state := types{i32, f32, f32}
		more := g.closure(state, func(f function, args []value) []value {
			return one(f.LessThan(args[0], must(f.Constant([]int32{int32(s.side)}))))
		})
		step := g.closure(state, func(f function, args []value) []value {
			count, square, root := args[0], args[1], args[2]
			root = must(f.Mul(must(f.Add(root, must(f.Div(square, root)))), must(f.Constant([]float32{0.5}))))
			return []value{must(f.Add(count, must(f.Constant([]int32{1})))), square, root}
		})
		return must(g.While(more, step, g.indices(1), g.input(f32), g.input(f32)))
	}, "scalars")
}
