package gomlx

import (
	"cmp"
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
	compute.OpTypeCeil:       byParts(graph.OpCeil),
	compute.OpTypeCos:        unaryOp(graph.OpCos),
	compute.OpTypeErf:        unaryOp(graph.OpErf),
	compute.OpTypeExp:        unaryOp(graph.OpExp),
	compute.OpTypeExpm1:      unaryOp(graph.OpExpm1),
	compute.OpTypeFloor:      byParts(graph.OpFloor),
	compute.OpTypeLog:        unaryOp(graph.OpLog),
	compute.OpTypeLog1p:      unaryOp(graph.OpLog1p),
	compute.OpTypeLogistic:   unaryOp(graph.OpLogistic),
	compute.OpTypeNeg:        unaryOp(graph.OpNeg),
	compute.OpTypeRound:      byParts(graph.OpRound),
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
	compute.OpTypeReal:       nn.Real,
	compute.OpTypeImag:       nn.Imag,
	compute.OpTypeConj:       nn.Conj,
}

var binaryRules = map[compute.OpType]binaryRule{
	compute.OpTypeAdd:                      binaryOp(graph.OpAdd),
	compute.OpTypeSub:                      binaryOp(graph.OpSub),
	compute.OpTypeMul:                      binaryOp(graph.OpMul),
	compute.OpTypeDiv:                      binaryOp(graph.OpDiv),
	compute.OpTypeMax:                      onBytes(graph.OpMax),
	compute.OpTypeMin:                      onBytes(graph.OpMin),
	compute.OpTypePow:                      nn.Pow,
	compute.OpTypeShiftLeft:                binaryOp(graph.OpShiftLeft),
	compute.OpTypeEqual:                    binaryOp(graph.OpEqual),
	compute.OpTypeNotEqual:                 binaryOp(graph.OpNotEqual),
	compute.OpTypeLessThan:                 onBytes(graph.OpLess),
	compute.OpTypeLessOrEqual:              onBytes(graph.OpLessEqual),
	compute.OpTypeBitwiseAnd:               binaryOp(graph.OpAnd),
	compute.OpTypeBitwiseOr:                binaryOp(graph.OpOr),
	compute.OpTypeBitwiseXor:               binaryOp(graph.OpXor),
	compute.OpTypeLogicalAnd:               binaryOp(graph.OpAnd),
	compute.OpTypeLogicalOr:                binaryOp(graph.OpOr),
	compute.OpTypeLogicalXor:               binaryOp(graph.OpXor),
	compute.OpTypeRem:                      binaryOp(graph.OpRem),
	compute.OpTypeAtan2:                    binaryOp(graph.OpAtan2),
	compute.OpTypeComplex:                  binaryOp(graph.OpComplex),
	compute.OpTypeShiftRightArithmetic:     nn.ShiftRightArithmetic,
	compute.OpTypeShiftRightLogical:        nn.ShiftRightLogical,
	compute.OpTypeGreaterThan:              swapped(onBytes(graph.OpLess)),
	compute.OpTypeGreaterOrEqual:           swapped(onBytes(graph.OpLessEqual)),
	compute.OpTypeEqualTotalOrder:          inTotalOrder(binaryOp(graph.OpEqual)),
	compute.OpTypeNotEqualTotalOrder:       inTotalOrder(binaryOp(graph.OpNotEqual)),
	compute.OpTypeLessThanTotalOrder:       inTotalOrder(onBytes(graph.OpLess)),
	compute.OpTypeLessOrEqualTotalOrder:    inTotalOrder(onBytes(graph.OpLessEqual)),
	compute.OpTypeGreaterThanTotalOrder:    inTotalOrder(swapped(onBytes(graph.OpLess))),
	compute.OpTypeGreaterOrEqualTotalOrder: inTotalOrder(swapped(onBytes(graph.OpLessEqual))),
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

// onBytes extends an op that orders numbers to bools.
func onBytes(op graph.Op) binaryRule {
	return func(x, y *graph.Node) *graph.Node {
		if x.Shape.DType != layouts.Bool || y.Shape.DType != layouts.Bool {
			return graph.Apply(op, x, y)
		}
		return graph.Convert(graph.Apply(op, graph.Convert(x, layouts.Uint8), graph.Convert(y, layouts.Uint8)), layouts.Bool)
	}
}

func byParts(op graph.Op) unaryRule {
	return func(x *graph.Node) *graph.Node { return nn.ByParts(op, x) }
}

func init() {
	supports(slices.Collect(maps.Keys(unaryRules))...)
	supports(slices.Collect(maps.Keys(binaryRules))...)
	supports(compute.OpTypeWhere, compute.OpTypeClamp)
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
	last := dtypeOf(operands[len(operands)-1])
	typeOf := func(y *graph.Node) dtypes.DType {
		if y.Shape.DType == kilnType(last) {
			return last
		}
		return hostTypes[y.Shape.DType]
	}
	declared := declaredShapes(operands)
	return f.apply(op, func(x []shapes.Shape) (result shapes.Shape, err error) {
		g, scalars := graph.New(), make([]*graph.Node, len(x))
		result = shapes.Make(dtypes.Int32)
		for i, shape := range x {
			if result, err = shapeinference.BinaryOp(compute.OpTypeAdd, result, withType(shape, dtypes.Int32)); err != nil {
				return result, errors.New("the shapes do not broadcast")
			}
			if shape.DType != last && kilnType(shape.DType) == kilnType(last) {
				return result, errors.New("the element types differ")
			}
			scalars[i] = g.Parameter("", layouts.Shape{DType: kilnType(shape.DType)})
		}
		y := build(scalars)
		return withType(result, typeOf(y)), cmp.Or(y.Err(), checkDomain(op, last))
	}, func(x []*graph.Node) *graph.Node {
		y := build(x)
		for i, n := range x {
			if y.Err() == nil && repeatsDynamicAxis(declared[i], n.Shape.Dims, y.Shape.Dims) {
				return graph.Errorf("broadcast", x, "a dynamic axis of operand %d has size 1, and only static axes repeat", i)
			}
		}
		return convert(y, typeOf(y))
	}, operands...)
}

func repeatsDynamicAxis(declared shapes.Shape, from, to []int) bool {
	for a, size := range from {
		if size != to[a] && declared.IsAxisDynamic(a) {
			return true
		}
	}
	return false
}

// countsBits lists the ops whose result depends on how many bits a dtype has.
var countsBits = []compute.OpType{compute.OpTypeBitCount, compute.OpTypeClz, compute.OpTypeShiftRightLogical, compute.OpTypeShiftRightArithmetic}

// checkDomain refuses what package graph would accept.
func checkDomain(op compute.OpType, dtype dtypes.DType) error {
	switch {
	case shapeinference.BooleanOperations.Has(op) && dtype != dtypes.Bool:
		return fmt.Errorf("not defined for %v", dtype)
	case isPacked(dtype) && slices.Contains(countsBits, op):
		return unsupportedType(dtype)
	}
	return nil
}
