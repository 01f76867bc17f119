package reference

import "math"

// integerOp returns an op on integers or bools, or nil if there is none of that name.
func integerOp(op string, t Type) scalar {
	pick := func(first bool, x, y uint64) uint64 {
		if first {
			return x
		}
		return y
	}
	f := map[string]func(x, y uint64) uint64{
		"neg":        func(x, _ uint64) uint64 { return -x },
		"abs":        func(x, _ uint64) uint64 { return pick(t.less(x, 0), -x, x) },
		"sign":       func(x, _ uint64) uint64 { return pick(t.less(x, 0), math.MaxUint64, min(x, 1)) },
		"not":        func(x, _ uint64) uint64 { return ^x },
		"add":        func(x, y uint64) uint64 { return x + y },
		"sub":        func(x, y uint64) uint64 { return x - y },
		"mul":        func(x, y uint64) uint64 { return x * y },
		"div":        t.divide,
		"rem":        func(x, y uint64) uint64 { return x - t.divide(x, y)*y },
		"max":        func(x, y uint64) uint64 { return pick(t.less(x, y), y, x) },
		"min":        func(x, y uint64) uint64 { return pick(t.less(x, y), x, y) },
		"and":        func(x, y uint64) uint64 { return x & y },
		"or":         func(x, y uint64) uint64 { return x | y },
		"xor":        func(x, y uint64) uint64 { return x ^ y },
		"shiftleft":  func(x, y uint64) uint64 { return x << y },
		"shiftright": func(x, y uint64) uint64 { return pick(t.kind == signed, uint64(int64(x)>>y), x>>y) },
	}[op]
	if f == nil {
		return nil
	}
	return func(x, y Element) Element { return t.FromBits(f(x.Int, y.Int)) }
}

func (t Type) less(x, y uint64) bool {
	if t.kind == signed {
		return int64(x) < int64(y)
	}
	return x < y
}

func (t Type) divide(x, y uint64) uint64 {
	switch {
	case y == 0:
		return math.MaxUint64
	case t.kind == signed:
		return uint64(int64(x) / int64(y))
	}
	return x / y
}
