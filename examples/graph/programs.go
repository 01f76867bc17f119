package main

import (
	"math"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/layouts"
)

// Each algorithm is written once, over all edges. The compiler decides whether to push
// or to pull, and which vertices an iteration can leave out.

// pageRank returns the ranks after so many steps. A vertex with no edges out passes its rank to all.
func pageRank(e edges, steps int) node {
	const damping = 0.85
	each := 1 / float64(e.vertices)
	degree := e.reversed().send(graph.OpAdd, graph.Broadcast(e.from.Graph().Scalar(layouts.Float32, 1), e.from.Shape.Dims...))
	start := []node{e.from.Graph().Scalar(layouts.Int32, float64(steps)), e.filled(layouts.Float32, each), degree}
	return e.while(start, func(s []node) node { return less(number(s[0], 0), s[0]) }, func(e edges, s []node) []node {
		left, rank, degree := s[0], s[1], s[2]
		stuck := graph.Reduce(graph.OpAdd, graph.Select(less(number(degree, 0), degree), number(rank, 0), rank), 0)
		received := graph.Add(e.send(graph.OpAdd, e.atStart(graph.Div(rank, degree))), graph.Mul(stuck, number(stuck, each)))
		return []node{graph.Sub(left, number(left, 1)), graph.Add(graph.Mul(received, number(rank, damping)), number(rank, (1-damping)*each)), degree}
	})[1]
}

// breadthFirst returns the fewest edges from a source to each vertex, or -1.
func breadthFirst(e edges, source node) node {
	active := e.only(source)
	level := graph.Select(active, number(source, 0), number(source, -1))
	return e.while([]node{active, level, number(source, 1)}, anyActive, func(e edges, s []node) []node {
		active, level, depth := s[0], s[1], s[2]
		found := and(e.send(graph.OpOr, e.atStart(active)), less(level, number(level, 0)))
		return []node{found, graph.Select(found, depth, level), graph.Add(depth, number(depth, 1))}
	})[1]
}

// shortestPaths returns the distances from a source, by delta-stepping: it settles
// the vertices within a band of distances before it goes on from further ones.
func shortestPaths(e edges, source node, band float64) node {
	waiting := e.only(source)
	far := graph.Select(waiting, number(e.length, 0), number(e.length, math.Inf(1)))
	return e.while([]node{waiting, far}, anyActive, func(e edges, s []node) []node {
		waiting, far := s[0], s[1]
		limit := graph.Add(graph.Reduce(graph.OpMin, graph.Select(waiting, far, number(far, math.Inf(1))), 0), number(far, band))
		near := and(waiting, not(less(limit, far)))
		return e.while([]node{near, and(waiting, not(near)), far, limit}, anyActive, relax)[1:3]
	})[1]
}

func relax(e edges, s []node) []node {
	active, waiting, far, limit := s[0], s[1], s[2], s[3]
	offers := graph.Select(e.atStart(active), graph.Add(e.atStart(far), e.length), number(far, math.Inf(1)))
	best := graph.Scatter(graph.OpMin, far, e.to, offers, graph.Rows(e.vertices))
	better := less(best, far)
	active = and(better, not(less(limit, best)))
	return []node{active, and(graph.Apply(graph.OpOr, waiting, better), not(active)), best, limit}
}

// components labels each vertex of an undirected graph with the least one that it is joined to.
// Labels form trees, whose roots take their members' best finds and whose paths are cut short.
func components(e edges) node {
	own := e.from.Graph().Iota(layouts.NewShape(layouts.Int32, e.vertices), 0)
	return e.while([]node{e.from.Graph().Scalar(layouts.Bool, 1), own}, func(s []node) node { return s[0] }, func(e edges, s []node) []node {
		label, rows := s[1], graph.Rows(e.vertices)
		least := graph.Scatter(graph.OpMin, label, e.to, e.atStart(label), rows)
		least = graph.Scatter(graph.OpMin, least, label, least, rows)
		for range 3 {
			least = graph.TakeRows(least, least)
		}
		return []node{graph.Reduce(graph.OpOr, less(least, label), 0), least}
	})[1]
}

// betweenness returns one source's part of each vertex's betweenness centrality, by Brandes's method.
func betweenness(e edges, source node) node {
	const unreached = -2 // so that no level is one more
	isSource := e.only(source)
	start := []node{isSource, graph.Select(isSource, number(source, 0), number(source, unreached)), graph.Convert(isSource, layouts.Float64), number(source, 1)}
	forward := e.while(start, anyActive, func(e edges, s []node) []node {
		active, level, paths, depth := s[0], s[1], s[2], s[3]
		arriving := e.send(graph.OpAdd, e.atStart(graph.Select(active, paths, number(paths, 0))))
		found := and(less(number(paths, 0), arriving), less(level, number(level, 0)))
		return []node{found, graph.Select(found, depth, level), graph.Select(found, arriving, paths), graph.Add(depth, number(depth, 1))}
	})
	level, paths := forward[1], forward[2]

	// A vertex reports back along the shortest paths once all that it leads to have.
	back := e.reversed()
	onPath := func(e edges, level node) node {
		return graph.Apply(graph.OpEqual, graph.Sub(e.atStart(level), number(level, 1)), graph.TakeRows(level, e.to))
	}
	awaited := back.send(graph.OpAdd, graph.Convert(onPath(back, level), layouts.Int32))
	start = []node{and(less(number(level, 0), level), less(awaited, number(awaited, 1))), awaited, e.filled(layouts.Float64, 0), level, graph.Div(number(paths, 1), paths)}
	shares := back.while(start, anyActive, func(e edges, s []node) []node {
		active, awaited, shares, level, own := s[0], s[1], s[2], s[3], s[4]
		reports := and(e.atStart(active), onPath(e, level))
		count := e.send(graph.OpAdd, graph.Convert(reports, layouts.Int32))
		sum := e.send(graph.OpAdd, graph.Select(reports, e.atStart(graph.Add(own, shares)), number(shares, 0)))
		heard, awaited := less(number(count, 0), count), graph.Sub(awaited, count)
		return []node{and(heard, less(awaited, number(awaited, 1))), awaited, graph.Select(heard, graph.Add(shares, sum), shares), level, own}
	})[2]
	return graph.Select(isSource, number(paths, 0), graph.Mul(paths, shares))
}

// convolve is a GCN layer: relu(D^-½ (A + I) D^-½ X W).
func convolve(e edges, features, weights node) node {
	degree := e.send(graph.OpAdd, graph.Broadcast(number(features, 1), e.from.Shape.Dims...))
	scale := graph.Div(number(degree, 1), graph.Apply(graph.OpSqrt, graph.Add(degree, number(degree, 1))))
	mixed := graph.MatMul(features, weights)
	scale = graph.BroadcastInDim(scale, mixed.Shape.Dims, 0)
	mixed = graph.Mul(mixed, scale)
	return nn.Relu(graph.Mul(graph.Add(mixed, e.send(graph.OpAdd, e.atStart(mixed))), scale))
}

type node = *graph.Node

// edges is a graph as three vectors, in any order.
type edges struct {
	vertices         int
	from, to, length node
}

func (e edges) reversed() edges { return edges{e.vertices, e.to, e.from, e.length} }

// atStart returns, for each edge, the value of the vertex that it leaves.
func (e edges) atStart(values node) node { return graph.TakeRows(values, e.from) }

// send combines a message for each edge at the vertex that it enters.
func (e edges) send(op graph.Op, messages node) node {
	dims := slices.Concat([]int{e.vertices}, messages.Shape.Dims[1:])
	return graph.Scatter(op, graph.Broadcast(graph.Neutral(op, messages), dims...), e.to, messages, graph.Rows(dims...))
}

func (e edges) filled(t layouts.DType, x float64) node {
	return graph.Broadcast(e.from.Graph().Scalar(t, x), e.vertices)
}

// only returns whether each vertex is the given one.
func (e edges) only(vertex node) node {
	return graph.Apply(graph.OpEqual, vertex.Graph().Iota(layouts.NewShape(layouts.Int32, e.vertices), 0), vertex)
}

// while is graph.While with the edges passed in.
func (e edges) while(state []node, condition func([]node) node, body func(edges, []node) []node) []node {
	args, size := append(slices.Clone(state), e.from, e.to, e.length), len(state)
	return graph.While(
		graph.NewFunction(args, func(p []node) []node { return []node{condition(p)} }),
		graph.NewFunction(args, func(p []node) []node { return body(edges{e.vertices, p[size], p[size+1], p[size+2]}, p) }),
		args...)
}

func anyActive(state []node) node { return graph.Reduce(graph.OpOr, state[0], 0) }

func number(like node, x float64) node { return graph.ScalarLike(like, x) }

func less(x, y node) node { return graph.Apply(graph.OpLess, x, y) }

func and(x, y node) node { return graph.Apply(graph.OpAnd, x, y) }

func not(x node) node { return graph.Apply(graph.OpNot, x) }
