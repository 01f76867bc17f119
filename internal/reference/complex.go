package reference

import (
	"math"
	"math/cmplx"
)

// ComplexULPs is how far each part of a complex quotient or maths function may
// be from its value, in units in the last place of that value's modulus.
const ComplexULPs = 8

var analytic = map[string]func(x, y complex128) complex128{
	"div":      func(x, y complex128) complex128 { return complexQuotient(x, y) },
	"pow":      func(x, y complex128) complex128 { return complexExp(y * complexLog(x)) },
	"abs":      unary(func(z complex128) complex128 { return complex(cmplx.Abs(z), 0) }),
	"sign":     unary(direction),
	"sqrt":     unary(complexSqrt),
	"exp":      unary(complexExp),
	"expm1":    unary(complexExpm1),
	"log":      unary(complexLog),
	"log1p":    unary(complexLog1p),
	"sin":      unary(func(z complex128) complex128 { return -1i * complexSinh(1i*z) }),
	"cos":      unary(func(z complex128) complex128 { return complexCosh(1i * z) }),
	"tanh":     unary(complexTanh),
	"logistic": unary(complexLogistic),
}

func unary(f func(complex128) complex128) func(x, _ complex128) complex128 {
	return func(x, _ complex128) complex128 { return f(x) }
}

// complexOp returns an op on complex numbers, or nil if there is none of that name.
func complexOp(op string, t Type) scalar {
	switch op {
	case "real":
		return func(x, _ Element) Element { return x.re() }
	case "imag":
		return func(x, _ Element) Element { return x.im() }
	case "neg", "add", "sub":
		f := scalarOp(op, t.part())
		return func(x, y Element) Element { return Complex(f(x.re(), y.re()), f(x.im(), y.im())) }
	case "mul":
		add, sub, mul := scalarOp("add", t.part()), scalarOp("sub", t.part()), scalarOp("mul", t.part())
		return func(x, y Element) Element {
			return Complex(sub(mul(x.re(), y.re()), mul(x.im(), y.im())), add(mul(x.re(), y.im()), mul(x.im(), y.re())))
		}
	case "equal", "notequal":
		f, both := scalarOp(op, t.part()), scalarOp(map[string]string{"equal": "and", "notequal": "or"}[op], Bool)
		return func(x, y Element) Element { return both(f(x.re(), y.re()), f(x.im(), y.im())) }
	}
	f := analytic[op]
	if f == nil {
		return nil
	}
	return func(x, y Element) Element {
		ulps := float64(ComplexULPs)
		if op == "pow" { // exp magnifies the rounding of its argument
			ulps *= 1 + cmplx.Abs(y.centre()*complexLog(x.centre()))
		}
		result := t.part().overBoxes(f, x, y, ulps)
		if op == "abs" {
			return result.re()
		}
		return result
	}
}

func (e Element) centre() complex128 {
	middle := func(lo, hi float64) float64 {
		if lo == hi {
			return lo
		}
		return lo/2 + hi/2
	}
	return complex(middle(e.Lo, e.Hi), middle(e.ImLo, e.ImHi))
}

// radius is NaN or infinite unless e is finite.
func (e Element) radius() float64 { return math.Hypot(e.Hi-e.Lo, e.ImHi-e.ImLo) / 2 }

func (e Element) corners() []complex128 {
	if e.isPoint() && e.im().isPoint() {
		return []complex128{e.centre()}
	}
	return []complex128{complex(e.Lo, e.ImLo), complex(e.Lo, e.ImHi), complex(e.Hi, e.ImLo), complex(e.Hi, e.ImHi)}
}

// overBoxes returns the range of f, whose parts have type t. Over boxes that are
// small, f is nearly linear unless it changes much, so their corners bound it.
func (t Type) overBoxes(f func(x, y complex128) complex128, x, y Element, ulps float64) Element {
	const small = 1.0 / 64
	isSmall := func(e Element) bool { return e.radius() <= small*min(cmplx.Abs(e.centre()), 1) }
	if !isSmall(x) || !isSmall(y) {
		return unknown
	}
	middle, change := f(x.centre(), y.centre()), 0.0
	for _, a := range x.corners() {
		for _, b := range y.corners() {
			change = max(change, cmplx.Abs(f(a, b)-middle))
		}
	}
	roundoff, _, _ := t.limits()
	if size := cmplx.Abs(middle); change <= small*size && ulps*roundoff <= small {
		return t.disc(middle, 2*change+ulps*t.ulp(max(size, math.SmallestNonzeroFloat64)))
	}
	return unknown
}

// disc returns a box round z, whose parts have type t. What overflows is not specified.
func (t Type) disc(z complex128, radius float64) Element {
	if _, _, huge := t.limits(); cmplx.Abs(z)+radius <= huge {
		around := func(x float64) Element { return between(t.round(x-radius), t.round(x+radius)) }
		return Complex(around(real(z)), around(imag(z)))
	}
	return unknown
}

// These keep the digits that package cmplx loses near zeros, and its range.

// scaled returns z ÷ 2ⁿ, whose greater part is near 1, and n, which is even.
func scaled(z complex128) (complex128, int) {
	_, n := math.Frexp(max(math.Abs(real(z)), math.Abs(imag(z))))
	return timesPowerOfTwo(z, -(n &^ 1)), n &^ 1
}

func timesPowerOfTwo(z complex128, n int) complex128 {
	return complex(math.Ldexp(real(z), n), math.Ldexp(imag(z), n))
}

func complexQuotient(x, y complex128) complex128 {
	x, up := scaled(x)
	y, down := scaled(y)
	return timesPowerOfTwo(x/y, up-down)
}

func direction(z complex128) complex128 {
	if z, _ = scaled(z); z == 0 {
		return z
	}
	return z / complex(cmplx.Abs(z), 0)
}

func complexSqrt(z complex128) complex128 {
	z, n := scaled(z)
	return timesPowerOfTwo(cmplx.Sqrt(z), n/2)
}

func complexExp(z complex128) complex128 {
	root := math.Exp(real(z) / 2) // as math.Exp overflows early on amd64
	return complex(root*cosine(imag(z))*root, root*sine(imag(z))*root)
}

func complexExpm1(z complex128) complex128 {
	half := sine(imag(z) / 2)
	return complex(math.Expm1(real(z))*cosine(imag(z))-2*half*half, imag(complexExp(z)))
}

func complexLog(z complex128) complex128 {
	if cmplx.Abs(z-1) < 0.5 {
		return complexLog1p(complex(real(z)-1, imag(z)))
	}
	unit, n := scaled(z)
	return complex(math.Log(cmplx.Abs(unit))+float64(n)*math.Ln2, atan2(imag(z), real(z)))
}

func complexLog1p(z complex128) complex128 {
	a, b := real(z), imag(z)
	if cmplx.Abs(z) < 0.6 {
		return complex(math.Log1p(a*(2+a)+b*b)/2, atan2(b, 1+a))
	}
	return complexLog(complex(1+a, b))
}

func complexSinh(z complex128) complex128 {
	return complex(math.Sinh(real(z))*cosine(imag(z)), math.Cosh(real(z))*sine(imag(z)))
}

func complexCosh(z complex128) complex128 {
	return complex(math.Cosh(real(z))*cosine(imag(z)), math.Sinh(real(z))*sine(imag(z)))
}

// Past this real part, tanh and the logistic function are 1 to the last place.
const saturated = 50

func complexTanh(z complex128) complex128 {
	if math.Abs(real(z)) > saturated {
		return complex(math.Copysign(1, real(z)), 0)
	}
	return complexSinh(z) / complexCosh(z)
}

func complexLogistic(z complex128) complex128 {
	if math.Abs(real(z)) > saturated {
		return complexExp(complex(min(real(z), 0), imag(z)*max(-sign(real(z)), 0)))
	}
	return complexExp(z/2) / (2 * complexCosh(z/2))
}
