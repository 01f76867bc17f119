package rewrite

import (
	"math"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// This file follows masks from a dot's results through a softmax to another dot,
// and tells each reduction on the way which part of a row is visible.

const (
	// hidden is a score so low that no visible one leaves it any weight.
	hidden = -1e30
	// Shorter rows have too little to skip.
	minMasked = 128
	maxMasks  = 6
)

// A mask is bools that say where an element is visible, or numbers that are added to scores.
type mask struct {
	node     *graph.Node
	inverted bool
}

// masked says that a node is neutral wherever any of some masks hides it.
type masked struct {
	op    graph.Op // for which: OpMax if it is hidden there, and OpAdd if it is zero
	masks []mask
}

// masking holds what is known of the nodes that come from a dot, element by element.
type masking map[*graph.Node]masked

func boundMasked(p graph.Function) (graph.Function, error) {
	known, used := masking{}, map[*graph.Node]bool{}
	var folded []*graph.Node
	for _, n := range p.Live() {
		if n.Kind == graph.KindDot { // the gradients of the keys and values take the scores transposed
			for _, arg := range n.Args {
				if x := Source(arg); known[x].op == graph.OpAdd && known.bounds(known[x].masks) && x != sameRows(arg) {
					folded = append(folded, x)
				}
			}
		}
		if known.learn(n); len(n.Args) == 0 || !known.bounds(known[n.Args[0]].masks) {
			continue
		}
		if n.Kind == graph.KindDot && lastDim(n.Args[0]) >= minMasked && lastDim(n.Args[0]) < math.MaxInt32 && known[n.Args[0]].op == graph.OpAdd {
			folded = append(folded, sameRows(n.Args[0]))
			for _, m := range known[n.Args[0]].masks {
				used[Source(m.node)] = true
			}
		} else if foldsRows(n) && known[n.Args[0]].op == n.Op {
			folded = append(folded, sameRows(n.Args[0]))
		}
	}
	if len(used) == 0 {
		return p, nil
	}
	bounded, moved := map[*graph.Node]bool{}, map[*graph.Node]*graph.Node{}
	turned := known.turned(p)
	for _, n := range folded {
		bounded[n] = used[Source(known[n].masks[0].node)] && !turned[n]
	}
	p, err := rebuild(p, func(g *graph.Graph, n *graph.Node, args []*graph.Node) *graph.Node {
		for i, arg := range n.Args {
			moved[arg] = args[i]
		}
		if !bounded[n] {
			return nil
		}
		first, end := visibleRange(known[n].masks, moved)
		return graph.Within(known[n].op, g.Clone(n, args...), reshape(first, n.Shape.Dims...), reshape(end, n.Shape.Dims...))
	})
	if err != nil {
		return graph.Function{}, err
	}
	return simplify(p)
}

// turned returns the nodes that go into a dot other than row by row, as in attention's
// gradient, and those that come from them. They are needed whole, unless they are computed again for it.
func (known masking) turned(p graph.Function) map[*graph.Node]bool {
	turned, again := map[*graph.Node]bool{}, Recomputed(p.Live())
	for _, n := range slices.Backward(p.Live()) {
		for i, arg := range n.Args {
			if n.Kind == graph.KindDot && (i > 0 || !known.has(arg)) {
				turned[Source(arg)] = again[arg] == nil
			} else if n.Kind != graph.KindDot && turned[n] && known.has(n) {
				turned[arg] = true
			}
		}
	}
	for _, n := range p.Live() {
		if n.Kind != graph.KindDot && slices.ContainsFunc(n.Args, func(x *graph.Node) bool { return turned[x] && known.has(x) }) {
			turned[n] = true
		}
	}
	return turned
}

func (known masking) has(n *graph.Node) bool {
	_, ok := known[n]
	return ok
}

func (known masking) learn(n *graph.Node) {
	switch {
	case n.Kind == graph.KindDot:
		known[n] = masked{}
	case !slices.ContainsFunc(n.Args, known.has):
	case sameRows(n) != n && known.has(sameRows(n)):
		known[n] = known[sameRows(n)]
	case n.Kind == graph.KindElementwise:
		known[n] = known.elementwise(n)
	}
}

func (known masking) elementwise(n *graph.Node) masked {
	x, y := n.Args[0], n.Args[len(n.Args)-1]
	switch {
	case !n.Shape.DType.Is(layouts.Float) || n.Shape.DType.Size() == 1:
	case n.Op == graph.OpSelect && neutralFor(y) != 0:
		return known.and(n.Args[1], neutralFor(y), mask{x, false})
	case n.Op == graph.OpSelect && neutralFor(n.Args[1]) != 0:
		return known.and(y, neutralFor(n.Args[1]), mask{x, true})
	case n.Op == graph.OpAdd && known.has(x):
		return known.and(x, graph.OpMax, mask{node: y})
	case n.Op == graph.OpAdd:
		return known.and(y, graph.OpMax, mask{node: x})
	case isExp(n) && belowPeak(x) && known[x.Args[0]].op == graph.OpMax:
		return masked{graph.OpAdd, known[x.Args[0]].masks}
	case n.Op == graph.OpConvert, n.Op == graph.OpCopy, (n.Op == graph.OpMul || n.Op == graph.OpDiv || n.Op == graph.OpNeg) && known[x].op == graph.OpAdd:
		return known[x]
	case n.Op == graph.OpMul && known[y].op == graph.OpAdd:
		return known[y]
	}
	return masked{}
}

// and returns what is known of x once a further mask has made it neutral for op.
func (known masking) and(x *graph.Node, op graph.Op, m mask) masked {
	var masks []mask
	if known[x].op == op {
		masks = known[x].masks
	}
	// Any mask on scores may be the one that leaves a row nothing to see.
	hides := op == graph.OpMax && (m.node.Shape.DType == layouts.Bool || !known.has(m.node))
	if (hides || !known.has(m.node) && m.hasRuns()) && !slices.ContainsFunc(masks, m.same) {
		masks = append(slices.Clip(masks), m)
	}
	if len(masks) == 0 || len(masks) > maxMasks {
		return masked{}
	}
	return masked{op, masks}
}

// bounds reports whether masks are worth a range, which has to be known before the dot.
func (known masking) bounds(masks []mask) bool {
	return slices.ContainsFunc(masks, mask.hasRuns) && !slices.ContainsFunc(masks, func(m mask) bool { return known.has(m.node) })
}

// same also knows views that earlier passes have made twice.
func (m mask) same(other mask) bool {
	x, y := m.node, other.node
	return m.inverted == other.inverted && (x == y ||
		x.Kind == graph.KindView && y.Kind == graph.KindView && x.Args[0] == y.Args[0] && x.Shape.Equal(y.Shape) && x.View.Same(y.View, x.Shape.Dims))
}

// hasRuns reports whether a mask may hide long parts of a row.
func (m mask) hasRuns() bool {
	return Source(m.node).Shape.Size() > 1 && !speckled(m.node) && stride(sameRows(m.node), sameRows(m.node).Shape.Rank()-1) != 0
}

// speckled reports whether a mask compares a float of its own at each element, as dropout's does. It hides no long runs.
func speckled(mask *graph.Node) bool {
	test := Source(mask)
	return test.Kind == graph.KindElementwise && test.Shape.DType == layouts.Bool && slices.ContainsFunc(test.Args, func(x *graph.Node) bool {
		return x.Shape.DType.Is(layouts.Float) && Source(x).Kind != graph.KindParameter && Source(x).Shape.Size() >= mask.Shape.Size()
	})
}

// neutralFor returns the reduction that a node makes no difference to, if it is one number all over.
func neutralFor(n *graph.Node) graph.Op {
	switch n = Source(n); {
	case isSplat(n, 0):
		return graph.OpAdd
	case n.Kind == graph.KindConstant && n.Shape.Size() == 1 && n.Literal.Bits() >= n.Shape.DType.Bits(hidden) && n.Literal.Bits() <= n.Shape.DType.Bits(math.Inf(-1)):
		return graph.OpMax
	}
	return 0
}

// visibleRange returns, all along each row, the least range that holds what the masks let through.
// A row that shows nothing gets all of itself, as a softmax may then weigh the hidden scores.
func visibleRange(masks []mask, moved map[*graph.Node]*graph.Node) (first, end *graph.Node) {
	var visible *graph.Node
	for _, m := range masks {
		x := moved[m.node]
		if x.Shape.DType != layouts.Bool {
			x, m.inverted = graph.Apply(graph.OpLessEqual, x, graph.ScalarLike(x, hidden)), true
		}
		if m.inverted {
			x = graph.Apply(graph.OpNot, x)
		}
		if visible != nil {
			x = graph.Apply(graph.OpAnd, visible, reshape(x, visible.Shape.Dims...))
		}
		visible = x
	}
	dims, axis := visible.Shape.Dims, visible.Shape.Rank()-1
	at := visible.Graph().Iota(layouts.NewShape(layouts.Int32, dims...), axis)
	zero, length := graph.ScalarLike(at, 0), graph.ScalarLike(at, float64(dims[axis]))
	first = graph.ReduceKeep(graph.OpMin, graph.Select(visible, at, length), axis)
	end = graph.Add(graph.ReduceKeep(graph.OpMax, graph.Select(visible, at, graph.ScalarLike(at, -1)), axis), graph.ScalarLike(at, 1))
	some := graph.Apply(graph.OpLess, first, end)
	return graph.Broadcast(graph.Select(some, first, zero), dims...), graph.Broadcast(graph.Select(some, end, length), dims...)
}
