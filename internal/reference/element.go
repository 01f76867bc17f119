package reference

import "math"

// Element is the set of right answers at one place in a tensor.
type Element struct {
	Lo, Hi     float64 // of a float or a real part, with −0 below +0; both are NaN for NaN
	ImLo, ImHi float64 // of an imaginary part
	Int        uint64  // of an integer, extended to 64 bits by its sign, or of a bool
	Unknown    bool    // rounding decides too much to say, so anything is right

	rounded bool // a product that a fused multiply-add would keep more of
	excess  bool // too large for a type without infinities: NaN once it is rounded, and until then unknown
}

var unknown = Element{Unknown: true}

func point(x float64) Element { return Element{Lo: x, Hi: x} }

// between returns the interval from lo to hi. No interval holds both NaN and numbers.
func between(lo, hi float64) Element {
	if math.IsNaN(lo) != math.IsNaN(hi) {
		return unknown
	}
	return Element{Lo: lo, Hi: hi}
}

// Complex returns the complex numbers with the given parts.
func Complex(re, im Element) Element {
	if re.Unknown || im.Unknown {
		return unknown
	}
	return Element{Lo: re.Lo, Hi: re.Hi, ImLo: im.Lo, ImHi: im.Hi, rounded: re.rounded || im.rounded}
}

func (e Element) re() Element {
	return Element{Lo: e.Lo, Hi: e.Hi, Unknown: e.Unknown, rounded: e.rounded}
}

func (e Element) im() Element {
	return Element{Lo: e.ImLo, Hi: e.ImHi, Unknown: e.Unknown, rounded: e.rounded}
}

func truth(holds bool) Element {
	if holds {
		return Element{Int: 1}
	}
	return Element{}
}

func (e Element) isNaN() bool { return math.IsNaN(e.Lo) }

func (e Element) isPoint() bool { return e.isNaN() || identical(e.Lo, e.Hi) }

func identical(x, y float64) bool { return math.Float64bits(x) == math.Float64bits(y) }

// union returns the least set that holds both.
func (e Element) union(o Element) Element {
	if e.Unknown || o.Unknown || e.Int != o.Int || e.isNaN() != o.isNaN() || math.IsNaN(e.ImLo) != math.IsNaN(o.ImLo) {
		return unknown
	}
	return Element{Lo: min(e.Lo, o.Lo), Hi: max(e.Hi, o.Hi), ImLo: min(e.ImLo, o.ImLo), ImHi: max(e.ImHi, o.ImHi),
		Int: e.Int, rounded: e.rounded || o.rounded}
}

func (e Element) admits(got Element) bool {
	same := func(x, y float64) bool { return identical(x, y) || math.IsNaN(x) }
	both := e.union(got)
	return e.Unknown || !both.Unknown && same(both.Lo, e.Lo) && same(both.Hi, e.Hi) && same(both.ImLo, e.ImLo) && same(both.ImHi, e.ImHi)
}

// stored returns what e may be once it lies in memory, and so is rounded to its type.
func (t Type) stored(e Element) Element {
	if e.excess {
		return point(math.NaN())
	}
	if t.isNarrow() {
		if e.Lo, e.Hi = t.round(e.Lo), t.round(e.Hi); math.IsNaN(e.Lo) != math.IsNaN(e.Hi) {
			return unknown
		}
	}
	e.rounded = false
	return e
}

// narrowed takes a result in t's wide type, and admits it both rounded to t and as it is.
func (t Type) narrowed(e Element) Element {
	if !t.isNarrow() {
		return e
	}
	stored := t.stored(e)
	if stored.isNaN() && !e.isNaN() && !e.Unknown && e.Lo*e.Hi > 0 {
		return Element{Unknown: true, excess: true}
	}
	return e.union(stored)
}

// beforeRounding returns an interval that also holds what a product was before it was rounded.
func (t Type) beforeRounding(e Element) Element {
	switch {
	case !e.rounded:
		return e
	case t.size == 4:
		inf := float32(math.Inf(1))
		return between(float64(math.Nextafter32(float32(e.Lo), -inf)), float64(math.Nextafter32(float32(e.Hi), inf)))
	}
	return between(math.Nextafter(e.Lo, math.Inf(-1)), math.Nextafter(e.Hi, math.Inf(1)))
}
