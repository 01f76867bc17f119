package reference

import (
	"math"
	"slices"
)

var identities = map[string]float64{"add": 0, "mul": 1, "max": math.Inf(-1), "min": math.Inf(1), "and": 1, "or": 0, "xor": 0}

// Reduce folds axes away with the op of that name. With no axes it returns x.
func Reduce(op string, x *Tensor, axes ...int) *Tensor {
	if len(axes) == 0 {
		return x
	}
	t, kept := x.Type, remaining(x, axes...)
	rest, length := Transpose(x, slices.Concat(kept, axes)...).Elements, count(dimsOf(x, axes))
	combine := scalarOp(op, t)
	return Generate(t, dimsOf(x, kept), func([]int) Element {
		terms := rest[:length]
		rest = rest[length:]
		switch {
		case t.kind == floating && op == "add":
			return t.sum(terms)
		case t.kind == floating && op == "mul":
			return t.product(terms)
		}
		result := t.FromFloat(identities[op])
		for _, term := range terms {
			result = combine(result, term)
		}
		return result
	})
}

// ReduceKeep is Reduce that leaves the axes in place with size 1.
func ReduceKeep(op string, x *Tensor, axes ...int) *Tensor {
	dims := slices.Clone(x.Dims)
	for _, a := range axes {
		dims[a] = 1
	}
	return Reshape(Reduce(op, x, axes...), dims...)
}

// Dot sums products over the contracted axes. The result has the batch axes,
// then the remaining axes of x, then those of y.
func Dot(x *Tensor, xContracted, xBatch []int, y *Tensor, yContracted, yBatch []int) *Tensor {
	xFree, yFree := remaining(x, slices.Concat(xBatch, xContracted)...), remaining(y, slices.Concat(yBatch, yContracted)...)
	batch, rows, columns := dimsOf(x, xBatch), dimsOf(x, xFree), dimsOf(y, yFree)
	m, n, depth := count(rows), count(columns), count(dimsOf(x, xContracted))
	left := Transpose(x, slices.Concat(xBatch, xFree, xContracted)...).Elements
	right := Transpose(y, slices.Concat(yBatch, yFree, yContracted)...).Elements
	flat := Generate(x.Type, []int{count(batch), m, n}, func(i []int) Element {
		return x.Type.inner(left[(i[0]*m+i[1])*depth:][:depth], right[(i[0]*n+i[2])*depth:][:depth])
	})
	return Reshape(flat, slices.Concat(batch, rows, columns)...)
}

func (t Type) inner(row, column []Element) Element {
	var integer uint64
	var total total
	for k := range row {
		switch x, y := &row[k], &column[k]; {
		case x.Unknown || y.Unknown:
			return unknown
		case t.kind != floating:
			integer += x.Int * y.Int
		case x.Lo == x.Hi && y.Lo == y.Hi:
			total.add(x.Lo*y.Lo, x.Lo*y.Lo, isWhole(x.Lo) && isWhole(y.Lo))
		default:
			term := Float64.multiply(*x, *y)
			if term.Unknown {
				return unknown
			}
			total.add(term.Lo, term.Hi, false)
		}
	}
	if t.kind != floating {
		return t.FromBits(integer)
	}
	return total.result(t)
}

func (t Type) sum(terms []Element) Element {
	var total total
	for _, term := range terms {
		if term.Unknown {
			return unknown
		}
		term = t.beforeRounding(term)
		total.add(term.Lo, term.Hi, term.Lo == term.Hi && isWhole(term.Lo))
	}
	return total.result(t)
}

func isWhole(x float64) bool { return x == float64(int64(x)) }

// total bounds a sum of floats that is taken in any order.
type total struct {
	terms, lo, hi float64
	magnitude     float64 // of the finite terms
	fractional    bool
}

func (s *total) add(lo, hi float64, whole bool) {
	s.terms++
	s.lo += lo
	s.hi += hi
	s.fractional = s.fractional || !whole
	if size := max(-lo, hi); size <= math.MaxFloat64 {
		s.magnitude += size
	} else if lo < hi {
		s.magnitude = size
	}
}

func (s *total) result(t Type) Element {
	roundoff, tiny, huge := t.limits()
	slack := s.terms * tiny
	if s.terms > 1 {
		slack += drift(s.terms, roundoff) * s.magnitude
	}
	switch {
	case s.magnitude+slack > huge:
		return unknown // some orders may overflow
	case s.fractional || s.magnitude >= 1/roundoff:
		return between(t.round(s.lo-slack), t.round(s.hi+slack))
	case s.magnitude == 0 && s.terms > 0:
		return between(math.Copysign(0, -1), 0) // the sign depends on whether the sum starts from 0
	}
	return point(s.lo) // every partial sum is a whole number that the type holds exactly
}

// drift is the greatest relative error of n roundings in the type, and n more here in float64.
func drift(n, roundoff float64) float64 { return math.Expm1(n * (roundoff + 0x1p-53)) }

func (t Type) product(terms []Element) Element {
	roundoff, tiny, huge := t.limits()
	result, greatest, least := point(1), 1.0, 1.0
	for _, term := range terms {
		if result = Float64.multiply(result, term); term.Unknown || result.Unknown {
			return unknown
		}
		for _, size := range []float64{math.Abs(term.Lo), math.Abs(term.Hi)} {
			if size > 1 && size <= huge {
				greatest *= size
			} else if size > 0 && size < 1 {
				least *= size
			}
		}
	}
	if greatest > huge/2 || least < tiny/roundoff {
		return unknown // some orders may overflow or underflow
	}
	slack := drift(float64(len(terms)), roundoff)
	return overCorners(result, between(max(1-slack, tiny), 1+slack), func(a, b float64) Element { return t.FromFloat(a * b) })
}
