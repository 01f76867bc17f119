package nn_test

import (
	"math"
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/layouts"
)

func TestPhiloxIsTheSameHoweverItIsRead(t *testing.T) {
	const key, first, rows = 0x0123456789abcdef, math.MaxUint64 - 20, 9
	state, words := []uint64{key, first, math.MaxUint32}, []uint32{}
	for block := range uint64(rows * 19) {
		words = append(words, philox(key, first+block, math.MaxUint32+min(block/21, 1))...)
	}
	for _, columns := range []int{75, 76} {
		draw := func(x *node) *node {
			random, _ := nn.Philox(x, layouts.NewShape(layouts.Uint32, rows, columns))
			return random
		}
		turned, sums := make([]uint32, rows*columns), make([]uint64, rows)
		for i, word := range words[:len(turned)] {
			turned[i%columns*rows+i/columns] = word
			sums[i/columns] += uint64(word)
		}
		check(t, "in order", draw, state, []int{3}, words[:len(turned)])
		check(t, "transposed", func(x *node) *node { return graph.Transpose(draw(x), 1, 0) }, state, []int{3}, turned)
		check(t, "in wide lanes", func(x *node) *node {
			return graph.Reduce(graph.OpAdd, graph.Convert(draw(x), layouts.Uint64), 1)
		}, state, []int{3}, sums)
		check(t, "as an epilogue", func(x *node) *node {
			zeros := graph.Convert(graph.Apply(graph.OpEqual, graph.SliceAxis(x, 0, 0, 1), graph.ScalarLike(x, 0)), layouts.Uint32)
			product := graph.Dot(graph.Broadcast(zeros, rows, 2), []int{1}, nil, graph.Broadcast(zeros, 2, columns), []int{0}, nil)
			return graph.Add(product, draw(x))
		}, state, []int{3}, words[:len(turned)])
	}
}

func TestDropoutKeepsNoRandomNumbers(t *testing.T) {
	g, shape := graph.New(), layouts.NewShape(layouts.Float32, 300, 400)
	random, _ := nn.Philox(g.Parameter("state", layouts.NewShape(layouts.Uint64, 3)), layouts.NewShape(layouts.Uint32, shape.Dims...))
	keeps := graph.Apply(graph.OpLess, random, graph.ScalarLike(random, 1<<31))
	drop := func(x *node) *node { return graph.Select(keeps, x, graph.ScalarLike(x, 0)) }
	forward := drop(g.Parameter("x", shape))
	backward := drop(graph.Broadcast(graph.Reduce(graph.OpAdd, forward, 0, 1), shape.Dims...))
	executable, err := backend.Compile(g, []*node{forward, backward}, backend.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if bytes := executable.Stats().ArenaBytes; bytes > 4096 {
		t.Errorf("the arena has %d bytes", bytes)
	}
}
