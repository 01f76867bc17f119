package graph

import (
	"fmt"

	"github.com/kiln/kiln/layouts"
)

// Op is an elementwise operation. docs/precision.md defines the edge cases.
type Op uint8

// The elementwise operations.
const (
	OpCopy Op = iota + 1
	OpConvert
	OpBitcast
	OpSelect

	OpNeg
	OpAbs
	OpSign
	OpFloor
	OpCeil
	OpRound
	OpSqrt
	OpExp
	OpExpm1
	OpLog
	OpLog1p
	OpLogistic
	OpTanh
	OpErf
	OpSin
	OpCos
	OpNot
	OpReal
	OpImag

	OpAdd
	OpSub
	OpMul
	OpDiv
	OpRem
	OpPow
	OpAtan2
	OpComplex
	OpMax
	OpMin
	OpAnd
	OpOr
	OpXor
	OpShiftLeft
	OpShiftRight // arithmetic for signed types, logical for unsigned ones

	OpEqual
	OpNotEqual
	OpLess
	OpLessEqual
)

const (
	bits       = layouts.Logical | layouts.Integer
	analytic   = layouts.Float | layouts.Complex
	arithmetic = layouts.Number | layouts.Complex
)

func boolean(layouts.DType) layouts.DType { return layouts.Bool }

func complexOf(t layouts.DType) layouts.DType { return layouts.Sized(layouts.Complex, 2*t.Size()) }

var ops = [...]struct {
	name   string
	arity  int
	types  layouts.Class
	result func(layouts.DType) layouts.DType // if it differs from the operands
}{
	OpCopy:       {name: "copy", arity: 1, types: layouts.Any},
	OpConvert:    {name: "convert", arity: 1, types: layouts.Any},
	OpBitcast:    {name: "bitcast", arity: 1, types: layouts.Number},
	OpSelect:     {name: "select", arity: 3, types: layouts.Any},
	OpNeg:        {name: "neg", arity: 1, types: arithmetic},
	OpAbs:        {name: "abs", arity: 1, types: arithmetic, result: layouts.DType.Real},
	OpSign:       {name: "sign", arity: 1, types: arithmetic},
	OpFloor:      {name: "floor", arity: 1, types: layouts.Float},
	OpCeil:       {name: "ceil", arity: 1, types: layouts.Float},
	OpRound:      {name: "round", arity: 1, types: layouts.Float},
	OpSqrt:       {name: "sqrt", arity: 1, types: analytic},
	OpExp:        {name: "exp", arity: 1, types: analytic},
	OpExpm1:      {name: "expm1", arity: 1, types: analytic},
	OpLog:        {name: "log", arity: 1, types: analytic},
	OpLog1p:      {name: "log1p", arity: 1, types: analytic},
	OpLogistic:   {name: "logistic", arity: 1, types: analytic},
	OpTanh:       {name: "tanh", arity: 1, types: analytic},
	OpErf:        {name: "erf", arity: 1, types: layouts.Float},
	OpSin:        {name: "sin", arity: 1, types: analytic},
	OpCos:        {name: "cos", arity: 1, types: analytic},
	OpNot:        {name: "not", arity: 1, types: bits},
	OpReal:       {name: "real", arity: 1, types: layouts.Complex, result: layouts.DType.Real},
	OpImag:       {name: "imag", arity: 1, types: layouts.Complex, result: layouts.DType.Real},
	OpAdd:        {name: "add", arity: 2, types: arithmetic},
	OpSub:        {name: "sub", arity: 2, types: arithmetic},
	OpMul:        {name: "mul", arity: 2, types: arithmetic},
	OpDiv:        {name: "div", arity: 2, types: arithmetic},
	OpRem:        {name: "rem", arity: 2, types: layouts.Number},
	OpPow:        {name: "pow", arity: 2, types: analytic},
	OpAtan2:      {name: "atan2", arity: 2, types: layouts.Float},
	OpComplex:    {name: "complex", arity: 2, types: layouts.Float, result: complexOf},
	OpMax:        {name: "max", arity: 2, types: layouts.Number},
	OpMin:        {name: "min", arity: 2, types: layouts.Number},
	OpAnd:        {name: "and", arity: 2, types: bits},
	OpOr:         {name: "or", arity: 2, types: bits},
	OpXor:        {name: "xor", arity: 2, types: bits},
	OpShiftLeft:  {name: "shiftleft", arity: 2, types: layouts.Integer},
	OpShiftRight: {name: "shiftright", arity: 2, types: layouts.Integer},
	OpEqual:      {name: "equal", arity: 2, types: layouts.Any, result: boolean},
	OpNotEqual:   {name: "notequal", arity: 2, types: layouts.Any, result: boolean},
	OpLess:       {name: "less", arity: 2, types: layouts.Number, result: boolean},
	OpLessEqual:  {name: "lessequal", arity: 2, types: layouts.Number, result: boolean},
}

// Ops returns every elementwise operation.
func Ops() []Op {
	all := make([]Op, len(ops)-1)
	for i := range all {
		all[i] = Op(i + 1)
	}
	return all
}

func (op Op) valid() bool { return op > 0 && int(op) < len(ops) }

// Arity returns the number of operands.
func (op Op) Arity() int { return ops[op].arity }

// Accepts reports whether op is defined for elements of type t.
func (op Op) Accepts(t layouts.DType) bool {
	return op.valid() && t.Is(ops[op].types) && op.Result(t).Valid()
}

// Result returns the type of op's result for elements of type t. That of a
// conversion or a bitcast is given when it is built.
func (op Op) Result(t layouts.DType) layouts.DType {
	if result := ops[op].result; result != nil {
		return result(t)
	}
	return t
}

func (op Op) String() string {
	if !op.valid() {
		return fmt.Sprintf("op(%d)", uint8(op))
	}
	return ops[op].name
}
