package backend_test

import (
	"slices"
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

func TestRunUpdatingSeesTheOldValues(t *testing.T) {
	const size = 100
	g := graph.New()
	x, y := g.Parameter("x", layouts.NewShape(layouts.Int32, size)), g.Parameter("y", layouts.NewShape(layouts.Int32, size))
	results := []*graph.Node{graph.Add(x, graph.Reverse(y, 0)), graph.Reverse(y, 0), graph.Mul(x, x)}
	executable, err := backend.Compile(g, results, backend.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, yAt := range []int{size, size / 2, 0} { // apart from x, partly over it, and all over it
		flat := make([]int32, 2*size)
		for i := range flat {
			flat[i] = int32(i)
		}
		want, squares := slices.Clone(flat), make([]int32, size)
		for i := range size {
			want[i], squares[i] = flat[i]+flat[yAt+size-1-i], flat[i]*flat[i]
		}
		for i := range size {
			want[yAt+i] = flat[yAt+size-1-i]
		}
		first, _ := backend.Wrap(flat[:size], size)
		second, _ := backend.Wrap(flat[yAt:yAt+size], size)
		outputs := []*backend.Buffer{first, second, nil}
		if err := executable.RunUpdating(outputs, []*backend.Buffer{first, second}); err != nil {
			t.Fatal(err)
		}
		if got, _ := backend.Data[int32](outputs[2]); !slices.Equal(flat, want) || !slices.Equal(got, squares) {
			t.Errorf("y at %d: got %v and %v, want %v and %v", yAt, flat, got, want, squares)
		}
	}
}
