package nn

import (
	"math"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// Gather cuts a slice with dimensions sizes out of x for each vector along the
// last axis of starts. Element i of a vector says where the slice starts on
// axes[i], and is clamped so that the slice fits. On other axes it starts at 0.
// The result has the leading dimensions of starts, and then sizes.
func Gather(x, starts *graph.Node, axes, sizes []int) *graph.Node {
	if bad := graph.Failed(x, starts); bad != nil {
		return bad
	}
	args, last := []*graph.Node{x, starts}, starts.Shape.Rank()-1
	if last < 0 || starts.Shape.Dims[last] != len(axes) || !starts.Shape.DType.Is(layouts.Integer) {
		return graph.Errorf("gather", args, "the starts must be vectors of %d integers", len(axes))
	}
	batch := starts.Shape.Dims[:last]
	dims, count := slices.Concat(batch, sizes), layouts.Product(batch)
	if count == 0 {
		return graph.Broadcast(graph.ScalarLike(x, 0), dims...)
	}
	if graph.Slice(x, make([]int, len(sizes)), sizes, nil).Err() != nil || graph.Reverse(x, axes...).Err() != nil {
		return graph.Errorf("gather", args, "slices of %v, placed along axes %v, do not fit", sizes, axes)
	}

	// Number the places where a slice can start, and view x as a table with a row for each.
	strides := layouts.RowMajor(x.Shape.Dims).Strides
	var places, steps []int
	rows := graph.Broadcast(x.Graph().Scalar(layouts.Int32, 0), count)
	for i, a := range axes {
		room := x.Shape.Dims[a] - sizes[a]
		places, steps = append(places, room+1), append(steps, strides[a])
		start := graph.Reshape(graph.SliceAxis(starts, last, i, i+1), count)
		start = Clamp(start, graph.ScalarLike(start, 0), graph.ScalarLike(start, float64(room)))
		rows = graph.Add(times(rows, float64(room+1)), graph.Convert(start, layouts.Int32))
	}
	if layouts.Product(places) > math.MaxInt32 {
		return graph.Errorf("gather", args, "a slice can start in more than %d places", math.MaxInt32)
	}
	table := graph.View(x, slices.Concat(places, sizes), layouts.Strided{Strides: slices.Concat(steps, strides)})
	return graph.Reshape(graph.TakeRows(graph.Reshape(table, layouts.Product(places), layouts.Product(sizes)), rows), dims...)
}
