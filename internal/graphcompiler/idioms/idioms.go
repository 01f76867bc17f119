// Package idioms has the small pieces of graph building that composites, passes and adapters share.
package idioms

import (
	"math"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// Map returns f of each node.
func Map(nodes []*graph.Node, f func(*graph.Node) *graph.Node) []*graph.Node {
	results := make([]*graph.Node, len(nodes))
	for i, n := range nodes {
		results[i] = f(n)
	}
	return results
}

// Resized does what n does to other operands, with a result of other dimensions.
func Resized(n *graph.Node, dims []int, args ...*graph.Node) *graph.Node {
	resized := *n
	resized.Shape.Dims = dims
	return args[0].Graph().Clone(&resized, args...)
}

// Transplant copies some nodes into g, with all that they depend on. It goes no further back than a node
// for which leaf returns a stand-in.
func Transplant(g *graph.Graph, nodes []*graph.Node, leaf func(*graph.Node) *graph.Node) []*graph.Node {
	copies := map[*graph.Node]*graph.Node{}
	var copyOf func(*graph.Node) *graph.Node
	copyOf = func(n *graph.Node) *graph.Node {
		if copies[n] == nil {
			copies[n] = leaf(n)
		}
		if copies[n] == nil {
			copies[n] = g.Clone(n, Map(n.Args, copyOf)...)
		}
		return copies[n]
	}
	return Map(nodes, copyOf)
}

// UnderViews follows a map into x, over some dimensions, through as many of x's views as keep it affine.
func UnderViews(x *graph.Node, dims []int, m layouts.Strided) (*graph.Node, layouts.Strided) {
	for x.Kind == graph.KindView {
		composed, _, ok := m.Through(dims, x.Shape.Dims, x.View)
		if !ok {
			break
		}
		x, m = x.Args[0], composed
	}
	return x, m
}

// Around returns x with three axes: those before one, that one, and those after it.
func Around(x *graph.Node, axis int) *graph.Node {
	if x.Err() != nil {
		return x
	}
	dims := x.Shape.Dims
	return graph.Reshape(x, layouts.Product(dims[:axis]), dims[axis], layouts.Product(dims[axis+1:]))
}

// IndexType returns the smaller of Int32 and Int64 that holds a number.
func IndexType(most int) layouts.DType {
	if most > math.MaxInt32 {
		return layouts.Int64
	}
	return layouts.Int32
}

// Repeat is a While that takes so many steps. A step gets its number, as a vector of one, and then all of args. It
// returns the next values of the first few, and Repeat returns their last.
func Repeat(times int, args []*graph.Node, step func(number *graph.Node, args []*graph.Node) []*graph.Node) []*graph.Node {
	if bad := graph.Failed(args...); bad != nil {
		return slices.Repeat([]*graph.Node{bad}, len(args))
	}
	counted := slices.Concat([]*graph.Node{args[0].Graph().Scalar(IndexType(times), 0)}, args)
	more := graph.NewFunction(counted, func(p []*graph.Node) []*graph.Node {
		return []*graph.Node{graph.Apply(graph.OpLess, p[0], graph.ScalarLike(p[0], float64(times)))}
	})
	body := graph.NewFunction(counted, func(p []*graph.Node) []*graph.Node {
		return slices.Concat([]*graph.Node{graph.Add(p[0], graph.ScalarLike(p[0], 1))}, step(graph.Reshape(p[0], 1), p[1:]))
	})
	return graph.While(more, body, counted...)[1:]
}
