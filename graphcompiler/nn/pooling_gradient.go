package nn

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/idioms"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// SelectAndScatter is the gradient of ReduceWindow by graph.OpMax or graph.OpMin.
// Starting from zeros of x's shape, it adds each element of source where its
// window of x has the first such extreme, or the first NaN.
func SelectAndScatter(op graph.Op, x, source *graph.Node, windows []Window) *graph.Node {
	const name = "select and scatter"
	args := []*graph.Node{x, source}
	if bad := graph.Failed(args...); bad != nil {
		return bad
	}
	if op != graph.OpMax && op != graph.OpMin || !op.Accepts(x.Shape.DType) {
		return graph.Errorf(name, args, "%v cannot select among %v", op, x.Shape.DType)
	}
	laid, bad := poolWindows(name, x, windows)
	if bad != nil {
		return bad
	}
	if want := layouts.NewShape(x.Shape.DType, placesOf(laid)...); !source.Shape.Equal(want) {
		return graph.Errorf(name, args, "the source must be %v, an element for each window", want)
	}
	collects := overlapLittle(laid) && source.Shape.Size() > 0 && x.Shape.Size() > 0 &&
		!slices.ContainsFunc(laid, func(s sliding) bool {
			return s.Dilation > 1 || s.InputDilation > 1 || s.Size == 0 || s.Stride > s.length || s.Size > littleOverlap*s.Stride
		})
	dims := slices.Clone(x.Shape.Dims)
	for a, s := range laid {
		if collects && s.isTrivial() { // positions need only tell apart what one window takes
			dims[a] = 1
		}
	}
	size := layouts.Product(dims)
	positions := graph.Reshape(x.Graph().Iota(layouts.NewShape(idioms.IndexType(size), size), 0), dims...)
	nowhere := graph.ScalarLike(positions, float64(size))
	p := pool{[]*graph.Node{graph.Neutral(op, x), nowhere}, func(parts []*graph.Node, taps ...int) []*graph.Node {
		extreme := graph.ReduceKeep(op, parts[0], taps...)
		return []*graph.Node{extreme, graph.ReduceKeep(graph.OpMin, graph.Select(attains(parts[0], extreme), parts[1], nowhere), taps...)}
	}}
	chosen := p.over(laid, x, positions)[1]
	if collects {
		return collect(positions, chosen, source, laid)
	}
	count, zeros := source.Shape.Size(), graph.Broadcast(graph.ScalarLike(x, 0), x.Shape.Dims...)
	return graph.Scatter(graph.OpAdd, zeros, graph.Reshape(chosen, count), graph.Reshape(source, count), graph.Rows(size))
}

// collect has each position add up the source's elements for the windows that chose
// it. The positions go in runs as long as the stride, which lie under the same few windows.
func collect(positions, chosen, source *graph.Node, windows []sliding) *graph.Node {
	rank, none := len(windows), graph.ScalarLike(positions, -1)
	covering, starts, limits, padded := make([]sliding, rank), make([]int, rank), make([]int, rank), make([]int, rank)
	var runs, places, taps []int // the dimensions of the positions, of the windows over them, and of each run's windows
	for a, s := range windows {
		starts[a] = (s.Before%s.Stride + s.Stride) % s.Stride
		first, count, over := (s.Before-starts[a])/s.Stride, ints.CeilDiv(starts[a]+s.length, s.Stride), ints.CeilDiv(s.Size, s.Stride)
		limits[a], padded[a] = starts[a]+s.length, count*s.Stride
		covering[a] = sliding{Window{over, 1, over - 1 - first, first + count - s.count, 1, 1}, s.count, count}
		positions = graph.Pad(positions, none, a, starts[a], padded[a]-limits[a])
		runs, places = append(runs, min(count, positions.Shape.Dims[a])), append(places, count)
		if s.Stride > 1 {
			runs, places = append(runs, s.Stride), append(places, 1)
		}
		if !covering[a].isTrivial() {
			taps = append(taps, over)
		}
	}
	over := func(x, fill *graph.Node) *graph.Node {
		x, _ = tapsOf(x, fill, covering)
		return graph.Reshape(x, slices.Concat(places, taps)...)
	}
	zero := graph.ScalarLike(source, 0)
	hit := graph.Apply(graph.OpEqual, over(chosen, none), graph.Reshape(positions, slices.Concat(runs, slices.Repeat([]int{1}, len(taps)))...))
	sums := graph.Reduce(graph.OpAdd, graph.Select(hit, over(source, zero), zero), ints.Below(len(places) + len(taps))[len(places):]...)
	return graph.Slice(graph.Reshape(sums, padded...), starts, limits, nil)
}
