package reference

import (
	"math"
	"math/cmplx"
)

// A total takes in terms, and bounds what an op makes of them in any order.
type total interface {
	take(term Element)
	result() Element
}

// totals returns what starts an empty total.
func totals(op string, t Type) func() total {
	switch {
	case op == "copy":
		return func() total { return &exactTotal{combine: func(_, y Element) Element { return y }} }
	case t.kind == floating && op == "add":
		return func() total { return &sum{Type: t} }
	case t.kind == floating && op == "mul":
		return func() total { return &product{Type: t, value: point(1), greatest: 1, least: 1} }
	case t.kind == complexPair && op == "add":
		return func() total { return &complexSum{sum{Type: t.part()}, sum{Type: t.part()}} }
	case t.kind == complexPair && op == "mul":
		return func() total { return &complexProduct{Type: t.part(), value: 1, greatest: 1, least: 1} }
	}
	start := t.FromFloat(map[string]float64{"mul": 1, "max": math.Inf(-1), "min": math.Inf(1)}[op])
	if op == "and" {
		start = t.FromBits(math.MaxUint64)
	}
	combine := scalarOp(op, t)
	return func() total { return &exactTotal{combine, start} }
}

// exactTotal is that of an op that does not round.
type exactTotal struct {
	combine scalar
	value   Element
}

func (e *exactTotal) take(term Element) { e.value = e.combine(e.value, term) }
func (e *exactTotal) result() Element   { return e.value }

type sum struct {
	Type
	terms, lo, hi float64
	magnitude     float64 // of the finite terms
	fractional    bool
	flushes       bool // any subnormal may count as zero
}

func (s *sum) take(term Element) {
	if term.Unknown {
		s.magnitude = math.Inf(1)
	}
	term = s.beforeRounding(term)
	s.include(term.Lo, term.Hi, term.Lo == term.Hi && isWhole(term.Lo))
}

const leastNormal = 0x1p-126 // of a float32

// orZero returns an interval that also holds zero if e may be subnormal.
func orZero(e Element) *Element {
	if e.Lo > 0 && e.Lo < leastNormal {
		e.Lo = 0
	}
	if e.Hi < 0 && e.Hi > -leastNormal {
		e.Hi = math.Copysign(0, -1)
	}
	return &e
}

func (s *sum) takeProduct(x, y *Element) {
	if s.flushes {
		x, y = orZero(*x), orZero(*y)
	}
	switch {
	case x.Unknown || y.Unknown:
		s.take(unknown)
	case x.Lo == x.Hi && y.Lo == y.Hi && isFinite(x.Lo*y.Lo):
		s.include(x.Lo*y.Lo, x.Lo*y.Lo, isWhole(x.Lo) && isWhole(y.Lo))
	case isFinite((x.Hi - x.Lo + math.Abs(x.Lo)) * (y.Hi - y.Lo + math.Abs(y.Lo))):
		a, b, c, d := x.Lo*y.Lo, x.Lo*y.Hi, x.Hi*y.Lo, x.Hi*y.Hi
		s.include(min(a, b, c, d), max(a, b, c, d), false)
	default: // one that overflows need not, in a fused multiply-add
		s.take(Float64.multiply(x.re(), y.re()))
	}
}

func isWhole(x float64) bool { return x == float64(int64(x)) }

func (s *sum) include(lo, hi float64, whole bool) {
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

func (s *sum) result() Element {
	roundoff, tiny, huge := s.limits()
	if s.flushes {
		tiny = leastNormal
	}
	slack := s.terms * tiny
	if s.terms > 1 {
		slack += drift(s.terms, roundoff) * s.magnitude
	}
	switch {
	case s.magnitude+slack > huge:
		return unknown // some orders may overflow
	case s.fractional || s.magnitude >= 1/roundoff:
		return between(s.round(s.lo-slack), s.round(s.hi+slack))
	case s.magnitude == 0 && s.terms > 0:
		return between(math.Copysign(0, -1), 0) // the sign depends on whether the sum starts from 0
	}
	return point(s.lo) // every partial sum is a whole number that the type holds exactly
}

// drift is the greatest relative error of n roundings in the type, and n more here in float64.
func drift(n, roundoff float64) float64 { return math.Expm1(n * (roundoff + 0x1p-53)) }

type product struct {
	Type
	value           Element
	terms           float64
	greatest, least float64 // of the products of any of the terms
}

func (p *product) take(term Element) {
	if p.terms++; term.Unknown || p.value.Unknown {
		p.value = unknown
		return
	}
	p.value = Float64.multiply(p.value, term)
	for _, size := range []float64{math.Abs(term.Lo), math.Abs(term.Hi)} {
		if size > 1 && isFinite(size) {
			p.greatest *= size
		} else if size > 0 && size < 1 {
			p.least *= size
		}
	}
}

func (p *product) result() Element {
	roundoff, tiny, huge := p.limits()
	if p.value.Unknown || p.greatest > huge/2 || p.least < tiny/roundoff {
		return unknown // some orders may overflow or underflow
	}
	slack := drift(p.terms, roundoff)
	return overCorners(p.value, between(max(1-slack, tiny), 1+slack), func(a, b float64) Element { return p.FromFloat(a * b) })
}

type complexSum struct{ re, im sum }

func (s *complexSum) take(term Element) {
	s.re.take(term.re())
	s.im.take(term.im())
}

func (s *complexSum) takeProduct(x, y *Element) {
	a, b, minusB, c, d := x.re(), x.im(), negate(x.im()), y.re(), y.im()
	s.re.takeProduct(&a, &c)
	s.re.takeProduct(&minusB, &d)
	s.im.takeProduct(&a, &d)
	s.im.takeProduct(&b, &c)
}

func (s *complexSum) result() Element { return Complex(s.re.result(), s.im.result()) }

// complexProduct keeps a disc, as a box would grow with every turn.
type complexProduct struct {
	Type
	value           complex128
	terms, radius   float64
	greatest, least float64
}

func (p *complexProduct) take(term Element) {
	z, radius := term.centre(), term.radius()
	if term.Unknown {
		radius = math.NaN()
	}
	size := cmplx.Abs(z)
	p.terms++
	p.radius = p.radius*(size+radius) + cmplx.Abs(p.value)*radius
	p.value *= z
	if p.greatest *= max(size+radius, 1); size+radius > 0 {
		p.least *= min(size, 1)
	}
}

func (p *complexProduct) result() Element {
	roundoff, tiny, huge := p.limits()
	if p.greatest <= huge/2 && p.least >= tiny/roundoff { // a complex product is off by less than three roundings
		return p.disc(p.value, p.radius+drift(3*p.terms, roundoff)*(cmplx.Abs(p.value)+p.radius)+tiny)
	}
	return unknown
}
