package gomlx

import (
	"fmt"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/layouts"
)

type (
	unaryRule  func(x *graph.Node) *graph.Node
	binaryRule func(x, y *graph.Node) *graph.Node
)

var unaryRules = map[compute.OpType]unaryRule{
	compute.OpTypeAbs:        unaryOp(graph.OpAbs),
	compute.OpTypeCeil:       unaryOp(graph.OpCeil),
	compute.OpTypeCos:        unaryOp(graph.OpCos),
	compute.OpTypeErf:        unaryOp(graph.OpErf),
	compute.OpTypeExp:        unaryOp(graph.OpExp),
	compute.OpTypeExpm1:      unaryOp(graph.OpExpm1),
	compute.OpTypeFloor:      unaryOp(graph.OpFloor),
	compute.OpTypeLog:        unaryOp(graph.OpLog),
	compute.OpTypeLog1p:      unaryOp(graph.OpLog1p),
	compute.OpTypeLogistic:   unaryOp(graph.OpLogistic),
	compute.OpTypeNeg:        unaryOp(graph.OpNeg),
	compute.OpTypeRound:      unaryOp(graph.OpRound),
	compute.OpTypeSign:       unaryOp(graph.OpSign),
	compute.OpTypeSin:        unaryOp(graph.OpSin),
	compute.OpTypeSqrt:       unaryOp(graph.OpSqrt),
	compute.OpTypeTanh:       unaryOp(graph.OpTanh),
	compute.OpTypeBitwiseNot: unaryOp(graph.OpNot),
	compute.OpTypeLogicalNot: unaryOp(graph.OpNot),
	compute.OpTypeBitCount:   nn.BitCount,
	compute.OpTypeClz:        nn.LeadingZeros,
	compute.OpTypeIsFinite:   nn.IsFinite,
	compute.OpTypeIsNaN:      nn.IsNaN,
	compute.OpTypeRsqrt:      nn.Rsqrt,
}

var binaryRules = map[compute.OpType]binaryRule{
	compute.OpTypeAdd:                      binaryOp(graph.OpAdd),
	compute.OpTypeSub:                      binaryOp(graph.OpSub),
	compute.OpTypeMul:                      binaryOp(graph.OpMul),
	compute.OpTypeDiv:                      binaryOp(graph.OpDiv),
	compute.OpTypeMax:                      binaryOp(graph.OpMax),
	compute.OpTypeMin:                      binaryOp(graph.OpMin),
	compute.OpTypePow:                      nn.Pow,
	compute.OpTypeShiftLeft:                binaryOp(graph.OpShiftLeft),
	compute.OpTypeEqual:                    binaryOp(graph.OpEqual),
	compute.OpTypeNotEqual:                 binaryOp(graph.OpNotEqual),
	compute.OpTypeLessThan:                 binaryOp(graph.OpLess),
	compute.OpTypeLessOrEqual:              binaryOp(graph.OpLessEqual),
	compute.OpTypeBitwiseAnd:               binaryOp(graph.OpAnd),
	compute.OpTypeBitwiseOr:                binaryOp(graph.OpOr),
	compute.OpTypeBitwiseXor:               binaryOp(graph.OpXor),
	compute.OpTypeLogicalAnd:               binaryOp(graph.OpAnd),
	compute.OpTypeLogicalOr:                binaryOp(graph.OpOr),
	compute.OpTypeLogicalXor:               binaryOp(graph.OpXor),
	compute.OpTypeRem:                      rem,
	compute.OpTypeShiftRightArithmetic:     nn.ShiftRightArithmetic,
	compute.OpTypeShiftRightLogical:        nn.ShiftRightLogical,
	compute.OpTypeGreaterThan:              swapped(binaryOp(graph.OpLess)),
	compute.OpTypeGreaterOrEqual:           swapped(binaryOp(graph.OpLessEqual)),
	compute.OpTypeEqualTotalOrder:          inTotalOrder(binaryOp(graph.OpEqual)),
	compute.OpTypeNotEqualTotalOrder:       inTotalOrder(binaryOp(graph.OpNotEqual)),
	compute.OpTypeLessThanTotalOrder:       inTotalOrder(binaryOp(graph.OpLess)),
	compute.OpTypeLessOrEqualTotalOrder:    inTotalOrder(binaryOp(graph.OpLessEqual)),
	compute.OpTypeGreaterThanTotalOrder:    inTotalOrder(swapped(binaryOp(graph.OpLess))),
	compute.OpTypeGreaterOrEqualTotalOrder: inTotalOrder(swapped(binaryOp(graph.OpLessEqual))),
}

func unaryOp(op graph.Op) unaryRule {
	return func(x *graph.Node) *graph.Node { return graph.Apply(op, x) }
}

func binaryOp(op graph.Op) binaryRule {
	return func(x, y *graph.Node) *graph.Node { return graph.Apply(op, x, y) }
}

func swapped(rule binaryRule) binaryRule {
	return func(x, y *graph.Node) *graph.Node { return rule(y, x) }
}

func inTotalOrder(rule binaryRule) binaryRule {
	return func(x, y *graph.Node) *graph.Node { return rule(nn.TotalOrder(x), nn.TotalOrder(y)) }
}

func rem(x, y *graph.Node) *graph.Node {
	if x.Shape.DType == layouts.Float64 {
		return graph.Errorf("rem", []*graph.Node{x, y}, "%w", unsupportedType(dtypes.Float64))
	}
	return nn.Rem(x, y)
}

func (f *function) unary(op compute.OpType, x value) (value, error) {
	return f.result(op, unaryRules[op](f.node(x)))
}

func (f *function) binary(op compute.OpType, lhs, rhs value) (value, error) {
	x, y := f.node(lhs), f.node(rhs)
	if err := f.check(op, x, y); err != nil {
		return nil, err
	}
	if err := checkRanks(x, y); err != nil {
		return nil, failed(op, err)
	}
	return f.result(op, binaryRules[op](x, y))
}

func (f *function) Where(condition, onTrue, onFalse value) (value, error) {
	args := f.nodes([]value{condition, onTrue, onFalse})
	if err := checkRanks(args...); err != nil {
		return nil, failed(compute.OpTypeWhere, err)
	}
	return f.result(compute.OpTypeWhere, graph.Select(args[0], args[1], args[2]))
}

func (f *function) Clamp(least, x, most value) (value, error) {
	args := f.nodes([]value{x, least, most})
	if err := checkRanks(args...); err != nil {
		return nil, failed(compute.OpTypeClamp, err)
	}
	return f.result(compute.OpTypeClamp, nn.Clamp(args[0], args[1], args[2]))
}

// checkRanks holds operands to GoMLX's rule of broadcasting, which is stricter than package graph's.
func checkRanks(args ...*graph.Node) error {
	for i, x := range args {
		for _, y := range args[:i] {
			if x.Shape.Rank() != y.Shape.Rank() && x.Shape.Rank() != 0 && y.Shape.Rank() != 0 {
				return fmt.Errorf("%v and %v differ in rank, and neither is a scalar", y.Shape, x.Shape)
			}
		}
	}
	return nil
}

func (f *function) ConvertDType(x value, dtype dtypes.DType) (value, error) {
	return f.result(compute.OpTypeConvertDType, convert(f.node(x), dtype))
}

func convert(x *graph.Node, dtype dtypes.DType) *graph.Node {
	t, err := kilnType(dtype)
	if err != nil && x.Err() == nil {
		return graph.Errorf("convert", []*graph.Node{x}, "%w", err)
	}
	return graph.Convert(x, t)
}

func (f *function) Bitcast(operand value, dtype dtypes.DType) (value, error) {
	t, err := kilnType(dtype)
	if err != nil {
		return nil, failed(compute.OpTypeBitcast, err)
	}
	x := f.node(operand)
	if x.Err() == nil && x.Shape.DType.Size() != t.Size() {
		return nil, notImplemented(fmt.Sprintf("Bitcast from %v to %v, which has another size", hostShape(x.Shape), dtype))
	}
	return f.result(compute.OpTypeBitcast, graph.Bitcast(x, t))
}
