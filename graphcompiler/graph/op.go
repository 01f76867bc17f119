package graph

import (
	"fmt"

	"github.com/kiln/kiln/layouts"
)

// Op is an elementwise operation. docs/numerics.md defines the edge cases.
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

	OpAdd
	OpSub
	OpMul
	OpDiv
	OpPow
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

const bits = layouts.Logical | layouts.Integer

var ops = [...]struct {
	name     string
	arity    int
	types    layouts.Class
	compares bool // the result is Bool
}{
	OpCopy:       {name: "copy", arity: 1, types: layouts.Any},
	OpConvert:    {name: "convert", arity: 1, types: layouts.Any},
	OpBitcast:    {name: "bitcast", arity: 1, types: layouts.Number},
	OpSelect:     {name: "select", arity: 3, types: layouts.Any},
	OpNeg:        {name: "neg", arity: 1, types: layouts.Number},
	OpAbs:        {name: "abs", arity: 1, types: layouts.Number},
	OpSign:       {name: "sign", arity: 1, types: layouts.Number},
	OpFloor:      {name: "floor", arity: 1, types: layouts.Float},
	OpCeil:       {name: "ceil", arity: 1, types: layouts.Float},
	OpRound:      {name: "round", arity: 1, types: layouts.Float},
	OpSqrt:       {name: "sqrt", arity: 1, types: layouts.Float},
	OpExp:        {name: "exp", arity: 1, types: layouts.Float},
	OpExpm1:      {name: "expm1", arity: 1, types: layouts.Float},
	OpLog:        {name: "log", arity: 1, types: layouts.Float},
	OpLog1p:      {name: "log1p", arity: 1, types: layouts.Float},
	OpLogistic:   {name: "logistic", arity: 1, types: layouts.Float},
	OpTanh:       {name: "tanh", arity: 1, types: layouts.Float},
	OpErf:        {name: "erf", arity: 1, types: layouts.Float},
	OpSin:        {name: "sin", arity: 1, types: layouts.Float},
	OpCos:        {name: "cos", arity: 1, types: layouts.Float},
	OpNot:        {name: "not", arity: 1, types: bits},
	OpAdd:        {name: "add", arity: 2, types: layouts.Number},
	OpSub:        {name: "sub", arity: 2, types: layouts.Number},
	OpMul:        {name: "mul", arity: 2, types: layouts.Number},
	OpDiv:        {name: "div", arity: 2, types: layouts.Number},
	OpPow:        {name: "pow", arity: 2, types: layouts.Float},
	OpMax:        {name: "max", arity: 2, types: layouts.Number},
	OpMin:        {name: "min", arity: 2, types: layouts.Number},
	OpAnd:        {name: "and", arity: 2, types: bits},
	OpOr:         {name: "or", arity: 2, types: bits},
	OpXor:        {name: "xor", arity: 2, types: bits},
	OpShiftLeft:  {name: "shiftleft", arity: 2, types: layouts.Integer},
	OpShiftRight: {name: "shiftright", arity: 2, types: layouts.Integer},
	OpEqual:      {name: "equal", arity: 2, types: layouts.Any, compares: true},
	OpNotEqual:   {name: "notequal", arity: 2, types: layouts.Any, compares: true},
	OpLess:       {name: "less", arity: 2, types: layouts.Number, compares: true},
	OpLessEqual:  {name: "lessequal", arity: 2, types: layouts.Number, compares: true},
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
func (op Op) Accepts(t layouts.DType) bool { return t.Is(ops[op].types) }

func (op Op) String() string {
	if !op.valid() {
		return fmt.Sprintf("op(%d)", uint8(op))
	}
	return ops[op].name
}
