package rewrite

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/layouts"
)

// frontierMatch is an attempt to write a While's step as a plan.Frontier.
type frontierMatch struct {
	plan.Frontier
	step            graph.Function
	changes         []bool // by node: whether it depends on the state
	vertices, edges int
	sources, ends   *graph.Node

	operands []*graph.Node // what the loop does not change, and the Frontier reads
	readOnly []*plan.Value // Offsets, Ends and the operands
	terms    map[placed]*plan.Term
	failed   bool
}

// A stage is one of an iteration's three steps.
type stage uint8

const (
	sending stage = iota
	updating
	finishing
)

type placed struct {
	node *graph.Node
	stage
	axis int
}

// matchFrontier tries each vector of truth values in a step's state as the active vertices.
func matchFrontier(step graph.Function) *frontierMatch {
	const mostNodes = 256
	live := step.Live()
	first := slices.IndexFunc(live, func(n *graph.Node) bool { return n.Kind == graph.KindScatter })
	if first < 0 || len(live) > mostNodes || live[first].Windows < 2 || live[first].Args[1].Shape.Size() < 2 {
		return nil
	}
	changes := make([]bool, len(step.Graph.Nodes()))
	for _, n := range step.Graph.Parameters()[:len(step.Outputs)] {
		changes[n.ID()] = true
	}
	for _, n := range live {
		changes[n.ID()] = changes[n.ID()] || n.Callee != nil || slices.ContainsFunc(n.Args, func(arg *graph.Node) bool { return changes[arg.ID()] })
	}
	for i, n := range step.Outputs {
		m := &frontierMatch{step: step, changes: changes, vertices: live[first].Windows, edges: live[first].Args[1].Shape.Size(),
			ends: Unshaped(live[first].Args[1]), terms: map[placed]*plan.Term{}}
		if n.Shape.DType == layouts.Bool && n.Shape.Size() == m.vertices && m.match(i) {
			return m
		}
	}
	return nil
}

func (m *frontierMatch) match(mask int) bool {
	for _, n := range m.step.Outputs {
		m.written(n.Shape.DType, n.Shape.Size())
	}
	m.State, m.Mask = len(m.Values), m.Values[mask]
	m.Queue, m.Queued, m.Counts = m.written(layouts.Int32, m.vertices+1), m.written(layouts.Int32, m.vertices), m.written(layouts.Int32, plan.Counts)
	m.Offsets, m.Ends = m.read(layouts.Int32, m.vertices+1), m.read(layouts.Int32, m.edges)
	m.OnEdges = []*plan.Value{m.Ends}
	for i, n := range m.step.Outputs {
		if n.Shape.Size() == 1 {
			m.Scalars = append(m.Scalars, plan.Store{To: along(m.Values[i], plan.NoAxis), Term: m.term(n, finishing, plan.NoAxis)})
		} else {
			m.failed = m.failed || n.Shape.Size() != m.vertices
			m.Updates = append(m.Updates, plan.Store{To: along(m.Values[i], plan.VertexAxis), Term: m.term(n, updating, plan.VertexAxis)})
		}
	}
	if m.failed || m.sources == nil || m.changes[m.sources.ID()] || m.changes[m.ends.ID()] || !isQuiet(&m.Frontier) {
		return false
	}
	active := applied(graph.OpConvert, layouts.Int32, m.term(m.step.Outputs[mask], updating, plan.VertexAxis))
	m.Updates = append(m.Updates, plan.Store{To: along(m.Queued, plan.VertexAxis), Term: active})
	for _, s := range m.Messages {
		inbox := s.To.Value
		m.Updates = append(m.Updates, plan.Store{To: along(inbox, plan.VertexAxis), Term: scalarTerm(inbox.DType, s.Combiner.Neutral(inbox.DType))})
	}
	m.Written, m.Values = len(m.Values), append(m.Values, m.readOnly...)
	for i, v := range m.Values {
		v.At = i
	}
	return true
}

func (m *frontierMatch) written(t layouts.DType, size int) *plan.Value {
	m.Values = append(m.Values, &plan.Value{DType: t, Size: size, Level: plan.Output})
	return m.Values[len(m.Values)-1]
}

func (m *frontierMatch) read(t layouts.DType, size int) *plan.Value {
	m.readOnly = append(m.readOnly, &plan.Value{DType: t, Size: size, Level: plan.Input})
	return m.readOnly[len(m.readOnly)-1]
}

func along(v *plan.Value, axis int) plan.Access {
	a := plan.Access{Value: v, Strided: layouts.Strided{Strides: make([]int, plan.NoAxis+1)}}
	if axis != plan.NoAxis {
		a.Strides[axis] = 1
	}
	return a
}

func readTerm(v *plan.Value, axis int) *plan.Term {
	return &plan.Term{Kind: plan.Read, DType: v.DType, From: along(v, axis)}
}

func scalarTerm(t layouts.DType, bits uint64) *plan.Term {
	return &plan.Term{Kind: plan.Scalar, DType: t, Bits: bits}
}

func applied(op graph.Op, t layouts.DType, args ...*plan.Term) *plan.Term {
	return &plan.Term{Kind: plan.Apply, DType: t, Op: op, Args: args}
}

// term returns the element of n that the position on an axis names.
func (m *frontierMatch) term(n *graph.Node, s stage, axis int) *plan.Term {
	if n = Unshaped(n); Source(n).Shape.Size() == 1 {
		n, axis = Source(n), plan.NoAxis
	}
	key, t := placed{n, s, axis}, n.Shape.DType
	if m.terms[key] == nil && t == t.Wide() && !t.Is(layouts.Complex) && n.Shape.Size() == [...]int{m.vertices, m.vertices, m.edges, 1}[axis] {
		m.terms[key] = m.compute(n, s, axis)
	}
	m.failed = m.failed || m.terms[key] == nil
	return m.terms[key]
}

func (m *frontierMatch) compute(n *graph.Node, s stage, axis int) *plan.Term {
	t := n.Shape.DType
	switch {
	case n.Kind == graph.KindConstant && axis == plan.NoAxis:
		return scalarTerm(t, n.Literal.Bits())
	case n.Kind == graph.KindElementwise && n.Op == graph.OpCopy:
		return m.term(n.Args[0], s, axis)
	case n.Kind == graph.KindElementwise && (m.changes[n.ID()] || n.Args[0].Shape.DType == n.Args[0].Shape.DType.Wide()):
		args := make([]*plan.Term, len(n.Args))
		for i, arg := range n.Args {
			args[i] = m.term(arg, s, axis)
		}
		return applied(n.Op, t, args...)
	case n.Kind == graph.KindGather && axis == plan.EdgeAxis && m.overVertices(n, n, n.Args[0]):
		switch numbers := Unshaped(n.Args[1]); {
		case numbers == m.ends:
			return m.term(n.Args[0], s, plan.EndAxis)
		case m.sources == nil || numbers == m.sources:
			m.sources = numbers
			return m.term(n.Args[0], s, plan.VertexAxis)
		}
	case !m.changes[n.ID()]:
		v := m.read(t, n.Shape.Size())
		if m.operands = append(m.operands, n); axis == plan.EdgeAxis {
			m.OnEdges = append(m.OnEdges, v)
		}
		return readTerm(v, axis)
	case n.Kind == graph.KindParameter && axis != plan.EdgeAxis:
		return readTerm(m.Values[slices.Index(m.step.Graph.Parameters(), n)], axis)
	case n.Kind == graph.KindScatter && s == updating && axis == plan.VertexAxis && n.Op != graph.OpCopy &&
		m.overVertices(n, n.Args[2], n) && Unshaped(n.Args[1]) == m.ends:
		inbox := m.written(t, m.vertices)
		sent := applied(n.Op, t, readTerm(inbox, plan.EndAxis), m.term(n.Args[2], sending, plan.EdgeAxis))
		m.Messages = append(m.Messages, plan.Store{To: along(inbox, plan.EndAxis), Term: sent, Combiner: n.Op})
		return applied(n.Op, t, m.term(n.Args[0], s, axis), readTerm(inbox, axis))
	case n.Kind == graph.KindReduce && n.Op == graph.OpOr && s == finishing && Unshaped(n.Args[0]) == Unshaped(m.step.Outputs[slices.Index(m.Values, m.Mask)]):
		return applied(graph.OpLess, t, scalarTerm(layouts.Int32, 0), readTerm(m.Counts, plan.NoAxis))
	}
	return nil
}

// overVertices reports whether a gather or a scatter moves one element between each edge and a vertex.
func (m *frontierMatch) overVertices(n, moved, table *graph.Node) bool {
	return n.Windows == m.vertices && table.Shape.Size() == m.vertices && moved.Shape.Size() == m.edges && coversRows(n, moved, table)
}
