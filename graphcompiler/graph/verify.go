package graph

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// Verify returns an error for the first node that breaks the rules of its kind.
func (g *Graph) Verify() error {
	for _, n := range g.nodes {
		if err := n.check(); err != nil {
			return fmt.Errorf("node %d, a %v of %v: %w", n.id, n.Kind, n.Shape, err)
		}
	}
	return nil
}

func (n *Node) check() error {
	if err := cmp.Or(n.Shape.Check(), n.checkFields()); err != nil {
		return err
	}
	for i, arg := range n.Args {
		switch {
		case !n.graph.holds(arg) || arg.id >= n.id:
			return errors.New("an operand belongs to another graph")
		case (arg.Callee != nil) != (n.Kind == KindResult):
			return errors.New("only a result takes a call as its operand")
		case n.sharesType(i) && arg.Shape.DType != n.Shape.DType:
			return errors.New("the element types differ")
		}
	}
	switch count := len(n.Args); {
	case n.Kind == KindParameter && count == 0:
		return nil
	case n.Kind == KindConstant && count == 0:
		return require(n.Literal != nil && n.Literal.shape.Equal(n.Shape), "the literal has another shape")
	case n.Kind == KindIota && count == 0:
		return require(n.Shape.Rank() == 1 && n.Shape.DType.Is(layouts.Signed), "an iota is a vector of signed integers")
	case n.Kind == KindElementwise && n.Op.valid() && count == n.Op.Arity():
		return n.checkElementwise()
	case n.Kind == KindView && count == 1:
		return checkView(n.Args[0], n.Shape.Dims, n.View)
	case n.Kind == KindConcat && count > 0 && len(n.Axes) == 1 && distinctAxes(n.Axes, n.Shape.Rank()):
		return n.checkConcat()
	case n.Kind == KindReduce && count == 1:
		return n.checkReduce()
	case n.Kind == KindDot && count == 2 && len(n.Axes) == 0:
		return n.checkDot()
	case n.Kind == KindDot && count == 8 && len(n.Axes) == 1:
		return n.checkGroups()
	case n.Kind == KindGather && count == 2:
		return n.checkWindows(n.Shape)
	case n.Kind == KindScatter && count == 3:
		return n.checkScatter()
	case n.Kind == KindScan && count == 1 && len(n.Axes) == 1:
		return cmp.Or(n.checkCombiner(), require(n.Shape.Equal(n.Args[0].Shape) && distinctAxes(n.Axes, n.Shape.Rank()), "the shape or the axis is wrong"))
	case n.Kind == KindSegments && count == 2:
		return n.checkSegments()
	case n.Kind == KindWithin && count == 3:
		return n.checkWithin()
	case n.Kind == KindPhilox && count == 1:
		return n.checkPhilox()
	case n.Kind == KindBarrier && count > 0:
		return require(n.Shape.Equal(n.Args[0].Shape), "the dimensions differ")
	case n.Kind == KindResult && count == 1 && len(n.Axes) == 1:
		results := n.Args[0].Callee.Results
		return require(distinctAxes(n.Axes, len(results)) && results[n.Axes[0]].Equal(n.Shape), "the call has no such result")
	case n.Callee != nil:
		return n.checkCallee()
	}
	return errors.New("the operands do not suit the kind of node")
}

// holds reports whether n is one of the graph's own nodes, and not a copy of one.
func (g *Graph) holds(n *Node) bool {
	return n != nil && n.graph == g && n.id < len(g.nodes) && g.nodes[n.id] == n
}

// checkFields refuses those that do not belong to the node's kind, as passes trust them without asking for it.
func (n *Node) checkFields() error {
	is := func(kinds ...Kind) bool { return slices.Contains(kinds, n.Kind) }
	return require((n.Callee != nil) == is(KindWhile, KindIf, KindRoutine) && (n.Callee == nil || n.Shape.Equal(truth)) &&
		(len(n.Axes) == 0 || is(KindConcat, KindReduce, KindScan, KindDot, KindResult)) &&
		(n.Literal == nil || is(KindConstant)) && (!n.Frozen || is(KindParameter)) && (n.Words == layouts.Words{} || is(KindDot)) &&
		(n.View.Offset == 0 && len(n.View.Strides) == 0 || is(KindView, KindGather, KindScatter)) &&
		(n.Windows == 0 || is(KindGather, KindScatter, KindSegments)) &&
		(n.Op == 0 || is(KindElementwise, KindReduce, KindScan, KindScatter, KindSegments, KindWithin)), "a field does not suit the kind of node")
}

// sharesType reports whether an operand must have the node's own element type.
func (n *Node) sharesType(operand int) bool {
	switch n.Kind {
	case KindView, KindConcat, KindReduce, KindScan:
		return true
	case KindDot, KindGather, KindScatter:
		return operand != 1 && n.Words == layouts.Words{}
	}
	return false
}

// checkCallee compares sizes and not shapes, as all that a call passes is memory.
func (n *Node) checkCallee() error {
	c, args := n.Callee, Shapes(n.Args)
	sameSizes := func(a, b []layouts.Shape) bool {
		return slices.EqualFunc(a, b, func(x, y layouts.Shape) bool { return x.Bytes() == y.Bytes() })
	}
	for _, shape := range c.Results {
		if err := shape.Check(); err != nil {
			return err
		}
	}
	switch chooses := len(args) > 0 && args[0].Equal(truth); {
	case n.Kind == KindRoutine:
		return require(c.Routine != nil && c.Routine.Run != nil && c.Routine.Tasks >= 0 && c.Bodies == nil, "the routine has no Run, or a negative number of tasks")
	case n.Kind == KindIf && chooses && len(c.Bodies) == 2:
		args = args[1:]
	case n.Kind != KindWhile || !chooses || len(c.Bodies) != 1 || !sameSizes(c.Results, args[:min(max(len(c.Results), 1), len(args))]):
		return errors.New("the condition, the state or the number of bodies is wrong")
	}
	for _, body := range c.Bodies {
		if err := body.Err(); err != nil {
			return err
		}
		if body.Graph == n.graph {
			return errors.New("a body is in the graph that runs it")
		}
		if !sameSizes(Shapes(body.Graph.parameters), args) || !sameSizes(Shapes(body.Outputs), c.Results) {
			return errors.New("a body does not suit the operands or the results")
		}
	}
	return nil
}

func require(holds bool, otherwise string) error {
	if holds {
		return nil
	}
	return errors.New(otherwise)
}

func (n *Node) checkElementwise() error {
	for _, arg := range n.Args {
		if !slices.Equal(arg.Shape.Dims, n.Shape.Dims) {
			return errors.New("the dimensions differ")
		}
	}
	return checkTypes(n.Op, n.Shape.DType, n.Args)
}

func checkTypes(op Op, result layouts.DType, args []*Node) error {
	if op == OpSelect {
		if args[0].Shape.DType != layouts.Bool {
			return errors.New("the condition is not bool")
		}
		args = args[1:]
	}
	t := args[0].Shape.DType
	switch {
	case t != args[len(args)-1].Shape.DType:
		return errors.New("the element types differ")
	case !op.Accepts(t):
		return fmt.Errorf("not defined for %v", t)
	case op == OpConvert, op == OpBitcast && result.Is(layouts.Number) && result.Size() == t.Size(), result == op.Result(t):
		return nil
	}
	return fmt.Errorf("the result cannot be %v", result)
}

func checkView(x *Node, dims []int, m layouts.Strided) error {
	if len(m.Strides) != len(dims) {
		return fmt.Errorf("index map %v does not suit %v", m, dims)
	}
	if slices.Contains(dims, 0) {
		return nil
	}
	size := x.Shape.Size()
	inside := m.Offset >= 0 && m.Offset < size
	for a, d := range dims { // so that Span cannot overflow
		inside = inside && (d == 1 || m.Strides[a] <= size/(d-1) && m.Strides[a] >= -size/(d-1))
	}
	if least, greatest := m.Span(dims); !inside || least < 0 || greatest >= size {
		return fmt.Errorf("index map %v over %v leaves the operand", m, dims)
	}
	return nil
}

func (n *Node) checkConcat() error {
	axis, total := n.Axes[0], 0
	for _, arg := range n.Args {
		if arg.Shape.Rank() != n.Shape.Rank() || !slices.Equal(ints.With(arg.Shape.Dims, axis, 0), ints.With(n.Shape.Dims, axis, 0)) {
			return fmt.Errorf("the dimensions differ on an axis other than %d", axis)
		}
		total += arg.Shape.Dims[axis]
	}
	return require(total == n.Shape.Dims[axis], "the parts do not fill the result")
}

func (n *Node) checkCombiner() error {
	if _, reduces := neutral[n.Op]; !reduces || !n.Op.Accepts(n.Shape.DType) {
		return fmt.Errorf("%v cannot reduce %v", n.Op, n.Shape.DType)
	}
	return nil
}

func (n *Node) checkReduce() error {
	if err := n.checkCombiner(); err != nil {
		return err
	}
	x := n.Args[0].Shape
	return require(slices.IsSorted(n.Axes) && distinctAxes(n.Axes, x.Rank()) &&
		slices.Equal(n.Shape.Dims, ints.Pick(x.Dims, ints.Others(x.Rank(), n.Axes...))), "the axes do not lead to the result's shape")
}

func (n *Node) checkDot() error {
	x, y := n.Args[0].Shape.Dims, n.Args[1].Shape.Dims
	w := n.Words
	switch {
	case len(x) != 3 || len(y) != 3 || x[0] != y[0] || x[2] != y[1] || !slices.Equal(n.Shape.Dims, []int{x[0], x[1], y[2]}):
		return errors.New("the shapes are not [b,m,k] × [b,k,n] → [b,m,n]")
	case w == layouts.Words{}:
		return require(n.Shape.DType.Is(arithmetic) && n.Args[1].Shape.DType == n.Shape.DType, "the operands need one numeric type")
	case !w.Valid() || n.Args[0].Shape.DType != w.Left || n.Args[1].Shape.DType != w.Right || n.Shape.DType.Wide() != w.Sum():
		return fmt.Errorf("words of %v do not make %v from these", w, n.Shape.DType)
	}
	return require(x[2]%w.Depths() == 0, "the depth is not a whole number of words")
}

// checkWindows checks a gather or a scatter, given the shape of the windows that it moves.
func (n *Node) checkWindows(moved layouts.Shape) error {
	numbers := n.Args[1].Shape
	switch {
	case numbers.Rank() != 1 || numbers.DType != layouts.Int32 && numbers.DType != layouts.Int64:
		return errors.New("the windows' numbers are not a vector of i32 or i64")
	case moved.Rank() == 0 || moved.Dims[0] != numbers.Dims[0]:
		return errors.New("there is not one number for each window")
	case n.Windows < 0 || n.Windows > layouts.MaxElements || n.Windows == 0 && n.Kind == KindGather && moved.Size() > 0:
		return fmt.Errorf("there are %d windows to choose from", n.Windows)
	case n.Windows == 0 || moved.Size() == 0:
		return nil
	}
	return checkView(n.Args[0], ints.With(moved.Dims, 0, n.Windows), n.View)
}

func (n *Node) checkScatter() error {
	if n.Op != OpCopy {
		if err := n.checkCombiner(); err != nil {
			return err
		}
	}
	return cmp.Or(require(n.Shape.Equal(n.Args[0].Shape), "the dimensions differ"), n.checkWindows(n.Args[2].Shape))
}
