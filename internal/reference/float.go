package reference

import "math"

// MathsULPs is how far exp, log, tanh and their kin may be from the float64
// value, in units in the last place.
const MathsULPs = 4

// Rounding a float64 result to float32 gives the correctly rounded result for all of these.
var (
	exactUnary = map[string]func(float64) float64{
		"abs": math.Abs, "sign": sign, "floor": math.Floor, "ceil": math.Ceil, "round": math.RoundToEven, "sqrt": math.Sqrt,
	}
	exactBinary = map[string]func(x, y float64) float64{
		"div": func(x, y float64) float64 { return x / y },
		"max": func(x, y float64) float64 { return max(x, y) },
		"min": func(x, y float64) float64 { return min(x, y) },
	}
)

var (
	monotonic = map[string]func(float64) float64{
		"exp": exponential, "expm1": math.Expm1, "log": logarithm, "log1p": math.Log1p,
		"logistic": logistic, "tanh": math.Tanh, "erf": math.Erf,
	}
	periodic = map[string]func(float64) float64{"sin": sine, "cos": cosine}
)

// floatOp returns an op on floats, or nil if there is none of that name.
func floatOp(op string, t Type) scalar {
	if f := exactUnary[op]; f != nil {
		return func(x, _ Element) Element {
			return overEnds(x, func(a float64) Element { return t.FromFloat(f(a)) })
		}
	}
	if f := exactBinary[op]; f != nil {
		return func(x, y Element) Element {
			return overCorners(x, y, func(a, b float64) Element { return t.FromFloat(f(a, b)) })
		}
	}
	if f := monotonic[op]; f != nil {
		return func(x, _ Element) Element {
			return overEnds(x, func(a float64) Element { return t.near(f(a), MathsULPs) })
		}
	}
	if f := periodic[op]; f != nil {
		return func(x, _ Element) Element { return t.wave(f, x) }
	}
	return map[string]scalar{
		"neg": func(x, _ Element) Element { return negate(x) },
		"add": t.add,
		"sub": func(x, y Element) Element { return t.add(x, negate(y)) },
		"mul": t.multiply,
		"pow": t.power,
		"rem": remainder,
		"atan2": func(y, x Element) Element {
			return overCorners(y, x, func(a, b float64) Element { return t.near(atan2(a, b), MathsULPs) })
		},
		"complex": Complex,
	}[op]
}

// overEnds returns the range of f over x, given that f is monotonic on each side of zero.
func overEnds(x Element, f func(float64) Element) Element {
	result := f(x.Lo)
	if x.isPoint() {
		return result
	}
	if math.Signbit(x.Lo) != math.Signbit(x.Hi) {
		result = result.union(f(math.Copysign(0, -1))).union(f(0))
	}
	return result.union(f(x.Hi))
}

func overCorners(x, y Element, f func(a, b float64) Element) Element {
	return overEnds(x, func(a float64) Element {
		return overEnds(y, func(b float64) Element { return f(a, b) })
	})
}

// near returns the values of x's sign within some ulps of it.
func (t Type) near(x, ulps float64) Element {
	if x == 0 || math.IsInf(x, 0) || math.IsNaN(x) {
		return point(x)
	}
	if x < 0 {
		return negate(t.near(-x, ulps))
	}
	slack := ulps * t.ulp(x)
	return between(t.round(max(x-slack, 0)), t.round(x+slack))
}

func negate(x Element) Element {
	x.Lo, x.Hi = -x.Hi, -x.Lo
	return x
}

func (t Type) add(x, y Element) Element {
	return overCorners(t.beforeRounding(x), t.beforeRounding(y), func(a, b float64) Element { return t.FromFloat(a + b) })
}

func (t Type) multiply(x, y Element) Element {
	return overCorners(x, y, func(a, b float64) Element {
		product := t.FromFloat(a * b)
		underflowed := math.Abs(product.Lo) < 0x1p-969 && a != 0 && b != 0 // or else its error does
		product.rounded = underflowed || math.Abs(math.FMA(a, b, -product.Lo)) > 0 || !x.isPoint() || !y.isPoint()
		return product
	})
}

func (t Type) power(x, y Element) Element {
	if math.Signbit(x.Lo) && !y.isPoint() {
		return unknown // whole exponents inside the interval behave unlike its ends
	}
	if x.Lo < 1 && 1 < x.Hi && y.isNaN() {
		return unknown // as only 1 itself gives 1
	}
	return overCorners(x, y, func(a, b float64) Element {
		ulps := float64(MathsULPs)
		if t == Float64 && !math.IsInf(b, 0) && math.Abs(a) != 1 {
			// math.Pow multiplies repeatedly and takes exp of a rounded logarithm, so it is this far off itself.
			ulps += math.Abs(b) + math.Abs(logarithm(math.Abs(a)))
		}
		if a == 1 || b == 0 {
			ulps = 0
		}
		return t.near(pow(a, b), ulps)
	})
}

func remainder(x, y Element) Element {
	if x.isPoint() && y.isPoint() {
		return point(math.Mod(x.Lo, y.Lo))
	}
	// Between two jumps it is linear.
	quotient := overCorners(x, y, func(a, b float64) Element { return point(math.Trunc(a / b)) })
	if quotient.Unknown || quotient.Lo != quotient.Hi || math.Abs(quotient.Lo) > 1<<20 {
		return unknown
	}
	return overCorners(x, y, func(a, b float64) Element { return point(math.Mod(a, b)) })
}

// wave returns the range of sin or cos, whose slope is at most 1.
func (t Type) wave(f func(float64) float64, x Element) Element {
	result := t.near(f(x.Lo), MathsULPs)
	if x.isPoint() {
		return result
	}
	width := x.Hi - x.Lo
	if math.IsInf(width, 0) {
		return unknown
	}
	return t.near(max(result.Lo-width, -1), MathsULPs).union(t.near(min(result.Hi+width, 1), MathsULPs)).union(result)
}

func sign(x float64) float64 {
	if x == 0 || math.IsNaN(x) {
		return x
	}
	return math.Copysign(1, x)
}
