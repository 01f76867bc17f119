package reference

import (
	"fmt"
	"math"
	"math/big"
	"slices"
)

// Apply applies the op of that name to each element, broadcasting as NumPy does.
func Apply(op string, args ...*Tensor) *Tensor {
	args = broadcastTogether(args)
	x, y := args[0], args[len(args)-1]
	t := y.Type
	if op == "select" {
		return Generate(t, x.Dims, func(i []int) Element { return choose(x.At(i), args[1].At(i), y.At(i)) })
	}
	f := scalarOp(op, t)
	return Generate(resultType(op, t), x.Dims, func(i []int) Element { return f(x.At(i), y.At(i)) })
}

func resultType(op string, t Type) Type {
	switch {
	case comparisons[op] != nil:
		return Bool
	case op == "abs" || op == "real" || op == "imag":
		return t.part()
	case op == "complex" && t == Float32:
		return Complex64
	case op == "complex":
		return Complex128
	}
	return t
}

// A scalar op takes two elements. One of a single operand is given it twice.
type scalar func(x, y Element) Element

func scalarOp(op string, t Type) scalar {
	var f scalar
	switch {
	case op == "copy":
		f = func(x, _ Element) Element { return x }
	case t.isNarrow():
		f = halfOp(op, t)
	case t.kind == complexPair:
		f = complexOp(op, t)
	case comparisons[op] != nil:
		f = comparison(op, t)
	case t.kind == floating:
		f = floatOp(op, t)
	default:
		f = integerOp(op, t)
	}
	if f == nil {
		panic(fmt.Sprintf("reference: no op %s for %v", op, t))
	}
	return func(x, y Element) Element {
		if x.Unknown || y.Unknown {
			return unknown
		}
		return f(x, y)
	}
}

func halfOp(op string, t Type) scalar {
	f := scalarOp(op, Float32)
	if comparisons[op] != nil || slices.Contains([]string{"sign", "floor", "ceil", "round", "rem"}, op) {
		return func(x, y Element) Element { return f(t.stored(x), t.stored(y)) }
	}
	return func(x, y Element) Element { return t.narrowed(f(x, y)) }
}

func choose(condition, onTrue, onFalse Element) Element {
	switch {
	case condition.Unknown:
		return onTrue.union(onFalse)
	case condition.Int != 0:
		return onTrue
	}
	return onFalse
}

var comparisons = map[string]func(less, equal bool) bool{
	"equal":     func(_, equal bool) bool { return equal },
	"notequal":  func(_, equal bool) bool { return !equal },
	"less":      func(less, _ bool) bool { return less },
	"lessequal": func(less, equal bool) bool { return less || equal },
}

func comparison(op string, t Type) scalar {
	holds := comparisons[op]
	return func(x, y Element) Element {
		if t.kind != floating {
			return truth(holds(t.less(x.Int, y.Int), x.Int == y.Int))
		}
		result := overCorners(x, y, func(a, b float64) Element { return truth(holds(a < b, a == b)) })
		if x.Lo <= y.Hi && y.Lo <= x.Hi {
			result = result.union(truth(holds(false, true)))
		}
		return result
	}
}

// Convert returns x's values as type t. Integers wrap into narrower ones, floats go
// by FromFloat, and a complex number gives a real type its real part.
func Convert(x *Tensor, t Type) *Tensor {
	return Generate(t, x.Dims, func(i []int) Element { return convert(x.At(i), x.Type, t) })
}

func convert(e Element, from, to Type) Element {
	switch {
	case e.Unknown:
		return unknown
	case from == to || from.wide() == to:
		return e
	case to.kind == complexPair:
		if from.kind == complexPair {
			return Complex(convert(e.re(), from.part(), to.part()), convert(e.im(), from.part(), to.part()))
		}
		return convert(e, from, to.part())
	case from.kind == complexPair && to.kind == logical:
		return complexOp("notequal", from)(e, Element{})
	case from.kind == complexPair:
		return convert(e.re(), from.part(), to)
	case from.kind == floating && to.kind == floating:
		return overEnds(e, to.FromFloat)
	case from.kind == floating:
		return overEnds(from.stored(e), to.FromFloat)
	case to.kind == logical:
		return truth(e.Int != 0)
	case to.kind != floating:
		return to.FromBits(e.Int)
	case from.less(e.Int, 0):
		return negate(to.nearest(-e.Int))
	}
	return to.nearest(e.Int)
}

// nearest rounds once, which a detour through float64 would not.
func (t Type) nearest(x uint64) Element {
	if x >= 1<<53 {
		rounded, _ := new(big.Float).SetPrec(uint(t.precision)).SetUint64(x).Float64()
		return t.FromFloat(rounded)
	}
	return t.FromFloat(float64(x))
}

// Bitcast returns x's bits as type t. Those of a NaN are not specified.
func Bitcast(x *Tensor, t Type) *Tensor {
	return Generate(t, x.Dims, func(i []int) Element {
		switch e := x.Type.stored(x.At(i)); {
		case x.Type == t:
			return x.At(i)
		case e.Unknown || math.IsNaN(e.Lo) || !e.isPoint():
			return unknown
		default:
			return t.FromBits(x.Type.bits(e))
		}
	})
}

func broadcastTogether(args []*Tensor) []*Tensor {
	var reversed []int
	for _, x := range args {
		for a := range x.Dims {
			if a == len(reversed) {
				reversed = append(reversed, 1)
			}
			if d := x.Dims[len(x.Dims)-1-a]; d != 1 {
				reversed[a] = d
			}
		}
	}
	slices.Reverse(reversed)
	spread := make([]*Tensor, len(args))
	for i, x := range args {
		spread[i] = Broadcast(x, reversed...)
	}
	return spread
}
