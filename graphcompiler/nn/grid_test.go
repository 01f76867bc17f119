package nn_test

import (
	"iter"
	"math/rand/v2"
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// dice draws the seeded random cases.
type dice struct{ *rand.Rand }

func seeds(count int) iter.Seq2[int, dice] {
	return func(yield func(int, dice) bool) {
		for seed := range count {
			if !yield(seed, dice{rand.New(rand.NewPCG(uint64(seed), 1))}) {
				return
			}
		}
	}
}

func (d dice) from(least, most int) int { return least + d.IntN(most-least+1) }

func (d dice) list(length, least, most int) []int {
	list := make([]int, length)
	for i := range list {
		list[i] = d.from(least, most)
	}
	return list
}

// grid is a tensor of small whole numbers, whose sums are exact in any order.
type grid struct {
	dims   []int
	values []float32
}

func zeroGrid(dims []int) grid { return grid{dims, make([]float32, layouts.Product(dims))} }

func (d dice) grid(dims []int) grid {
	x := zeroGrid(dims)
	for i := range x.values {
		x.values[i] = float32(d.from(-4, 4))
	}
	return x
}

func (x grid) at(point []int) *float32 {
	index := 0
	for a, i := range point {
		index = index*x.dims[a] + i
	}
	return &x.values[index]
}

func (x grid) constant(g *graph.Graph) *node { return graph.Const(g, x.values, x.dims...) }

// points yields every point of a space, in row-major order.
func points(dims []int) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		for index := range layouts.Product(dims) {
			point := make([]int, len(dims))
			for a := len(dims) - 1; a >= 0; a-- {
				point[a], index = index%dims[a], index/dims[a]
			}
			if !yield(point) {
				return
			}
		}
	}
}

func checkGrid(t *testing.T, name string, f composite, x, want grid) {
	t.Helper()
	check(t, name, func(x *node) *node {
		y := f(x)
		if y.Err() == nil && !y.Shape.Equal(layouts.NewShape(layouts.Float32, want.dims...)) {
			t.Errorf("%s: got %v, want %v", name, y.Shape, want.dims)
		}
		return y
	}, x.values, x.dims, want.values)
}

// statsOf compiles a node without running it.
func statsOf(t *testing.T, y *node) backend.Stats {
	t.Helper()
	if err := y.Err(); err != nil {
		t.Fatal(err)
	}
	executable, err := backend.Compile(y.Graph(), []*node{y}, backend.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return executable.Stats()
}
