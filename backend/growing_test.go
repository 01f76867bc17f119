package backend_test

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/layouts"
)

// family is graphs of any size, in which each step adds some nodes to a matrix of 8×8.
type family struct {
	name  string
	nodes int // in a step, roughly
	step  func(s *growth, x *graph.Node) *graph.Node
}

type growth struct {
	graph.Function
	first *graph.Node
	steps int
}

func (s *growth) input(dims ...int) *graph.Node {
	return s.Graph.Parameter("x", layouts.NewShape(layouts.Float32, dims...))
}

func (s *growth) index() *graph.Node { return graph.Convert(s.input(1), layouts.Int32) }

// grow returns a graph of about so many nodes.
func (f family) grow(nodes int) graph.Function {
	s := &growth{Function: graph.Function{Graph: graph.New()}}
	s.first = s.input(8, 8)
	x := s.first
	for ; s.steps < nodes/f.nodes; s.steps++ {
		x = f.step(s, x)
	}
	s.Outputs = append(s.Outputs, x)
	return s.Function
}

func negation(args []*graph.Node) []*graph.Node {
	return []*graph.Node{graph.Apply(graph.OpNeg, args[0])}
}

func nextProduct(s *growth, x *graph.Node) *graph.Node { return graph.MatMul(x, s.input(8, 8)) }

var growing = []family{
	{"sums", 1, func(s *growth, x *graph.Node) *graph.Node { return graph.Add(x, s.first) }},
	{"squares", 1, func(_ *growth, x *graph.Node) *graph.Node { return graph.Mul(x, x) }},
	{"views", 2, func(_ *growth, x *graph.Node) *graph.Node { return graph.Transpose(graph.Reverse(x, 0), 1, 0) }},
	{"shuffles", 3, func(_ *growth, x *graph.Node) *graph.Node {
		odd := graph.Reshape(graph.Transpose(graph.Reshape(graph.SliceAxis(graph.Reshape(x, 64), 0, 0, 60), 6, 10), 1, 0), 60)
		return graph.Reshape(graph.Pad(odd, graph.ScalarLike(x, 0), 0, 1, 3), 8, 8)
	}},
	{"conversions", 2, func(_ *growth, x *graph.Node) *graph.Node {
		return graph.Convert(graph.Convert(x, layouts.Int8), layouts.Float32)
	}},
	{"inputs", 2, func(s *growth, x *graph.Node) *graph.Node { return graph.Add(x, s.input(8, 8)) }},
	{"outputs", 2, func(s *growth, x *graph.Node) *graph.Node {
		s.Outputs = append(s.Outputs, graph.Add(x, s.input(8, 8)))
		return x
	}},
	{"constants", 3, func(s *growth, x *graph.Node) *graph.Node {
		return graph.Add(x, graph.Apply(graph.OpExp, graph.Const(s.Graph, []float32{float32(s.steps), 1, 2, 3, 4, 5, 6, 7}, 8)))
	}},
	{"norms", 16, func(_ *growth, x *graph.Node) *graph.Node { return nn.LayerNorm(x, 1e-5, 1) }},
	{"products", 5, nextProduct},
	{"siblings", 6, func(s *growth, x *graph.Node) *graph.Node { return graph.Add(x, graph.MatMul(s.first, s.input(8, 8))) }},
	{"weights", 2, func(s *growth, x *graph.Node) *graph.Node {
		s.Outputs = []*graph.Node{graph.MatMul(s.first, x)}
		return graph.Add(x, s.first)
	}},
	{"attention", 20, func(s *growth, x *graph.Node) *graph.Node {
		return graph.MatMul(nn.Softmax(graph.MatMul(x, s.first), 1), x)
	}},
	{"updates", 4, func(s *growth, x *graph.Node) *graph.Node {
		return graph.Scatter(graph.OpAdd, x, s.index(), s.input(1, 8), graph.Rows(8, 8))
	}},
	{"gathers", 3, func(s *growth, x *graph.Node) *graph.Node {
		return graph.TakeRows(x, graph.Convert(s.input(8), layouts.Int32))
	}},
	{"appends", 2, func(s *growth, x *graph.Node) *graph.Node { return graph.Concat(0, x, s.input(1, 8)) }},
	{"slivers", 6, func(s *growth, x *graph.Node) *graph.Node {
		return graph.Add(x, graph.Pad(s.input(1, 8), graph.ScalarLike(x, 0), 0, s.steps%8, 7-s.steps%8))
	}},
	{"branches", 10, func(s *growth, x *graph.Node) *graph.Node {
		body := graph.NewFunction([]*graph.Node{x}, negation)
		return graph.If(graph.Convert(s.input(), layouts.Bool), body, body, x)[0]
	}},
}
