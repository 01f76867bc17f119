package vmath

import (
	"math"

	"github.com/kiln/kiln/internal/microkernels/ir"
)

// A pair is the unrounded sum of two floats, which has twice their precision.
type pair struct{ high, low ir.Value }

// A constant is a pair that is known in advance.
type constant struct{ high, low float64 }

// Go's constant arithmetic is exact, so each low part is what a float64 loses.
const (
	ln2High       = 0x1.62e42fefa39efp-1
	twoPiHigh     = 0x1.921fb54442d18p+2
	twoThirdsHigh = 0x1.5555555555555p-1
)

var (
	ln2       = constant{ln2High, math.Ln2 - ln2High}
	twoPi     = constant{twoPiHigh, 2*math.Pi - twoPiHigh}
	twoThirds = constant{twoThirdsHigh, 2.0/3 - twoThirdsHigh}
)

// constant returns c · scale, where scale is a signed power of two.
func (f floats) constant(c constant, scale float64) pair {
	if f.t == ir.F32 {
		high := float64(float32(c.high))
		c = constant{high, c.high - high + c.low}
	}
	return pair{f.number(c.high * scale), f.number(c.low * scale)}
}

func (f floats) exactSum(x, y ir.Value) pair {
	sum := f.Add(x, y)
	part := f.Sub(sum, x)
	return pair{sum, f.Add(f.Sub(x, f.Sub(sum, part)), f.Sub(y, part))}
}

// orderedSum is exactSum for an x that is zero or has no smaller an exponent than y.
func (f floats) orderedSum(x, y ir.Value) pair {
	sum := f.Add(x, y)
	return pair{sum, f.Sub(y, f.Sub(sum, x))}
}

func (f floats) exactProduct(x, y ir.Value) pair {
	product := f.Mul(x, y)
	return pair{product, f.MulAdd(x, y, Neg(f.Builder, product))}
}

// accumulate returns x + y, and is accurate however much cancels.
func (f floats) accumulate(x pair, y ir.Value) pair {
	sum := f.exactSum(x.high, y)
	return f.orderedSum(sum.high, f.Add(sum.low, x.low))
}

// addPairs needs of x.high and y.high what orderedSum does.
func (f floats) addPairs(x, y pair) pair {
	sum := f.orderedSum(x.high, y.high)
	return pair{sum.high, f.Add(sum.low, f.Add(x.low, y.low))}
}

func (f floats) scalePair(x pair, y ir.Value) pair {
	product := f.exactProduct(x.high, y)
	return pair{product.high, f.MulAdd(x.low, y, product.low)}
}

func (f floats) multiplyPairs(x, y pair) pair {
	product := f.scalePair(x, y.high)
	return pair{product.high, f.MulAdd(x.high, y.low, product.low)}
}
