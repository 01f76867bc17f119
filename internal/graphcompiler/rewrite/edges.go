package rewrite

import (
	"math"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/idioms"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// This file picks some of the edges of a value that has a slice for each, without
// storing that value: the choice goes down to the arrays that it is computed from.

// edgePicker picks the same edges of any number of values.
type edgePicker struct {
	folder     Folder      // nil if the picker only finds out whether it would fail
	order      *graph.Node // the edges' numbers, or nil for those from first to end
	first, end int
	picked     map[*graph.Node]*graph.Node
}

func edgesInOrder(order *graph.Node, folder Folder) edgePicker {
	return edgePicker{folder, order, 0, order.Shape.Size(), map[*graph.Node]*graph.Node{}}
}

func edgesBetween(first, end int) edgePicker {
	return edgePicker{nil, nil, first, end, map[*graph.Node]*graph.Node{}}
}

// pick takes a node whose first axis counts edges. It returns a failed one if
// that would store a broadcast.
func (e edgePicker) pick(n *graph.Node) *graph.Node {
	if e.picked[n] == nil {
		e.picked[n] = e.compute(n)
	}
	return e.picked[n]
}

func (e edgePicker) compute(n *graph.Node) *graph.Node {
	edges, dims := n.Shape.Dims[0], ints.With(n.Shape.Dims, 0, e.end-e.first)
	x, m := n, layouts.RowMajor(n.Shape.Dims)
	if n.Kind == graph.KindView {
		x, m = n.Args[0], n.View
	}
	_, reach := layouts.Strided{Offset: m.Offset, Strides: m.Strides[1:]}.Span(n.Shape.Dims[1:])
	computed := x.Kind == graph.KindElementwise || x.Kind == graph.KindGather
	switch {
	case m.Strides[0] == 0:
		return graph.View(x, dims, m)
	case e.order == nil && x.Shape.Size() == edges && n.Shape.Size() > edges: // it is stored to be broadcast, and only once
	case x != n && x.Shape.Rank() > 0 && x.Shape.Dims[0] == edges && m.Strides[0]*edges == x.Shape.Size() && reach < m.Strides[0] &&
		(computed || x.Shape.Size() == edges):
		return graph.View(e.pick(x), dims, m)
	case e.order != nil && n.Shape.Size() == edges && settled(e.order, n):
		if e.folder == nil {
			return n
		}
		return e.folder.Derive(n.Graph(), graph.TakeRows(n, e.order))[0]
	case n.Kind == graph.KindElementwise:
		return idioms.Resized(n, dims, idioms.Map(n.Args, e.pick)...)
	case n.Kind == graph.KindGather && e.order == nil && n.Args[1].Kind == graph.KindGather: // the numbers are stored once
		return idioms.Resized(n, dims, n.Args[0], graph.SliceAxis(n.Args[1], 0, e.first, e.end))
	case n.Kind == graph.KindGather:
		return idioms.Resized(n, dims, n.Args[0], e.pick(n.Args[1]))
	case x != n && x.Shape.Size() > edges && (computed || Source(x).Shape.Size() < x.Shape.Size()):
		return graph.Errorf("pick", []*graph.Node{n}, "the edges lie along several axes")
	case e.order != nil:
		return graph.Gather(x, e.order, graph.Windows{Dims: n.Shape.Dims, Map: m})
	}
	return graph.View(x, dims, layouts.Strided{Offset: m.Offset + e.first*m.Strides[0], Strides: m.Strides})
}

// inLine returns n with its first axes, which count so many edges together, made one. What is broadcast
// along only some of them, as a bag's gradient is to its words, becomes a gather.
func inLine(n *graph.Node, edges int, done map[*graph.Node]*graph.Node) (result *graph.Node) {
	if done[n] != nil {
		return done[n]
	}
	defer func() { done[n] = result }()
	axes := leadingAxes(n, edges)
	dims := slices.Concat([]int{edges}, n.Shape.Dims[axes:])
	switch {
	case n.Kind == graph.KindElementwise:
		return idioms.Resized(n, dims, idioms.Map(n.Args, func(x *graph.Node) *graph.Node { return inLine(x, edges, done) })...)
	case n.Kind != graph.KindView:
	case n.IsReshape() && leadingAxes(n.Args[0], edges) > 0:
		return reshape(inLine(n.Args[0], edges, done), dims...)
	case slices.Min(n.View.Strides[:axes]) == 0 && !isAffine(n, dims):
		step, last := 0, 0
		for _, stride := range n.View.Strides[:axes] {
			step = ints.GCD(step, stride)
		}
		numbers := graph.Broadcast(n.Graph().Scalar(layouts.Int32, 0), n.Shape.Dims[:axes]...)
		for a, stride := range n.View.Strides[:axes] {
			numbers = graph.Add(numbers, graph.Mul(n.Graph().Iota(numbers.Shape, a), graph.ScalarLike(numbers, float64(stride/step))))
			last += (n.Shape.Dims[a] - 1) * stride / step
		}
		if last < math.MaxInt32 {
			return graph.Gather(n.Args[0], graph.Reshape(numbers, edges), graph.Windows{Dims: slices.Concat([]int{last + 1}, dims[1:]),
				Map: layouts.Strided{Offset: n.View.Offset, Strides: slices.Concat([]int{step}, n.View.Strides[axes:])}})
		}
	}
	return reshape(n, dims...)
}

// isAffine reports whether a view is still one view if it is given other dimensions.
func isAffine(n *graph.Node, dims []int) bool {
	_, _, ok := layouts.RowMajor(dims).Through(dims, n.Shape.Dims, n.View)
	return ok
}

// leadingAxes returns how many of n's first axes count so many edges, or 0.
func leadingAxes(n *graph.Node, edges int) int {
	for a := range n.Shape.Dims {
		if layouts.Product(n.Shape.Dims[:a+1]) == edges {
			return a + 1
		}
	}
	return 0
}

// settled reports whether nodes are only other forms of constants and frozen parameters, and so may be derived.
func settled(nodes ...*graph.Node) bool {
	return allUnder(nodes, func(n *graph.Node) bool {
		switch n.Kind {
		case graph.KindParameter:
			return n.Frozen
		case graph.KindElementwise:
			return !n.Shape.DType.Is(layouts.Float) || n.Op == graph.OpConvert || willFold(n)
		case graph.KindRoutine:
			return n.Callee.Routine.Name == indexName
		}
		return n.Callee == nil && n.Kind != graph.KindBarrier && (!n.Shape.DType.Is(layouts.Float) || len(n.Args) == 0 || n.Kind == graph.KindView || n.Kind == graph.KindConcat || willFold(n))
	})
}

// Numbers returns the node whose memory holds a vector of windows' numbers, and where. A
// long slice, such as a column of an edge list, is read where it lies.
func Numbers(n *graph.Node) (source *graph.Node, first, step int) {
	const long = 256
	if n = Unshaped(n); n.Kind == graph.KindView && n.Shape.Size() >= long {
		flat, _, ok := layouts.RowMajor([]int{n.Shape.Size()}).Through([]int{n.Shape.Size()}, n.Shape.Dims, n.View)
		if x := Unshaped(n.Args[0]); ok && flat.Strides[0] > 0 && x.Kind != graph.KindElementwise && x.Kind != graph.KindView {
			return x, flat.Offset, flat.Strides[0]
		}
	}
	return n, 0, 1
}
