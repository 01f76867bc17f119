package rewrite

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/idioms"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// channels keeps a net in one layout. A convolution on [batch, channel, place…] computes
// with the channels last and transposes its result. This moves each such transpose
// past the nodes that read it, until the next convolution's cancels it.
type channels struct {
	last   map[*graph.Node]*graph.Node // each node that it has turned, with its channels last
	joined map[*graph.Node]*graph.Node // as inGroups notes them
}

func keepChannelsLast(p graph.Function) (graph.Function, error) {
	return rebuild(p, channels{map[*graph.Node]*graph.Node{}, map[*graph.Node]*graph.Node{}}.rule)
}

func (c channels) rule(_ *graph.Graph, n *graph.Node, args []*graph.Node) *graph.Node {
	if putsChannelsFirst(n) {
		c.last[n] = graph.Reshape(args[0], lastOf(n.Shape.Dims)...)
		return nil
	}
	if c.last[n] = c.resampled(n, args); c.last[n] != nil {
		return sorted(c.last[n], lastOf(ints.Below(n.Shape.Rank())))
	}
	if !slices.Contains([]graph.Kind{graph.KindElementwise, graph.KindConcat, graph.KindReduce, graph.KindView}, n.Kind) ||
		!slices.ContainsFunc(n.Args, func(arg *graph.Node) bool { return c.last[arg] != nil }) {
		return c.inGroups(n, args)
	}
	order := lastOf(ints.Below(n.Args[0].Shape.Rank()))
	turned := func() []*graph.Node {
		for i, arg := range n.Args {
			if c.last[arg] != nil {
				args[i] = c.last[arg]
			} else {
				args[i] = compact(graph.Transpose(args[i], order...))
			}
		}
		return args
	}
	switch n.Kind {
	case graph.KindElementwise:
		c.last[n] = idioms.Resized(n, lastOf(n.Shape.Dims), turned()...)
	case graph.KindConcat:
		c.last[n] = graph.Concat(slices.Index(order, n.Axes[0]), turned()...)
	case graph.KindReduce:
		var axes []int
		for _, a := range n.Axes {
			axes = append(axes, slices.Index(order, a))
		}
		reduced := graph.Reduce(n.Op, turned()[0], axes...)
		if order = slices.DeleteFunc(order, func(a int) bool { return slices.Contains(n.Axes, a) }); n.Axes[0] > 1 {
			c.last[n] = reduced
		}
		return sorted(reduced, order)
	case graph.KindView:
		x, dims := c.last[n.Args[0]], n.Args[0].Shape.Dims
		if c.last[n] = withinChannels(n, x); c.last[n] == nil && n.IsReshape() && n.Shape.Size() > 0 {
			c.joined[n] = graph.Reshape(x, dims[0], layouts.Product(dims[2:]), dims[1])
		}
	}
	if c.last[n] == nil {
		return nil
	}
	return sorted(c.last[n], lastOf(ints.Below(n.Shape.Rank())))
}

// putsChannelsFirst reports whether n only makes the last axis of a computed tensor its second.
func putsChannelsFirst(n *graph.Node) bool {
	if n.Kind != graph.KindView || n.Shape.Rank() < 3 || n.Shape.Size() != n.Args[0].Shape.Size() || n.IsReshape() ||
		!slices.Contains([]graph.Kind{graph.KindDot, graph.KindReduce, graph.KindConcat}, Source(n).Kind) {
		return false
	}
	dims := lastOf(n.Shape.Dims)
	return layouts.RowMajor(dims).Same(layouts.Strided{Offset: n.View.Offset, Strides: lastOf(n.View.Strides)}, dims)
}

// withinChannels returns a view with its channels last, given its operand so. It returns
// nil unless the view keeps to a range of the channels, and does the same in each.
func withinChannels(n, last *graph.Node) *graph.Node {
	from, dims, m := n.Args[0].Shape.Dims, n.Shape.Dims, n.View
	if len(dims) < 2 || n.Shape.Size() == 0 {
		return nil
	}
	count, plane := from[1], layouts.Product(from[2:])
	image, channel, place := m.Offset/plane/count, m.Offset/plane%count, m.Offset%plane
	least, greatest := layouts.Strided{Offset: place, Strides: m.Strides[2:]}.Span(dims[2:])
	if dims[0] > 1 && m.Strides[0] != count*plane || dims[1] == 1 || m.Strides[1] != plane || channel+dims[1] > count || least < 0 || greatest >= plane {
		return nil
	}
	strides := []int{count * plane, 1}
	for _, stride := range m.Strides[2:] {
		strides = append(strides, stride*count)
	}
	return graph.View(last, lastOf(dims), layouts.Strided{Offset: (image*plane+place)*count + channel, Strides: lastOf(strides)})
}

// compact copies what a view repeats, if that does not lie along the view's last axis,
// as the taps of a depthwise kernel do not.
func compact(x *graph.Node) *graph.Node {
	_, space, at, _, _ := follow(x, 0)
	if step := at.Strides[len(space)-1]; step == 0 || step == 1 || slices.Equal(unrepeated(space, at), space) {
		return x
	}
	return copyOnce(x)
}

// lastOf moves a list's second entry to its end.
func lastOf(list []int) []int { return slices.Concat(list[:1], list[2:], list[1:2]) }
