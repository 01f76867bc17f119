package reference

import (
	"math"
	"math/big"
	"sync"
)

// These stand in where package math has no function, or loses digits.

func logistic(x float64) float64 {
	if x < 0 {
		return math.Exp(x) / (1 + math.Exp(x))
	}
	return 1 / (1 + math.Exp(-x))
}

// On amd64, math.Log misreads a subnormal, and math.Pow calls it.
func isPositiveSubnormal(x float64) bool { return x > 0 && x < 0x1p-1022 }

func logarithm(x float64) float64 {
	if isPositiveSubnormal(x) {
		return math.Log(x*0x1p64) - 64*math.Ln2
	}
	return math.Log(x)
}

func pow(x, y float64) float64 {
	if isPositiveSubnormal(x) && math.Abs(y) < 2 {
		return math.Pow(x*0x1p64, y) * math.Exp2(-64*y)
	}
	return math.Pow(x, y)
}

// math.Atan2 loses the sign of y if y ÷ x underflows.
func atan2(y, x float64) float64 { return math.Copysign(math.Atan2(math.Abs(y), x), y) }

func sine(x float64) float64   { return shiftedSine(x, 0) }
func cosine(x float64) float64 { return shiftedSine(x, 1) }

// shiftedSine returns sin(x + quarters·π/2). It reduces x exactly, as math.Sin
// is accurate near its zeros only in absolute terms.
func shiftedSine(x float64, quarters uint) float64 {
	// Away from their zeros, math's functions are good enough, and far quicker.
	if y := [2]float64{math.Sin(x), math.Cos(x)}[quarters]; math.Abs(x) < 1e4 && math.Abs(y) > 0.1 {
		return y
	}
	if math.Abs(x) > math.Pi/4 && !math.IsInf(x, 0) {
		turns := precise(x)
		turns.Quo(turns, halfPi())
		whole, _ := precise(0).Add(turns, precise(math.Copysign(0.5, x))).Int(nil)
		x, _ = turns.Mul(turns.Sub(turns, precise(0).SetInt(whole)), halfPi()).Float64()
		quarters += whole.Bit(0) + 2*whole.Bit(1)
	}
	return [4]float64{math.Sin(x), math.Cos(x), -math.Sin(x), -math.Cos(x)}[quarters%4]
}

// precise has room for the whole part of any float64, and plenty of fraction.
func precise(x float64) *big.Float { return big.NewFloat(x).SetPrec(1280) }

// halfPi sums Euler's series, 1 + 1/3 + 1·2/(3·5) + …, which gains a bit with each term.
var halfPi = sync.OnceValue(func() *big.Float {
	sum, term := precise(0), precise(1)
	for n := range sum.Prec() {
		sum.Add(sum, term)
		term.Quo(term.Mul(term, precise(float64(n+1))), precise(float64(2*n+3)))
	}
	return sum
})

// exponential is math.Exp, which on amd64 overflows from 709.44 and not from 709.78.
func exponential(x float64) float64 {
	if x > 709 {
		return math.Expm1(x)
	}
	return math.Exp(x)
}
