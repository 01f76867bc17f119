package graph

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kiln/kiln/layouts"
)

// Verify returns an error for the first node that breaks the rules of its kind.
func (g *Graph) Verify() error {
	for _, n := range g.nodes {
		if err := n.check(); err != nil {
			return fmt.Errorf("%v: %w", n, err)
		}
	}
	return nil
}

func (n *Node) check() error {
	if err := n.Shape.Check(); err != nil {
		return err
	}
	for _, arg := range n.Args {
		if arg.graph != n.graph || arg.id >= n.id {
			return errors.New("an operand belongs to another graph")
		}
		if n.Kind != KindElementwise && n.Kind != KindGather && arg.Shape.DType != n.Shape.DType {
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
		return n.checkView()
	case n.Kind == KindConcat && count > 0 && len(n.Axes) == 1:
		return n.checkConcat()
	case n.Kind == KindReduce && count == 1:
		return n.checkReduce()
	case n.Kind == KindDot && count == 2:
		return n.checkDot()
	case n.Kind == KindGather && count == 2:
		return n.checkGather()
	}
	return errors.New("the operands do not suit the kind of node")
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
	case op == OpConvert, op == OpBitcast && result.Size() == t.Size():
		return nil
	case ops[op].compares && result == layouts.Bool, !ops[op].compares && result == t:
		return nil
	}
	return fmt.Errorf("the result cannot be %v", result)
}

func (n *Node) checkView() error {
	if len(n.View.Strides) != n.Shape.Rank() {
		return fmt.Errorf("index map %v does not suit %v", n.View, n.Shape.Dims)
	}
	if n.Shape.Size() == 0 {
		return nil
	}
	size := n.Args[0].Shape.Size()
	inside := n.View.Offset >= 0 && n.View.Offset < size
	for a, d := range n.Shape.Dims { // so that Span cannot overflow
		inside = inside && (d == 1 || n.View.Strides[a] <= size/(d-1) && n.View.Strides[a] >= -size/(d-1))
	}
	if least, greatest := n.View.Span(n.Shape.Dims); !inside || least < 0 || greatest >= size {
		return fmt.Errorf("index map %v over %v leaves the operand", n.View, n.Shape.Dims)
	}
	return nil
}

func (n *Node) checkConcat() error {
	axis, total := n.Axes[0], 0
	for _, arg := range n.Args {
		if arg.Shape.Rank() != n.Shape.Rank() || !slices.Equal(with(arg.Shape.Dims, axis, 0), with(n.Shape.Dims, axis, 0)) {
			return fmt.Errorf("the dimensions differ on an axis other than %d", axis)
		}
		total += arg.Shape.Dims[axis]
	}
	return require(total == n.Shape.Dims[axis], "the parts do not fill the result")
}

func (n *Node) checkReduce() error {
	x := n.Args[0].Shape
	if _, reduces := neutral[n.Op]; !reduces || !n.Op.Accepts(x.DType) || n.Op.Accepts(layouts.Bool) != (x.DType == layouts.Bool) {
		return fmt.Errorf("%v cannot reduce %v", n.Op, x.DType)
	}
	return require(slices.IsSorted(n.Axes) && distinctAxes(n.Axes, x.Rank()) &&
		slices.Equal(n.Shape.Dims, pick(x.Dims, otherAxes(n.Axes, x.Rank()))), "the axes do not lead to the result's shape")
}

func (n *Node) checkDot() error {
	x, y := n.Args[0].Shape.Dims, n.Args[1].Shape.Dims
	return require(len(x) == 3 && len(y) == 3 && x[0] == y[0] && x[2] == y[1] &&
		slices.Equal(n.Shape.Dims, []int{x[0], x[1], y[2]}), "the shapes are not [b,m,k] × [b,k,n] → [b,m,n]")
}

func (n *Node) checkGather() error {
	table, rows := n.Args[0].Shape, n.Args[1].Shape
	if table.Rank() != 2 || rows.Rank() != 1 || rows.DType != layouts.Int32 ||
		!n.Shape.Equal(layouts.NewShape(table.DType, rows.Dims[0], table.Dims[1])) {
		return errors.New("the shapes are not [rows,width] at i32[n] → [n,width]")
	}
	return require(table.Dims[0] > 0 || n.Shape.Size() == 0, "the table has no rows")
}
