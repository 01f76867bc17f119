package nn_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/internal/guard"
	"github.com/kiln/kiln/layouts"
)

// moved returns a point of a slice as a point of its tensor, and whether the slice fitted without clamping.
func moved(point, dims, sizes, axes, starts []int) (at []int, fits bool) {
	at, fits = slices.Clone(point), true
	for i, a := range axes {
		start := min(max(starts[i], 0), dims[a]-sizes[a])
		at[a], fits = at[a]+start, fits && start == starts[i]
	}
	return at, fits
}

func indices(g *graph.Graph, t layouts.DType, values []int, dims ...int) *node {
	var wide []int64
	for _, v := range values {
		wide = append(wide, int64(v))
	}
	return graph.Convert(graph.Const(g, wide, dims...), t)
}

func TestGatherAndScatter(t *testing.T) {
	types := layouts.DTypes(layouts.Integer)
	combiners := []struct {
		op    graph.Op
		apply func(old, update float32) float32
	}{
		{graph.OpCopy, func(_, update float32) float32 { return update }},
		{graph.OpAdd, func(old, update float32) float32 { return old + update }},
		{graph.OpMax, func(old, update float32) float32 { return max(old, update) }},
	}
	for seed, d := range seeds(60) {
		x := d.grid(d.list(d.from(0, 4), 1, 5))
		axes, count, index := d.Perm(len(x.dims))[:d.from(0, len(x.dims))], d.from(0, 7), types[seed%len(types)]
		var sizes []int
		for _, dim := range x.dims {
			sizes = append(sizes, d.from(1, dim))
		}
		least := 0
		if index.Is(layouts.Signed) {
			least = -1
		}
		starts, combiner := d.list(count*len(axes), least, 2), combiners[seed%len(combiners)]
		updates := d.grid(append([]int{count}, sizes...))
		gathered, scattered := zeroGrid(updates.dims), grid{x.dims, slices.Clone(x.values)}
		for p := range points(updates.dims) {
			at, fits := moved(p[1:], x.dims, sizes, axes, starts[p[0]*len(axes):])
			if *gathered.at(p) = *x.at(at); fits {
				*scattered.at(at) = combiner.apply(*scattered.at(at), *updates.at(p))
			}
		}
		vectors := func(x *node) *node { return indices(x.Graph(), index, starts, count, len(axes)) }
		checkGrid(t, fmt.Sprint("gather ", seed), func(x *node) *node { return nn.Gather(x, vectors(x), axes, sizes) }, x, gathered)
		checkGrid(t, fmt.Sprint("scatter ", seed), func(x *node) *node {
			return nn.Scatter(combiner.op, x, vectors(x), updates.constant(x.Graph()), axes)
		}, x, scattered)
	}
}

func TestDynamicSlices(t *testing.T) {
	for seed, d := range seeds(20) {
		x := d.grid(d.list(d.from(0, 4), 1, 5))
		var axes, sizes []int
		for a, dim := range x.dims {
			axes, sizes = append(axes, a), append(sizes, d.from(min(seed, 1), dim))
		}
		starts, update := d.list(len(axes), -1, 4), d.grid(sizes)
		slice, updated := zeroGrid(sizes), grid{x.dims, slices.Clone(x.values)}
		for p := range points(sizes) {
			at, _ := moved(p, x.dims, sizes, axes, starts)
			*slice.at(p), *updated.at(at) = *x.at(at), *update.at(p)
		}
		scalars := func(x *node) (nodes []*node) {
			for a, start := range starts {
				nodes = append(nodes, x.Graph().Scalar(layouts.DTypes(layouts.Signed)[a], float64(start)))
			}
			return nodes
		}
		checkGrid(t, fmt.Sprint("slice ", seed), func(x *node) *node { return nn.DynamicSlice(x, scalars(x), sizes) }, x, slice)
		checkGrid(t, fmt.Sprint("update ", seed), func(x *node) *node {
			return nn.DynamicUpdateSlice(x, update.constant(x.Graph()), scalars(x))
		}, x, updated)
	}
}

// checkHuge takes indices for which an element of 1, 2, 3, 4 is nearest, but of which only a last 1 is in range.
func checkHuge[T layouts.Element](t *testing.T, starts []T, nearest []int32) {
	t.Helper()
	table := func(x *node) *node { return graph.Const(x.Graph(), []int32{1, 2, 3, 4}, 4) }
	column := []int{len(starts), 1}
	check(t, "gather", func(x *node) *node { return nn.Gather(table(x), x, []int{0}, []int{1}) }, starts, column, nearest)
	ones := func(x *node, dims ...int) *node { return graph.Broadcast(x.Graph().Scalar(layouts.Int32, 1), dims...) }
	check(t, "scatter", func(x *node) *node { return nn.Scatter(graph.OpAdd, table(x), x, ones(x, column...), []int{0}) }, starts, column, []int32{1, 3, 3, 4})
	check(t, "scatter on two axes", func(x *node) *node {
		return nn.Scatter(graph.OpAdd, graph.Reshape(table(x), 2, 2), graph.Concat(1, x, x), ones(x, len(starts), 1, 1), []int{0, 1})
	}, starts, column, []int32{1, 2, 3, 5})
}

func TestHugeIndices(t *testing.T) {
	checkHuge(t, []uint64{math.MaxUint64, 1 << 63, 1 << 32, 1}, []int32{4, 4, 4, 2})
	checkHuge(t, []int64{math.MinInt64, math.MaxInt64, 1 << 32, -1 << 32, 1}, []int32{1, 4, 4, 1, 2})
	checkHuge(t, []uint32{math.MaxUint32, 1 << 31, 1}, []int32{4, 4, 2})
	checkHuge(t, []uint8{255, 1}, []int32{4, 2})
	checkHuge(t, []int8{-128, 127, 1}, []int32{1, 4, 2})
}

func TestGathersNeedNoTable(t *testing.T) {
	for _, index := range []layouts.DType{layouts.Int32, layouts.Int64} {
		g := graph.New()
		table, ids := g.Parameter("table", layouts.NewShape(layouts.Float32, 5000, 64)), g.Parameter("ids", layouts.NewShape(index, 4, 9, 1))
		if stats := statsOf(t, nn.Gather(table, ids, []int{0}, []int{1, 64})); stats.Kernels != 1 || stats.ArenaBytes != 0 {
			t.Errorf("an embedding lookup by %v takes %+v", index, stats)
		}
	}
}

func TestEmptyOperands(t *testing.T) {
	for _, count := range []int{0, 2} {
		checkGrid(t, "scatter", func(x *node) *node {
			starts := indices(x.Graph(), layouts.Int32, make([]int, count), count, 1)
			return nn.Scatter(graph.OpAdd, x, starts, zeroGrid([]int{count, 1, 3}).constant(x.Graph()), []int{0})
		}, zeroGrid([]int{0, 3}), zeroGrid([]int{0, 3}))
	}
	checkGrid(t, "gather", func(x *node) *node {
		return nn.Gather(x, indices(x.Graph(), layouts.Int32, nil, 0, 1), []int{0}, []int{1, 3})
	}, zeroGrid([]int{0, 3}), zeroGrid([]int{0, 1, 3}))
}

// Only a few pages of the image are ever touched.
func TestPlacesPast32Bits(t *testing.T) {
	side := 47_000
	if side > layouts.MaxElements/side {
		t.Skip("this platform has no tensors so large")
	}
	block, err := guard.New(side*side, guard.End)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := block.Free(); err != nil {
			t.Error(err)
		}
	})
	image := block.Bytes
	copy(image[len(image)-side-2:], []uint8{1, 2})
	copy(image[len(image)-2:], []uint8{3, 4})
	check(t, "corner", func(x *node) *node {
		return nn.Gather(x, indices(x.Graph(), layouts.Int32, []int{side, side}, 2), []int{0, 1}, []int{2, 2})
	}, image, []int{side, side}, []uint8{1, 2, 3, 4})
}
