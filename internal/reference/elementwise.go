package reference

import (
	"fmt"
	"math"
	"slices"
)

// Apply applies the op of that name to each element, broadcasting as NumPy does.
func Apply(op string, args ...*Tensor) *Tensor {
	args = broadcastTogether(args)
	x, y := args[0], args[len(args)-1]
	t, result := y.Type, y.Type
	if comparisons[op] != nil {
		result = Bool
	}
	if op == "select" {
		return Generate(t, x.Dims, func(i []int) Element { return choose(x.At(i), args[1].At(i), y.At(i)) })
	}
	f := scalarOp(op, t)
	return Generate(result, x.Dims, func(i []int) Element { return f(x.At(i), y.At(i)) })
}

// A scalar op takes two elements. One of a single operand is given it twice.
type scalar func(x, y Element) Element

func scalarOp(op string, t Type) scalar {
	var f scalar
	switch {
	case op == "copy":
		f = func(x, _ Element) Element { return x }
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

// Convert returns x's values as type t. Integers wrap into narrower ones, and floats go by FromFloat.
func Convert(x *Tensor, t Type) *Tensor {
	return Generate(t, x.Dims, func(i []int) Element {
		switch e, from := x.At(i), x.Type.kind; {
		case x.Type == t || e.Unknown:
			return e
		case from == floating:
			return overEnds(e, t.FromFloat)
		case t == Bool:
			return truth(e.Int != 0)
		case t.kind != floating:
			return t.FromBits(e.Int)
		case from == signed:
			return nearest(t, int64(e.Int))
		default:
			return nearest(t, e.Int)
		}
	})
}

// nearest rounds once, which a detour through float64 would not.
func nearest[T int64 | uint64](t Type, x T) Element {
	if t == Float32 {
		return point(float64(float32(x)))
	}
	return point(float64(x))
}

// Bitcast returns x's bits as type t. Those of a NaN are not specified.
func Bitcast(x *Tensor, t Type) *Tensor {
	return Generate(t, x.Dims, func(i []int) Element {
		switch e := x.At(i); {
		case x.Type == t:
			return e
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
