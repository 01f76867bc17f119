package rewrite

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/idioms"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// This file is how the channels stay last through nodes that do not have them as their second axis.

// resampled returns n with its channels last, if it takes slices along a spatial axis of a turned
// node. ONNX's Resize does that by a gather between two transposes.
func (c channels) resampled(n *graph.Node, args []*graph.Node) *graph.Node {
	if n.Kind != graph.KindView || Source(n).Kind != graph.KindGather || Source(args[0]).Kind != graph.KindGather {
		return nil
	}
	gather, space, at, _, _ := follow(n, 0)
	table := gather.Args[0]
	if gather.Kind != graph.KindGather || table.Kind != graph.KindView || c.last[table.Args[0]] == nil {
		return nil
	}
	x, rows := table.Args[0], ints.With(gather.Shape.Dims, 0, gather.Windows)
	if layouts.Product(rows) != x.Shape.Size() || x.Shape.Size() == 0 || !gather.View.Same(layouts.RowMajor(rows), rows) {
		return nil
	}
	for a := 2; a < x.Shape.Rank(); a++ {
		toFront := func(list []int) []int { return slices.Concat(list[a:a+1], list[:a], list[a+1:]) }
		from, dims := x.Shape.Dims, ints.With(x.Shape.Dims, a, gather.Shape.Dims[0])
		if from[a] != gather.Windows || !slices.Equal(table.Shape.Dims, toFront(from)) || !slices.Equal(space, dims) ||
			!table.View.Same(layouts.Strided{Strides: toFront(layouts.RowMajor(from).Strides)}, toFront(from)) ||
			!layouts.RowMajor(toFront(dims)).Same(layouts.Strided{Offset: at.Offset, Strides: toFront(at.Strides)}, toFront(dims)) {
			continue
		}
		inner := from[1] * layouts.Product(from[a+1:])
		lines := graph.Windows{Dims: []int{from[a], x.Shape.Size() / from[a] / inner, inner}, Map: layouts.Strided{Strides: []int{inner, from[a] * inner, 1}}}
		return graph.Reshape(graph.Transpose(graph.Gather(c.last[x], Source(args[0]).Args[1], lines), 1, 0, 2), lastOf(dims)...)
	}
	return nil
}

// inGroups follows a turned node through a reshape that joins several channels to their places, as a group
// norm makes. It notes each such node as [batch, place, channel], and returns what replaces n, if anything.
func (c channels) inGroups(n *graph.Node, args []*graph.Node) *graph.Node {
	i := slices.IndexFunc(n.Args, func(arg *graph.Node) bool { return c.joined[arg] != nil })
	if i < 0 {
		return nil
	}
	x, dims := c.joined[n.Args[i]], n.Shape.Dims
	batch, count := x.Shape.Dims[0], x.Shape.Dims[2]
	switch {
	case n.IsReshape() && len(dims) > 2 && dims[0] == batch && dims[1] == count:
		c.last[n] = graph.Reshape(x, lastOf(dims)...)
	case n.IsReshape():
		c.joined[n] = x
	case n.Kind == graph.KindElementwise:
		for j, arg := range n.Args {
			if turned := c.joined[arg]; turned != nil && slices.Equal(turned.Shape.Dims, x.Shape.Dims) {
				args[j] = turned
			} else {
				args[j] = acrossChannels(args[j], x.Shape.Dims)
			}
		}
		c.joined[n] = idioms.Resized(n, x.Shape.Dims, args...)
		return graph.Reshape(graph.Transpose(c.joined[n], 0, 2, 1), dims...)
	case n.Kind == graph.KindReduce && n.Axes[0]+len(n.Axes) == n.Args[0].Shape.Rank() && batch*count%n.Shape.Size() == 0:
		each := graph.Reshape(graph.Reduce(n.Op, x, 1), n.Shape.Size(), batch*count/n.Shape.Size())
		return graph.Reshape(graph.Reduce(n.Op, each, 1), dims...)
	}
	return nil
}

// acrossChannels returns an operand as [batch, place, channel]. One that is the same in every place has a value stored for each channel.
func acrossChannels(x *graph.Node, dims []int) *graph.Node {
	if Source(x).Shape.Size() == 1 {
		return graph.Broadcast(reshape(Source(x)), dims...)
	}
	if x = graph.Transpose(reshape(x, dims[0], dims[2], dims[1]), 0, 2, 1); repeats(x, 1) {
		return graph.Broadcast(graph.Apply(graph.OpCopy, graph.SliceAxis(x, 1, 0, 1)), dims...)
	}
	return x
}
