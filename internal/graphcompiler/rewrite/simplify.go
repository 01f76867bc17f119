package rewrite

import (
	"encoding/binary"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/idioms"
	"github.com/kiln/kiln/layouts"
)

// simplify merges common subexpressions and chains of views, removes empty
// work, and computes on operands before they are broadcast.
func simplify(p graph.Function) (graph.Function, error) {
	s := make(simplifier, len(p.Graph.Nodes())/2)
	return rebuild(p, func(g *graph.Graph, n *graph.Node, args []*graph.Node) *graph.Node {
		return s.share(s.node(g, n, args))
	})
}

// simplifier holds the first node with each identity.
type simplifier map[identity]*graph.Node

type identity struct {
	literal *graph.Literal
	callee  *graph.Callee
	fields  string
}

func (s simplifier) share(n *graph.Node) *graph.Node {
	if n.Err() != nil || n.Kind == graph.KindParameter {
		return n
	}
	id := identity{literal: n.Literal, callee: n.Callee}
	fields := n.AppendSignature(make([]byte, 0, 64))
	for _, arg := range n.Args {
		fields = binary.AppendVarint(fields, int64(arg.ID()))
	}
	if n.Kind == graph.KindConstant && n.Shape.Size() == 1 {
		id.literal, fields = nil, append(fields, n.Literal.Bytes()...)
	}
	id.fields = string(fields)
	if first := s[id]; first != nil {
		return first
	}
	s[id] = n
	return n
}

func (s simplifier) node(g *graph.Graph, n *graph.Node, args []*graph.Node) *graph.Node {
	filled := func(x float64) *graph.Node {
		return graph.Broadcast(s.share(g.Scalar(n.Shape.DType, x)), n.Shape.Dims...)
	}
	switch {
	case n.Shape.Size() == 0, n.Kind == graph.KindDot && args[0].Shape.Size() == 0:
		return filled(0)
	case (n.Kind == graph.KindReduce || n.Kind == graph.KindSegments) && args[len(args)-1].Shape.Size() == 0:
		return graph.Broadcast(s.share(graph.Neutral(n.Op, args[len(args)-1])), n.Shape.Dims...)
	case n.Kind == graph.KindReduce && args[0].Shape.Size() == n.Shape.Size():
		return reshape(args[0], n.Shape.Dims...)
	case n.Kind == graph.KindReduce && args[0].Kind == graph.KindView:
		return s.reduceOnce(n, args[0])
	case n.Kind == graph.KindScan && n.Shape.Dims[n.Axes[0]] == 1,
		n.Kind == graph.KindScatter && (n.Windows == 0 || args[2].Shape.Size() == 0):
		return args[0]
	case n.Kind == graph.KindView:
		return view(args[0], n.Shape.Dims, n.View)
	case n.Kind == graph.KindGather && n.Shape.Size()*sliver <= args[0].Shape.Size():
		return s.gatherFirst(args[0], args[1], graph.Windows{Dims: append([]int{n.Windows}, n.Shape.Dims[1:]...), Map: n.View})
	case n.Kind == graph.KindConcat:
		return graph.Concat(n.Axes[0], slices.DeleteFunc(args, func(x *graph.Node) bool { return x.Shape.Size() == 0 })...)
	case n.Kind == graph.KindElementwise && n.Op == graph.OpPow && isSplat(args[1], 2):
		return graph.Mul(args[0], args[0])
	case n.Op == graph.OpConvert:
		if moved := s.beforeWindows(n, args[0]); moved != nil {
			return moved
		}
		if x := Unshaped(args[0]); x.Kind == graph.KindConcat && x.Shape.DType.Is(layouts.Integer) && n.Shape.DType.Size() < x.Shape.DType.Size() {
			return reshape(s.inParts(x, n.Shape.DType), n.Shape.Dims...)
		}
		fallthrough
	case n.Kind == graph.KindElementwise:
		return s.beforeBroadcast(n, args)
	}
	return g.Clone(n, args...)
}

// inParts narrows a concatenation before it is stored, as one of unpacked codes is best.
func (s simplifier) inParts(x *graph.Node, t layouts.DType) *graph.Node {
	parts := idioms.Map(x.Args, func(part *graph.Node) *graph.Node { return s.share(graph.Convert(part, t)) })
	return s.share(graph.Concat(x.Axes[0], parts...))
}

// beforeBroadcast applies an elementwise node once along the axes on which all its operands repeat.
func (s simplifier) beforeBroadcast(n *graph.Node, args []*graph.Node) *graph.Node {
	dims := slices.Clone(n.Shape.Dims)
	for a := range dims {
		if !slices.ContainsFunc(args, func(x *graph.Node) bool { return x.Kind != graph.KindView || x.View.Strides[a] != 0 }) {
			dims[a] = 1
		}
	}
	if slices.Equal(dims, n.Shape.Dims) {
		return args[0].Graph().Clone(n, args...)
	}
	for i, x := range args {
		args[i] = s.share(view(x.Args[0], dims, x.View))
	}
	return graph.Broadcast(s.share(idioms.Resized(n, dims, args...)), n.Shape.Dims...)
}

// reduceOnce is beforeBroadcast for a reduction of a view.
func (s simplifier) reduceOnce(n, x *graph.Node) *graph.Node {
	dims := slices.Clone(x.Shape.Dims)
	for a := range dims {
		if x.View.Strides[a] == 0 && !slices.Contains(n.Axes, a) {
			dims[a] = 1
		}
	}
	if slices.Equal(dims, x.Shape.Dims) {
		return x.Graph().Clone(n, x)
	}
	return graph.Broadcast(s.share(graph.Reduce(n.Op, s.share(view(x.Args[0], dims, x.View)), n.Axes...)), n.Shape.Dims...)
}

func isSplat(n *graph.Node, x float64) bool {
	n = Source(n)
	return n.Kind == graph.KindConstant && n.Shape.Size() == 1 && n.Shape.DType.Is(layouts.Number) && n.Literal.Bits() == n.Shape.DType.Bits(x)
}
