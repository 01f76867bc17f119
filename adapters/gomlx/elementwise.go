package gomlx

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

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

func init() {
	supports(slices.Collect(maps.Keys(unaryRules))...)
	supports(slices.Collect(maps.Keys(binaryRules))...)
	supports(compute.OpTypeWhere, compute.OpTypeClamp, compute.OpTypeConvertDType, compute.OpTypeBitcast)
}

func (f *function) unary(op compute.OpType, x value) (value, error) {
	return f.elementwise(op, func(x []*graph.Node) *graph.Node { return unaryRules[op](x[0]) }, x)
}

func (f *function) binary(op compute.OpType, x, y value) (value, error) {
	return f.elementwise(op, func(x []*graph.Node) *graph.Node { return binaryRules[op](x[0], x[1]) }, x, y)
}

func (f *function) Where(condition, onTrue, onFalse value) (value, error) {
	return f.elementwise(compute.OpTypeWhere, func(x []*graph.Node) *graph.Node { return graph.Select(x[0], x[1], x[2]) }, condition, onTrue, onFalse)
}

func (f *function) Clamp(least, x, most value) (value, error) {
	return f.elementwise(compute.OpTypeClamp, func(x []*graph.Node) *graph.Node { return nn.Clamp(x[0], x[1], x[2]) }, x, least, most)
}

// elementwise records an op whose operands broadcast by GoMLX's rule, which is
// stricter than package graph's. Building it on scalars gives the result's dtype.
func (f *function) elementwise(op compute.OpType, build rule, operands ...value) (value, error) {
	return f.apply(op, func(x []shapes.Shape) (result shapes.Shape, err error) {
		g, scalars := graph.New(), make([]*graph.Node, len(x))
		result = shapes.Make(dtypes.Int32)
		for i, shape := range x {
			if result, err = shapeinference.BinaryOp(compute.OpTypeAdd, result, withType(shape, dtypes.Int32)); err != nil {
				return result, errors.New("the shapes do not broadcast")
			}
			scalars[i] = g.Parameter("", layouts.Shape{DType: kilnType(shape.DType)})
		}
		y, last := build(scalars), x[len(x)-1].DType
		if y.Shape.DType == kilnType(last) {
			return withType(result, last), y.Err()
		}
		return withType(result, hostTypes[y.Shape.DType]), y.Err()
	}, build, operands...)
}

// as is the shape rule of an op that changes only the dtype.
func as(dtype dtypes.DType) shapeRule {
	return func(x []shapes.Shape) (shapes.Shape, error) { return withType(x[0], dtype), nil }
}

func (f *function) ConvertDType(x value, dtype dtypes.DType) (value, error) {
	return f.apply(compute.OpTypeConvertDType, as(dtype), func(x []*graph.Node) *graph.Node { return convert(x[0], dtype) }, x)
}

func convert(x *graph.Node, dtype dtypes.DType) *graph.Node { return graph.Convert(x, kilnType(dtype)) }

func (f *function) Bitcast(x value, dtype dtypes.DType) (value, error) {
	return f.apply(compute.OpTypeBitcast, func(x []shapes.Shape) (shapes.Shape, error) {
		if x[0].DType.Bits() != dtype.Bits() {
			return x[0], fmt.Errorf("to %v, which has another size: %w", dtype, compute.ErrNotImplemented)
		}
		return withType(x[0], dtype), nil
	}, func(x []*graph.Node) *graph.Node { return graph.Bitcast(x[0], kilnType(dtype)) }, x)
}
