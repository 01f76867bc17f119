package rewrite

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/layouts"
)

// operand is one of a dot's, taken apart as codes − zero.
type operand struct {
	codes *graph.Node // of the narrowest type that it is known to fit
	zero  *graph.Node // of i32, with a depth of 1; or nil
}

// narrowed takes an operand apart, given its depth axis.
func narrowed(n *graph.Node, depth int) operand {
	source := Source(n)
	if source.Op != graph.OpSub || source.Shape.DType != layouts.Int32 {
		return operand{codes: beforeWidening(n)}
	}
	codes, zero := beforeWidening(viewedAs(n, source.Args[0])), viewedAs(n, source.Args[1])
	switch {
	case isZero(zero):
		return operand{codes: codes}
	case !repeats(zero, depth):
		return operand{codes: n}
	}
	dims := unrepeatedDims(zero)
	return operand{codes, graph.Slice(zero, make([]int, len(dims)), dims, nil)}
}

// beforeWidening returns n without a last conversion to a wider type of its kind.
func beforeWidening(n *graph.Node) *graph.Node {
	source := Source(n)
	if !Widens(source) || source.Args[0].Shape.DType.Is(layouts.Float) != source.Shape.DType.Is(layouts.Float) {
		return n
	}
	return viewedAs(n, source.Args[0])
}

// isZero reports whether n is a constant of zeros, in any type.
func isZero(n *graph.Node) bool {
	for n.Kind == graph.KindView || n.Op == graph.OpConvert {
		n = n.Args[0]
	}
	return n.Kind == graph.KindConstant && memory.Read(n.Literal.Storage(), func(data []byte) bool {
		return !slices.ContainsFunc(data, func(b byte) bool { return b != 0 })
	})
}

// liesInWords reports whether a left operand's memory can be read as words of so many depths.
func liesInWords(x *graph.Node, depths int) bool {
	source, space, at, _, end := follow(x, leftDepth)
	_, whole := at.InUnits(space[:end-1], depths)
	return whole && source.Kind != graph.KindView && at.Strides[end-1] == 1 && space[end-1]%depths == 0
}

// mapped applies an elementwise function to x, before any windows that x is made of.
func mapped(x *graph.Node, f func(*graph.Node) *graph.Node) *graph.Node {
	if hasWindows(x) {
		return viewedAs(x, f(Source(x)))
	}
	return f(x)
}

// flippedTo returns the same numbers with bytes of type t. Flipping their top
// bits moves them by 128, and the zero point moves with them.
func (o operand) flippedTo(t layouts.DType) operand {
	if o.codes.Shape.DType == t {
		return o
	}
	g := o.codes.Graph()
	zero := g.Scalar(layouts.Int32, 128)
	flipped := mapped(o.codes, func(x *graph.Node) *graph.Node {
		return graph.Convert(graph.Apply(graph.OpXor, graph.Convert(x, layouts.Int32), zero), t)
	})
	if t == layouts.Int8 {
		zero = g.Scalar(layouts.Int32, -128)
	}
	if o.zero != nil {
		zero = graph.Add(o.zero, zero)
	}
	return operand{flipped, zero}
}

// rowSums returns the i32 sums of a left operand along its depth.
func (o operand) rowSums() *graph.Node {
	sums := graph.ReduceKeep(graph.OpAdd, graph.Convert(o.codes, layouts.Int32), leftDepth)
	if o.zero == nil {
		return sums
	}
	return graph.Sub(sums, graph.Mul(o.zero, sums.Graph().ScalarBits(layouts.Int32, uint64(uint32(o.codes.Shape.Dims[leftDepth])))))
}
