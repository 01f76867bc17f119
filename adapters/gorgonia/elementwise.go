package kiln

import (
	"fmt"
	"slices"
	"strings"

	"gorgonia.org/gorgonia"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/layouts"
)

// The elementwise ops, by what Gorgonia prints for them.
var (
	unaryOps = map[string]graph.Op{
		"abs": graph.OpAbs, "sign": graph.OpSign, "ceil": graph.OpCeil, "floor": graph.OpFloor,
		"sin": graph.OpSin, "cos": graph.OpCos, "exp": graph.OpExp, "expm1": graph.OpExpm1,
		"ln": graph.OpLog, "log1p": graph.OpLog1p, "neg": graph.OpNeg, "sqrt": graph.OpSqrt,
		"tanh": graph.OpTanh, "sigmoid": graph.OpLogistic,
	}
	unaryComposites = map[string]func(*graph.Node) *graph.Node{
		"log2":     nn.Log2,
		"softplus": nn.Softplus,
		"invSqrt":  nn.Rsqrt,
		"inv":      func(x *graph.Node) *graph.Node { return graph.Div(graph.ScalarLike(x, 1), x) },
		"square":   func(x *graph.Node) *graph.Node { return graph.Mul(x, x) },
		"cube":     func(x *graph.Node) *graph.Node { return graph.Mul(graph.Mul(x, x), x) },
	}
	binaryOps = map[string]graph.Op{
		"+": graph.OpAdd, "-": graph.OpSub, "⊙": graph.OpMul, "÷": graph.OpDiv, "^": graph.OpPow,
		"<": graph.OpLess, "<=": graph.OpLessEqual, "==": graph.OpEqual, "!=": graph.OpNotEqual,
		">": graph.OpLess, ">=": graph.OpLessEqual, // with the operands swapped
	}
)

func unary(c call) *graph.Node {
	name, x := fmt.Sprint(c.op), c.args[0]
	if name == "sign" && c.node.IsScalar() { // unlike a tensor's sign, a scalar's is never 0
		return graph.Select(nn.SignBit(x), graph.ScalarLike(x, -1), graph.ScalarLike(x, 1))
	}
	if composite, found := unaryComposites[name]; found {
		return composite(x)
	}
	if op, found := unaryOps[name]; found {
		return graph.Apply(op, x)
	}
	return graph.Errorf(name, c.args, "this function is not supported")
}

func binary(c call) *graph.Node {
	symbol := symbolOf(c.node)
	op, found := binaryOps[symbol]
	if !found {
		return graph.Errorf(symbol, c.args, "this operator is not supported")
	}
	args := c.aligned()
	if strings.HasPrefix(symbol, ">") {
		slices.Reverse(args)
	}
	switch x := c.rectified(); {
	case op == graph.OpMul && x != nil:
		return nn.Relu(x)
	case op == graph.OpPow:
		return nn.Pow(args[0], args[1])
	case op == graph.OpDiv && c.shape.DType.Is(layouts.Integer):
		c.alarm(graph.Apply(graph.OpEqual, args[1], graph.ScalarLike(args[1], 0)), fmt.Errorf("kiln: %s: an integer is divided by 0", describe(c.node)))
	}
	// The node's type says whether a comparison gives booleans, or 0 and 1.
	return graph.Convert(graph.Apply(op, args...), c.shape.DType)
}

func symbolOf(n *gorgonia.Node) string {
	symbol, _, _ := strings.Cut(n.Op().String(), " ")
	return symbol
}

// rectified returns x if the operands are x and x >= 0, whose product is Rectify. Otherwise it returns nil.
func (c call) rectified() *graph.Node {
	x, mask := c.operands[c.node][0], c.operands[c.node][1]
	if opName(mask) != "elemBinOp" || symbolOf(mask) != ">=" || c.operands[mask][0] != x {
		return nil
	}
	if bound := c.translated[c.operands[mask][1]]; bound.Kind != graph.KindConstant || bound.Shape.Size() != 1 || bound.Literal.Bits() != 0 {
		return nil
	}
	return c.args[0]
}
