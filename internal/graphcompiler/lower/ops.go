package lower

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/vmath"
	"github.com/kiln/kiln/layouts"
)

var unary = map[graph.Op]func(*ir.Builder, ir.Value) ir.Value{
	graph.OpNeg:      vmath.Neg,
	graph.OpAbs:      vmath.Abs,
	graph.OpSign:     vmath.Sign,
	graph.OpFloor:    primitive(ir.Floor),
	graph.OpCeil:     primitive(ir.Ceil),
	graph.OpRound:    primitive(ir.Round),
	graph.OpSqrt:     primitive(ir.Sqrt),
	graph.OpExp:      vmath.Exp,
	graph.OpExpm1:    vmath.Expm1,
	graph.OpLog:      vmath.Log,
	graph.OpLog1p:    vmath.Log1p,
	graph.OpLogistic: vmath.Logistic,
	graph.OpTanh:     vmath.Tanh,
	graph.OpErf:      vmath.Erf,
	graph.OpSin:      vmath.Sin,
	graph.OpCos:      vmath.Cos,
	graph.OpNot:      (*ir.Builder).Not,
}

var binary = map[graph.Op]func(b *ir.Builder, x, y ir.Value) ir.Value{
	graph.OpAdd:        (*ir.Builder).Add,
	graph.OpSub:        (*ir.Builder).Sub,
	graph.OpMul:        (*ir.Builder).Mul,
	graph.OpDiv:        vmath.Div,
	graph.OpRem:        vmath.Rem,
	graph.OpAtan2:      vmath.Atan2,
	graph.OpPow:        vmath.Pow,
	graph.OpMax:        vmath.Max,
	graph.OpMin:        vmath.Min,
	graph.OpAnd:        (*ir.Builder).And,
	graph.OpOr:         (*ir.Builder).Or,
	graph.OpXor:        (*ir.Builder).Xor,
	graph.OpShiftLeft:  (*ir.Builder).ShiftLeft,
	graph.OpShiftRight: (*ir.Builder).ShiftRight,
	graph.OpEqual:      equality((*ir.Builder).Equal),
	graph.OpNotEqual:   equality((*ir.Builder).NotEqual),
	graph.OpLess:       (*ir.Builder).Less,
	graph.OpLessEqual:  (*ir.Builder).LessEqual,
}

func primitive(op ir.Op) func(*ir.Builder, ir.Value) ir.Value {
	return func(b *ir.Builder, x ir.Value) ir.Value { return b.Unary(op, x) }
}

// equality extends a comparison to masks.
func equality(compare func(b *ir.Builder, x, y ir.Value) ir.Value) func(b *ir.Builder, x, y ir.Value) ir.Value {
	return func(b *ir.Builder, x, y ir.Value) ir.Value { return compare(b, toLanes(b, x), toLanes(b, y)) }
}

// toLanes returns x as memory takes it: a mask as zeros and ones.
func toLanes(b *ir.Builder, x ir.Value) ir.Value {
	if b.Type(x) == ir.Mask {
		return vmath.Convert(b, ir.U32, x)
	}
	return x
}

// asInteger returns the type whose lanes hold the same bits as those of a narrow type.
func asInteger(t layouts.DType) layouts.DType {
	if t.Is(layouts.Float) {
		return layouts.Sized(layouts.Unsigned, t.Size())
	}
	return t
}

func apply(b *ir.Builder, t *plan.Term, args []ir.Value) ir.Value {
	op, from := t.Op, t.Args[0].DType
	switch {
	case op == graph.OpConvert:
		return vmath.Cast(b, t.DType, from, args[0])
	case op == graph.OpBitcast && from.Wide() != from:
		return vmath.Cast(b, asInteger(t.DType), asInteger(from), args[0])
	case op == graph.OpBitcast:
		return b.Bitcast(ir.Type(t.DType), args[0])
	case op == graph.OpSelect:
		return b.Select(args[0], args[1], args[2])
	case len(args) == 1:
		return unary[op](b, args[0])
	}
	return binary[op](b, args[0], args[1])
}
