package rewrite

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/layouts"
)

// This file finds the loops in which only active vertices send messages, and only
// those and their neighbours change. While few are active, such a loop keeps them
// in a list and pushes. Otherwise it runs as it was written, over all edges.

// followFrontier returns a While that does what n does, or nil.
func (t traverser) followFrontier(n *graph.Node, args []*graph.Node) *graph.Node {
	step, state := n.Callee.Bodies[0], len(n.Callee.Results)
	if !slices.Equal(mapDTypes(args), mapDTypes(step.Graph.Parameters())) {
		return nil
	}
	simple, err := simplify(step)
	if err != nil {
		return nil
	}
	m := matchFrontier(simple)
	if m == nil || t.Frontier != "list" && m.edges < manyEdges {
		return nil
	}
	outside := args[0].Graph().Call(graph.Function{Graph: m.step.Graph, Outputs: append([]*graph.Node{m.sources, m.ends}, m.operands...)}, args...)
	way, err := t.choose(t.proposeList(m, describeEdges(m.edges, outside[:2]...)))
	if err != nil {
		return graph.Errorf("while", nil, "%w", err)
	}
	if m.Limit = way.List; m.Limit == 0 {
		return nil
	}
	const mostOwners = 4 // as each looks at every edge
	m.Owners = 1 << (bits.Len(uint(min(t.Threads, mostOwners))) - 1)
	operands := t.frontierOperands(m, outside)
	routine, err := t.folder.Follow(&m.Frontier)
	if err != nil {
		return graph.Errorf("while", nil, "%w", err)
	}
	both := graph.NewFunction(slices.Concat(args, operands), func(p []*graph.Node) []*graph.Node {
		next := p[0].Graph().Invoke(routine, slices.Concat(p[:state], p[len(args):])...)[:state]
		for i := range next {
			next[i] = graph.Reshape(next[i], p[i].Shape.Dims...)
		}
		return m.whileLarge(step, slices.Concat(next, p[state:len(args)]), p[len(args)])
	})
	loop := *n
	loop.Callee = &graph.Callee{Results: n.Callee.Results, Bodies: []graph.Function{both}}
	return args[0].Graph().Clone(&loop, slices.Concat(args, operands)...)
}

// proposeList returns the work up to which the options ask for a list, or else the cost model does.
func (t traverser) proposeList(m *frontierMatch, edges string) plan.Traversal {
	way := plan.Traversal{Loop: true, Vertices: m.vertices, Edges: m.edges, Work: fmt.Sprint("frontier of ", m.vertices, " with ", edges)}
	for _, s := range m.Messages {
		way.Work += fmt.Sprint(" ", s.To.Value.DType, " ", s.Combiner)
	}
	switch t.Frontier {
	case "auto":
		way.List = (m.edges + m.vertices) / (4 * t.Threads)
	case "list":
		way.List = m.edges + m.vertices
	}
	return way
}

func mapDTypes(nodes []*graph.Node) (types []layouts.DType) {
	for _, n := range nodes {
		types = append(types, n.Shape.DType)
	}
	return types
}

// frontierOperands returns the values that a Frontier only reads, with its edges sorted by source.
// outside has the sources, the ends and the other operands.
func (t traverser) frontierOperands(m *frontierMatch, outside []*graph.Node) []*graph.Node {
	sources, ends := graph.Reshape(outside[0], m.edges), graph.Reshape(outside[1], m.edges)
	inside := clamped(ends, 0, m.vertices-1)
	kept := graph.Apply(graph.OpEqual, ends, graph.Convert(inside, ends.Shape.DType))
	index := t.indexEdges(graph.Select(kept, clamped(sources, 0, m.vertices-1), graph.ScalarLike(inside, -1)), m.vertices)
	picker := edgesInOrder(index.order, t.folder)
	operands := []*graph.Node{t.once(index.offsets), picker.pick(inside)}
	for i, n := range outside[2:] {
		if slices.Contains(m.OnEdges, m.readOnly[2+i]) {
			n = picker.pick(graph.Reshape(n, m.edges))
		}
		operands = append(operands, n)
	}
	return operands
}

// whileLarge applies step, if the loop goes on at all, and again for as long as many vertices are active.
func (m *frontierMatch) whileLarge(step graph.Function, args []*graph.Node, offsets *graph.Node) []*graph.Node {
	operands := slices.Concat(args[:1], args, []*graph.Node{offsets})
	condition := graph.NewFunction(operands, func(p []*graph.Node) []*graph.Node { return p[:1] })
	body := graph.NewFunction(operands, func(p []*graph.Node) []*graph.Node {
		next, offsets := p[0].Graph().Call(step, p[1:len(p)-1]...), p[len(p)-1]
		work := graph.Sub(graph.SliceAxis(offsets, 0, 1, m.vertices+1), graph.SliceAxis(offsets, 0, 0, m.vertices))
		work = graph.Select(graph.Reshape(next[m.Mask.At], m.vertices), graph.Add(work, graph.ScalarLike(work, 1)), graph.ScalarLike(work, 0))
		large := graph.Apply(graph.OpLess, graph.ScalarLike(work, float64(m.Limit)), graph.Reduce(graph.OpAdd, work, 0))
		return append([]*graph.Node{graph.Apply(graph.OpAnd, next[0], large)}, next...)
	})
	return graph.While(condition, body, operands...)[1:]
}
