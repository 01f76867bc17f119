package order

import (
	"bytes"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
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

// mapped applies a function of scalars, and then of captured nodes, to each element
// of some vectors. It returns the vector of the function's one scalar result.
func mapped(f graph.Function, vectors, captured []*graph.Node) *graph.Node {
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
	all := func(nodes []*graph.Node, each func(*graph.Node) *graph.Node) (results []*graph.Node) {
		for _, n := range nodes {
			results = append(results, each(n))
		}
		return results
	}
	for _, n := range f.Live() {
		varying := slices.ContainsFunc(n.Args, func(arg *graph.Node) bool { return varies[arg] })
		switch single := n.Shape.Size() == 1; {
		case n.Kind == graph.KindParameter:
			continue
		case !varying:
			copies[n] = g.Clone(n, all(n.Args, func(arg *graph.Node) *graph.Node { return copies[arg] })...)
		case single && n.Kind == graph.KindView:
			copies[n] = copies[n.Args[0]]
		case single && n.Kind == graph.KindElementwise:
			vector := *n
			vector.Shape.Dims = []int{size}
			copies[n] = g.Clone(&vector, all(n.Args, spread)...)
		default:
			return oneByOne(f, vectors, captured)
		}
		varies[n] = varying
	}
	return spread(f.Outputs[0])
}

// oneByOne is mapped for any function, such as one with branches or with tensors of its own.
func oneByOne(f graph.Function, vectors, captured []*graph.Node) *graph.Node {
	size := vectors[0].Shape.Size()
	start := graph.Broadcast(vectors[0].Graph().Scalar(f.Outputs[0].Shape.DType, 0), size)
	return repeat(size, start, slices.Concat(vectors, captured), func(at, results *graph.Node, args []*graph.Node) *graph.Node {
		for i := range vectors {
			args[i] = graph.Reshape(graph.TakeRows(args[i], at))
		}
		return graph.Scatter(graph.OpCopy, results, at, graph.Reshape(at.Graph().Call(f, args...)[0], 1), graph.Rows(size))
	})
}

// repeat applies a step to a state so many times. The step is told its number, as a vector of one.
func repeat(times int, state *graph.Node, fixed []*graph.Node, step func(at, state *graph.Node, fixed []*graph.Node) *graph.Node) *graph.Node {
	args := slices.Concat([]*graph.Node{state.Graph().Scalar(indexType(times), 0), state}, fixed)
	more := graph.NewFunction(args, func(p []*graph.Node) []*graph.Node {
		return []*graph.Node{graph.Apply(graph.OpLess, p[0], graph.ScalarLike(p[0], float64(times)))}
	})
	body := graph.NewFunction(args, func(p []*graph.Node) []*graph.Node {
		return []*graph.Node{graph.Add(p[0], graph.ScalarLike(p[0], 1)), step(graph.Reshape(p[0], 1), p[1], p[2:])}
	})
	results := graph.While(more, body, args...)
	return results[len(results)-1]
}

// indexType returns a type that holds the numbers up to a size.
func indexType(size int) layouts.DType {
	if size>>31 > 0 {
		return layouts.Int64
	}
	return layouts.Int32
}
