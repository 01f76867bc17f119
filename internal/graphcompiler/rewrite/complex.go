package rewrite

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// splitComplex removes the complex types. A complex node becomes the real vector
// that has the same bytes, which is what parameters, calls and outputs need. Its
// two parts are offered beside that, and whichever form nobody reads is dropped.
func splitComplex(f graph.Function) (graph.Function, error) {
	f, err := rebuild(f, expandProducts)
	if err != nil {
		return graph.Function{}, err
	}
	s := splitter{parts: map[*graph.Node]pair{}, apart: map[*graph.Node]bool{}}
	if f, err = rebuildAs(f, interleavedShape, s.rule); err != nil {
		return graph.Function{}, err
	}
	return simplify(f)
}

func hasComplex(n *graph.Node) bool {
	return isComplex(n.Shape) || n.Callee != nil && slices.ContainsFunc(n.Callee.Results, isComplex)
}

func isComplex(s layouts.Shape) bool { return s.DType.Is(layouts.Complex) }

func interleavedShape(s layouts.Shape) layouts.Shape {
	if isComplex(s) {
		return layouts.NewShape(s.DType.Real(), 2*s.Size())
	}
	return s
}

// splitter holds what is known of the complex nodes of the old graph.
type splitter struct {
	parts map[*graph.Node]pair // unless they are read from the interleaved vector
	apart map[*graph.Node]bool // the interleaved vector is only a copy of the parts
}

func (s splitter) rule(g *graph.Graph, n *graph.Node, args []*graph.Node) *graph.Node {
	switch {
	case n.Callee != nil:
		call, callee := *n, *n.Callee
		call.Callee, callee.Results = &callee, nil
		for _, shape := range n.Callee.Results {
			callee.Results = append(callee.Results, interleavedShape(shape))
		}
		return g.Clone(&call, args...)
	case n.Kind == graph.KindElementwise && !isComplex(n.Shape) && isComplex(n.Args[0].Shape):
		return realResult(n, s.operands(n, args))
	case !isComplex(n.Shape):
		return nil
	case n.Kind == graph.KindConstant:
		return s.constant(g, n)
	}
	whole := s.interleaved(g, n, args)
	// Views and arithmetic fold into their readers, so they are offered in both forms.
	if whole != nil && n.Kind != graph.KindView && n.Kind != graph.KindElementwise {
		return whole
	}
	z := splitNode(g, n, s.operands(n, args))
	if s.parts[n] = z; whole != nil {
		return whole
	}
	s.apart[n] = true
	size := n.Shape.Size()
	return graph.Reshape(graph.Concat(1, graph.Reshape(z.re.Node, size, 1), graph.Reshape(z.im.Node, size, 1)), 2*size)
}

func (s splitter) constant(g *graph.Graph, n *graph.Node) *graph.Node {
	constant := func(shape layouts.Shape, data []byte) *graph.Node {
		l, err := graph.NewLiteral(shape, data)
		if err != nil {
			return graph.Errorf("constant", nil, "%w", err)
		}
		return g.Constant(l)
	}
	data := n.Literal.Bytes()
	if n.Shape.Size() == 1 { // so that kernels have the parts as immediates
		shape := layouts.Shape{DType: n.Shape.DType.Real(), Dims: n.Shape.Dims}
		s.parts[n] = pair{part{constant(shape, data[:shape.Bytes()])}, part{constant(shape, data[shape.Bytes():])}}
	}
	return constant(interleavedShape(n.Shape), data)
}

// operands returns the parts of n's operands. A real operand stands as both.
func (s splitter) operands(n *graph.Node, args []*graph.Node) []pair {
	pairs := make([]pair, len(args))
	for i, arg := range n.Args {
		if z, known := s.parts[arg]; known {
			pairs[i] = z
		} else if dims := arg.Shape.Dims; isComplex(arg.Shape) {
			m := doubled(layouts.RowMajor(dims))
			pairs[i] = pair{part{view(args[i], dims, m)}, part{view(args[i], dims, layouts.Strided{Offset: 1, Strides: m.Strides})}}
		} else {
			pairs[i] = pair{part{args[i]}, part{args[i]}}
		}
	}
	return pairs
}

// doubled turns a map to complex elements into one to their real parts.
func doubled(m layouts.Strided) layouts.Strided {
	strides := make([]int, len(m.Strides))
	for a, stride := range m.Strides {
		strides[a] = 2 * stride
	}
	return layouts.Strided{Offset: 2 * m.Offset, Strides: strides}
}

// interleaved computes n without taking its operands apart, or returns nil if
// that cannot be done or would be slower.
func (s splitter) interleaved(g *graph.Graph, n *graph.Node, args []*graph.Node) *graph.Node {
	flat := *n
	flat.Shape = interleavedShape(n.Shape)
	together := !slices.ContainsFunc(n.Args, func(arg *graph.Node) bool { return s.apart[arg] })
	// Index maps get a last axis, which chooses the part.
	withParts := func(dims []int) []int { return append(slices.Clip(dims), 2) }
	m := doubled(n.View)
	m.Strides = append(m.Strides, 1)
	fits := len(m.Strides) <= layouts.MaxRank
	switch rank := n.Shape.Rank(); {
	case n.Kind == graph.KindResult, n.Kind == graph.KindBarrier,
		n.Kind == graph.KindElementwise && together && actsOnEachPart(n) && n.Op != graph.OpSelect:
		return g.Clone(&flat, args...)
	case n.Kind == graph.KindView && together && fits && (rank == 0 || n.View.Strides[rank-1] == 1 || n.IsReshape()):
		return reshape(view(args[0], withParts(n.Shape.Dims), m), flat.Shape.Dims...)
	case n.Kind == graph.KindConcat && together:
		outer, rows := layouts.Product(n.Shape.Dims[:n.Axes[0]]), make([]*graph.Node, len(args))
		for i, arg := range args {
			rows[i] = reshape(arg, outer, arg.Shape.Size()/outer)
		}
		return graph.Reshape(graph.Concat(1, rows...), flat.Shape.Dims...)
	case n.Kind == graph.KindGather && together && fits:
		flat.Shape.Dims, flat.View = withParts(n.Shape.Dims), m
		return graph.Reshape(g.Clone(&flat, args...), 2*n.Shape.Size())
	case n.Kind == graph.KindScatter && !s.apart[n.Args[0]] && fits:
		flat.View = m
		return g.Clone(&flat, args[0], args[1], reshape(args[2], withParts(n.Args[2].Shape.Dims)...))
	}
	return nil
}

// actsOnEachPart reports whether an elementwise node with a complex result keeps the two parts apart.
func actsOnEachPart(n *graph.Node) bool {
	return n.Op == graph.OpConvert && isComplex(n.Args[0].Shape) ||
		slices.Contains([]graph.Op{graph.OpCopy, graph.OpSelect, graph.OpNeg, graph.OpAdd, graph.OpSub}, n.Op)
}

// splitNode computes the parts of a complex node from those of its operands.
func splitNode(g *graph.Graph, n *graph.Node, args []pair) pair {
	onReals := *n
	onReals.Shape.DType = n.Shape.DType.Real()
	apply := func(operands ...*graph.Node) part { return part{g.Clone(&onReals, operands...)} }
	switch x, y := args[0], args[len(args)-1]; {
	case n.Kind == graph.KindDot:
		return product(x, y, func(a, b part) part { return apply(a.Node, b.Node) })
	case n.Kind != graph.KindElementwise || actsOnEachPart(n):
		var re, im []*graph.Node
		for _, z := range args {
			re, im = append(re, z.re.Node), append(im, z.im.Node)
		}
		return pair{apply(re...), apply(im...)}
	case n.Op == graph.OpConvert:
		re := x.re.convert(onReals.Shape.DType)
		return pair{re, re.constant(0)}
	case n.Op == graph.OpComplex:
		return pair{x.re, y.re}
	case len(args) == 1:
		return complexUnary[n.Op](x)
	default:
		return complexBinary[n.Op](x, y)
	}
}

// realResult computes an elementwise node that has complex operands and a result of another type.
func realResult(n *graph.Node, args []pair) *graph.Node {
	switch x, y := args[0], args[len(args)-1]; {
	case n.Op == graph.OpImag:
		return x.im.Node
	case n.Op == graph.OpAbs:
		return x.abs().Node
	case n.Op == graph.OpEqual:
		return x.re.equal(y.re).and(x.im.equal(y.im)).Node
	case n.Op == graph.OpNotEqual:
		return x.re.equal(y.re).and(x.im.equal(y.im)).apply(graph.OpNot).Node
	case n.Shape.DType == layouts.Bool:
		return x.isZero().apply(graph.OpNot).Node
	default:
		return x.re.convert(n.Shape.DType).Node
	}
}
