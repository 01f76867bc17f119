package rewrite

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// minGroup is the fewest depths that are worth factors of their own.
const minGroup = 8

// affine is a dot's operand, taken apart as codes and the sums and products that
// follow, with numbers that stay the same over runs of the depth.
type affine struct {
	codes *graph.Node
	steps []affineStep // the first applies to the codes
	depth int          // the axis
	run   int          // of the depth, which it divides
}

type affineStep struct {
	op graph.Op
	by *graph.Node
}

// affineOf takes apart an operand, given its depth axis.
func affineOf(n *graph.Node, depth int) affine {
	source, whole := Source(n), n.Shape.Dims[depth]
	switch t := source.Shape.DType; {
	case source.Kind != graph.KindElementwise, t != layouts.Float32 && t != layouts.Int32:
	case source.Op == graph.OpConvert && rangeOf(source.Args[0]).small():
		return affineOf(viewedAs(n, source.Args[0]), depth)
	case source.Op == graph.OpAdd, source.Op == graph.OpSub, source.Op == graph.OpMul && t == layouts.Float32:
		x, by := viewedAs(n, source.Args[0]), viewedAs(n, source.Args[1])
		if source.Op != graph.OpSub && runOf(x, depth) > runOf(by, depth) {
			x, by = by, x
		}
		if run := runOf(by, depth); run >= min(minGroup, whole) {
			a := affineOf(x, depth)
			a.steps, a.run = append(a.steps, affineStep{source.Op, by}), ints.GCD(a.run, run)
			return a
		}
	}
	return affine{codes: n, depth: depth, run: whole}
}

// runOf returns the length of the runs along an axis within which n's views keep it the same.
func runOf(n *graph.Node, axis int) int {
	_, space, at, first, end := follow(n, axis)
	run := 1
	for a := end - 1; a >= first && (at.Strides[a] == 0 || space[a] == 1); a-- {
		run *= space[a]
	}
	return run
}

// factors make an operand (codes − zero) × scale + offset. Any may be nil. They
// have an element for each group of depths, and no axis along which they would repeat.
type factors struct{ zero, scale, offset *graph.Node }

// factors returns those of groups of a size, which divides the run. The zero is of i32.
func (a affine) factors(group int) factors {
	var f factors
	for _, s := range a.steps {
		by := perGroup(s.by, a.depth, group)
		if s.op != graph.OpMul && f.scale == nil && f.offset == nil && rangeOf(by).small() {
			opposite := map[graph.Op]graph.Op{graph.OpAdd: graph.OpSub, graph.OpSub: graph.OpAdd}[s.op]
			f.zero = combine(opposite, f.zero, asInteger(by))
			continue
		}
		if by = graph.Convert(by, layouts.Float32); s.op == graph.OpMul {
			f.scale = combine(s.op, f.scale, by)
		}
		if s.op != graph.OpMul || f.offset != nil {
			f.offset = combine(s.op, f.offset, by)
		}
	}
	return f
}

// combine applies an op to x, for which nil stands for the op's neutral element.
func combine(op graph.Op, x, y *graph.Node) *graph.Node {
	switch {
	case x != nil:
		return graph.Apply(op, x, y)
	case op == graph.OpSub:
		return graph.Apply(graph.OpNeg, y)
	}
	return y
}

// asInteger returns whole numbers as i32, from before they became floats if they did.
func asInteger(n *graph.Node) *graph.Node {
	if source := Source(n); source.Op == graph.OpConvert && source.Shape.DType.Is(layouts.Float) && source.Args[0].Shape.DType.Is(layouts.Integer) {
		n = viewedAs(n, source.Args[0])
	}
	return graph.Convert(n, layouts.Int32)
}

// perGroup returns the first element of each group along an axis, and only one
// along any axis on which n repeats.
func perGroup(n *graph.Node, axis, group int) *graph.Node {
	dims, at := unrepeatedDims(n), layouts.RowMajor(n.Shape.Dims)
	dims[axis] = ints.CeilDiv(dims[axis], group)
	at.Strides[axis] *= group
	return view(n, dims, at)
}
