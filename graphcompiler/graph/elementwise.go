package graph

import (
	"slices"

	"github.com/kiln/kiln/layouts"
)

// Apply applies op to each element. Operands broadcast as in NumPy: their last
// axes line up, and an axis that is missing or has size 1 repeats.
func Apply(op Op, args ...*Node) *Node {
	if bad := Failed(args...); bad != nil {
		return bad
	}
	if !op.valid() || len(args) != op.Arity() {
		return Errorf(op.String(), args, "not an operation on %d operands", len(args))
	}
	return elementwise(op, op.Result(args[len(args)-1].Shape.DType), args...)
}

// Add returns x + y.
func Add(x, y *Node) *Node { return Apply(OpAdd, x, y) }

// Sub returns x − y.
func Sub(x, y *Node) *Node { return Apply(OpSub, x, y) }

// Mul returns x × y, element by element.
func Mul(x, y *Node) *Node { return Apply(OpMul, x, y) }

// Div returns x ÷ y.
func Div(x, y *Node) *Node { return Apply(OpDiv, x, y) }

// Select returns onTrue where condition holds, and onFalse elsewhere.
func Select(condition, onTrue, onFalse *Node) *Node {
	return Apply(OpSelect, condition, onTrue, onFalse)
}

// Convert returns x's values as type t.
func Convert(x *Node, t layouts.DType) *Node { return retype(OpConvert, x, t) }

// Bitcast returns x's bits as type t, which has the same size.
func Bitcast(x *Node, t layouts.DType) *Node { return retype(OpBitcast, x, t) }

func retype(op Op, x *Node, t layouts.DType) *Node {
	if bad := Failed(x); bad != nil {
		return bad
	}
	if x.Shape.DType == t {
		return x
	}
	return elementwise(op, t, x)
}

func elementwise(op Op, result layouts.DType, args ...*Node) *Node {
	var dims []int
	for _, arg := range args {
		for len(dims) < arg.Shape.Rank() {
			dims = slices.Insert(dims, 0, 1)
		}
		aligned := dims[len(dims)-arg.Shape.Rank():]
		for a, d := range arg.Shape.Dims {
			if aligned[a] == 1 {
				aligned[a] = d
			} else if d != 1 && d != aligned[a] {
				return Errorf(op.String(), args, "dimensions %d and %d do not broadcast", aligned[a], d)
			}
		}
	}
	shape := layouts.Shape{DType: result, Dims: dims}
	if err := checkTypes(op, result, args); err != nil {
		return Errorf(op.String(), args, "%w", err)
	}
	if err := shape.Check(); err != nil {
		return Errorf(op.String(), args, "%w", err)
	}
	spread := make([]*Node, len(args))
	for i, arg := range args {
		spread[i] = Broadcast(arg, dims...)
	}
	return args[0].graph.add(op.String(), Node{Kind: KindElementwise, Op: op, Shape: shape, Args: spread})
}
