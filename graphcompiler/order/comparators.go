package order

import (
	"bytes"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/idioms"
)

// keyOf returns the expression that a comparator of so many operands works out for
// both sides and then compares, or nil if it does something else.
func keyOf(comparator graph.Function, operands int) (*graph.Node, Direction) {
	test := comparator.Outputs[0]
	if test.Kind == graph.KindElementwise && (test.Op == graph.OpLess || test.Op == graph.OpLessEqual) {
		for side, d := range []Direction{Ascending, Descending} {
			m := mirror{comparator.Graph.Parameters()[:2*operands], map[[2]*graph.Node]bool{}}
			if m.matches(test.Args[side], test.Args[1-side]) {
				return test.Args[side], d
			}
		}
	}
	return nil, Ascending
}

type mirror struct {
	elements []*graph.Node // the comparator's parameters, left and right by turns
	matched  map[[2]*graph.Node]bool
}

// matches reports whether a reads no right element, and b is the same expression of the right ones.
func (m mirror) matches(a, b *graph.Node) bool {
	if a.Kind == graph.KindParameter {
		if i := slices.Index(m.elements, a); i >= 0 {
			return i%2 == 0 && b == m.elements[i+1]
		}
		return a == b
	}
	pair := [2]*graph.Node{a, b}
	if !m.matched[pair] {
		m.matched[pair] = sameWork(a, b) && slices.EqualFunc(a.Args, b.Args, m.matches)
	}
	return m.matched[pair]
}

func sameWork(a, b *graph.Node) bool {
	return bytes.Equal(a.AppendSignature(nil), b.AppendSignature(nil)) && a.Callee == b.Callee &&
		(a.Literal == b.Literal || bytes.Equal(a.Literal.Bytes(), b.Literal.Bytes()))
}

// vectorised applies a function of scalars, and then of captured nodes, to each element
// of some vectors. It returns the vector of the function's one scalar result.
func vectorised(f graph.Function, vectors, captured []*graph.Node) *graph.Node {
	g, size := vectors[0].Graph(), vectors[0].Shape.Size()
	copies, varies := map[*graph.Node]*graph.Node{}, map[*graph.Node]bool{}
	for i, arg := range slices.Concat(vectors, captured) {
		parameter := f.Graph.Parameters()[i]
		copies[parameter], varies[parameter] = arg, i < len(vectors)
	}
	spread := func(n *graph.Node) *graph.Node {
		if varies[n] {
			return copies[n]
		}
		return graph.Broadcast(graph.Reshape(copies[n]), size)
	}

	for _, n := range f.Live() {
		varying := slices.ContainsFunc(n.Args, func(arg *graph.Node) bool { return varies[arg] })
		switch single := n.Shape.Size() == 1; {
		case n.Kind == graph.KindParameter:
			continue
		case !varying:
			copies[n] = g.Clone(n, idioms.Map(n.Args, func(arg *graph.Node) *graph.Node { return copies[arg] })...)
		case single && n.Kind == graph.KindView:
			copies[n] = copies[n.Args[0]]
		case single && n.Kind == graph.KindElementwise:
			copies[n] = idioms.Resized(n, []int{size}, idioms.Map(n.Args, spread)...)
		default:
			return oneByOne(f, vectors, captured)
		}
		varies[n] = varying
	}
	return spread(f.Outputs[0])
}

// oneByOne is vectorised for any function, such as one with branches or with tensors of its own.
func oneByOne(f graph.Function, vectors, captured []*graph.Node) *graph.Node {
	size := vectors[0].Shape.Size()
	start := graph.Broadcast(vectors[0].Graph().Scalar(f.Outputs[0].Shape.DType, 0), size)
	return idioms.Repeat(size, slices.Concat([]*graph.Node{start}, vectors, captured), func(at *graph.Node, p []*graph.Node) []*graph.Node {
		results, args := p[0], p[1:]
		for i := range vectors {
			args[i] = graph.Reshape(graph.TakeRows(args[i], at))
		}
		return []*graph.Node{graph.Scatter(graph.OpCopy, results, at, graph.Reshape(at.Graph().Call(f, args...)[0], 1), graph.Rows(size))}
	})[0]
}
