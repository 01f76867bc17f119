package nn

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/idioms"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// Gather cuts a slice with dimensions sizes out of x for each vector along the
// last axis of starts. Element i of a vector says where the slice starts on
// axes[i], and is clamped so that the slice fits. On other axes it starts at 0.
// The result has the leading dimensions of starts, and then sizes.
func Gather(x, starts *graph.Node, axes, sizes []int) *graph.Node {
	batch, columns, bad := columnsOf("gather", x, starts, len(axes))
	if bad != nil {
		return bad
	}
	dims := slices.Concat(batch, sizes)
	if layouts.Product(batch) == 0 && len(sizes) == x.Shape.Rank() { // no slice has to fit
		return graph.Broadcast(graph.ScalarLike(x, 0), dims...)
	}
	p, bad := place("gather", x, layouts.Product(batch), columns, axes, sizes)
	if bad != nil {
		return bad
	}
	return graph.Reshape(p.gather(), dims...)
}

// Scatter returns x with slices of updates combined into it, in order, by
// graph.OpCopy or an op that reduces. starts and axes place the slices as for
// Gather, whose result's shape updates has. A slice that does not fit is dropped.
func Scatter(op graph.Op, x, starts, updates *graph.Node, axes []int) *graph.Node {
	if bad := graph.Failed(x, starts, updates); bad != nil {
		return bad
	}
	batch, columns, bad := columnsOf("scatter", x, starts, len(axes))
	if bad != nil {
		return bad
	}
	if updates.Shape.Rank() != len(batch)+x.Shape.Rank() || !slices.Equal(updates.Shape.Dims[:len(batch)], batch) {
		return graph.Errorf("scatter", []*graph.Node{x, starts, updates}, "the updates must be %v slices of the operand", batch)
	}
	if x.Shape.Size() == 0 && x.Shape.DType == updates.Shape.DType { // no slice has to fit
		return x
	}
	p, bad := place("scatter", x, layouts.Product(batch), columns, axes, updates.Shape.Dims[len(batch):])
	if bad != nil {
		return bad
	}
	return p.scatter(op, p.ifInside(), updates)
}

// DynamicSlice cuts one slice with dimensions sizes out of x. It starts at a
// scalar integer for each axis, which is clamped so that the slice fits.
func DynamicSlice(x *graph.Node, starts []*graph.Node, sizes []int) *graph.Node {
	p, bad := placeOne("dynamic slice", x, starts, sizes)
	if bad != nil {
		return bad
	}
	return graph.Reshape(p.gather(), sizes...)
}

// DynamicUpdateSlice returns x with update in place of a DynamicSlice of its size.
func DynamicUpdateSlice(x, update *graph.Node, starts []*graph.Node) *graph.Node {
	if bad := graph.Failed(x, update); bad != nil {
		return bad
	}
	p, bad := placeOne("dynamic update", x, starts, update.Shape.Dims)
	if bad != nil {
		return bad
	}
	return p.scatter(graph.OpCopy, p.nearest(), update)
}

// columnsOf takes the vectors along the last axis of starts apart.
func columnsOf(op string, x, starts *graph.Node, length int) (batch []int, columns []*graph.Node, bad *graph.Node) {
	if bad := graph.Failed(x, starts); bad != nil {
		return nil, nil, bad
	}
	last := starts.Shape.Rank() - 1
	if last < 0 || starts.Shape.Dims[last] != length || !starts.Shape.DType.Is(layouts.Integer) {
		return nil, nil, graph.Errorf(op, []*graph.Node{x, starts}, "the starts must be vectors of %d integers", length)
	}
	for i := range length {
		columns = append(columns, graph.SliceAxis(starts, last, i, i+1))
	}
	return starts.Shape.Dims[:last], columns, nil
}

// placement numbers the places of a slice in x. Any multiple of the finest step
// has a number, so that the numbers are linear in the starts.
type placement struct {
	x       *graph.Node
	count   int // of the slices
	axes    []placedAxis
	windows graph.Windows
}

type placedAxis struct {
	starts       *graph.Node // a vector of Int32 or Int64
	room, stride int         // the last start that fits, and how far apart the starts lie in x
}

func placeOne(op string, x *graph.Node, starts []*graph.Node, sizes []int) (placement, *graph.Node) {
	args := append([]*graph.Node{x}, starts...)
	if bad := graph.Failed(args...); bad != nil {
		return placement{}, bad
	}
	if len(starts) != x.Shape.Rank() || slices.ContainsFunc(starts, func(s *graph.Node) bool {
		return s.Shape.Size() != 1 || !s.Shape.DType.Is(layouts.Integer)
	}) {
		return placement{}, graph.Errorf(op, args, "each axis needs one integer to start at")
	}
	return place(op, x, 1, starts, ints.Below(len(starts)), sizes)
}

func place(op string, x *graph.Node, count int, columns []*graph.Node, axes, sizes []int) (placement, *graph.Node) {
	if graph.Slice(x, make([]int, len(sizes)), sizes, nil).Err() != nil || graph.Reverse(x, axes...).Err() != nil {
		return placement{}, graph.Errorf(op, []*graph.Node{x}, "slices of %v, placed along axes %v, do not fit", sizes, axes)
	}
	p, strides := placement{x: x, count: count}, layouts.RowMajor(x.Shape.Dims).Strides
	step, reach := max(x.Shape.Size(), 1), 0
	for i, a := range axes {
		room := x.Shape.Dims[a] - sizes[a]
		p.axes = append(p.axes, placedAxis{signedIndex(graph.Reshape(columns[i], count)), room, strides[a]})
		if room*strides[a] > 0 {
			step, reach = min(step, strides[a]), reach+room*strides[a]
		}
	}
	p.windows = graph.Windows{Dims: []int{reach/step + 1}, Map: layouts.Strided{Strides: []int{step}}}
	for a, size := range sizes {
		if size != 1 {
			p.windows.Dims, p.windows.Map.Strides = append(p.windows.Dims, size), append(p.windows.Map.Strides, strides[a])
		}
	}
	return p, nil
}

func (p placement) gather() *graph.Node {
	if axes := p.movable(); len(axes) == 1 { // the graph's gather clamps
		return graph.Gather(p.x, axes[0].starts, p.windows)
	}
	return graph.Gather(p.x, p.nearest(), p.windows)
}

func (p placement) scatter(op graph.Op, numbers, updates *graph.Node) *graph.Node {
	return graph.Scatter(op, p.x, numbers, graph.Reshape(updates, append([]int{p.count}, p.windows.Dims[1:]...)...), p.windows)
}

// movable returns the axes along which a slice has more than one place.
func (p placement) movable() []placedAxis {
	return slices.DeleteFunc(slices.Clone(p.axes), func(a placedAxis) bool { return a.room == 0 })
}

// nearest returns the number of the nearest place that fits, for each slice.
func (p placement) nearest() *graph.Node {
	t := idioms.IndexType(p.windows.Dims[0])
	numbers := graph.Broadcast(p.x.Graph().Scalar(t, 0), p.count)
	for _, a := range p.movable() {
		numbers = graph.Add(numbers, times(graph.Convert(a.clamped(), t), float64(a.stride/p.windows.Map.Strides[0])))
	}
	return numbers
}

// ifInside returns each slice's number, which is out of range if it does not fit.
func (p placement) ifInside() *graph.Node {
	if len(p.axes) == 1 {
		return p.axes[0].starts
	}
	numbers := p.nearest()
	for _, a := range p.axes {
		numbers = graph.Select(graph.Apply(graph.OpEqual, a.starts, a.clamped()), numbers, graph.ScalarLike(numbers, -1))
	}
	return numbers
}

func (a placedAxis) clamped() *graph.Node {
	return Clamp(a.starts, graph.ScalarLike(a.starts, 0), graph.ScalarLike(a.starts, float64(a.room)))
}

// signedIndex returns integers as Int32 or Int64. One too large for those stays out of any range.
func signedIndex(x *graph.Node) *graph.Node {
	switch x.Shape.DType {
	case layouts.Uint64:
		return graph.Convert(graph.Apply(graph.OpMin, x, graph.ScalarLike(x, layouts.MaxElements)), layouts.Int64)
	case layouts.Int64, layouts.Uint32:
		return graph.Convert(x, layouts.Int64)
	}
	return graph.Convert(x, layouts.Int32)
}
