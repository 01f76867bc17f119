// Package vmath writes elementary functions as loop IR, once for all types and
// targets. Each function takes a builder and vectors, adds code, and
// returns the result. docs/precision.md has the edge cases and the measured errors.
//
// The code keeps to conversions that AVX2 has, and a function of a 32-bit type uses
// only 32-bit lanes. Where a rare argument takes a branch, no lane's result depends
// on the other lanes.
package vmath

import (
	"math"

	"github.com/kiln/kiln/internal/microkernels/ir"
)

// floats builds code for one float type.
type floats struct {
	*ir.Builder
	t        ir.Type
	unsigned ir.Type // the integer type of the same size
	fraction int     // the bits below the exponent
	bias     int
}

func floatsLike(b *ir.Builder, x ir.Value) floats { return floatsOfSize(b, b.Type(x).Size()) }

func floatsOfSize(b *ir.Builder, bytes int) floats {
	if bytes == 4 {
		return floats{b, ir.F32, ir.U32, 23, 127}
	}
	return floats{b, ir.F64, ir.U64, 52, 1023}
}

func (f floats) number(x float64) ir.Value { return f.Number(f.t, x) }

func (f floats) integer(n uint64) ir.Value { return f.Bits(f.unsigned, n) }

func (f floats) bitsOf(x ir.Value) ir.Value { return f.Bitcast(f.unsigned, x) }

func (f floats) signBit() uint64 { return 1 << (8*f.t.Size() - 1) }

func (f floats) signOf(x ir.Value) ir.Value { return f.And(x, f.Bits(f.t, f.signBit())) }

// clamp lets NaN through.
func (f floats) clamp(x ir.Value, low, high float64) ir.Value {
	return f.PickLess(f.number(high), f.PickGreater(f.number(low), x))
}

// rounder returns a number whose last place is worth 1. Adding it to a small number
// rounds that to an integer n, and leaves n + offset in the low bits of the sum.
func (f floats) rounder(offset int) ir.Value {
	return f.number(math.Ldexp(1.5, f.fraction) + float64(offset))
}

// toExponent returns the float whose sign and exponent are the low bits of x.
func (f floats) toExponent(x ir.Value) ir.Value {
	return f.Bitcast(f.t, f.ShiftLeft(f.bitsOf(x), f.integer(uint64(f.fraction))))
}

func (f floats) coefficients(s series) []float64 {
	if f.t == ir.F32 {
		return s.f32
	}
	return s.f64
}

// polynomial evaluates by Horner's rule, given the lowest power first.
func (f floats) polynomial(x ir.Value, coefficients []float64) ir.Value {
	if len(coefficients) == 1 {
		return f.number(coefficients[0])
	}
	return f.MulAdd(f.polynomial(x, coefficients[1:]), x, f.number(coefficients[0]))
}

func (f floats) series(x ir.Value, s series) ir.Value { return f.polynomial(x, f.coefficients(s)) }

// scaled returns the coefficients of factor · p(argument · x), given those of p.
func scaled(coefficients []float64, factor, argument float64) []float64 {
	result := make([]float64, len(coefficients))
	for i, c := range coefficients {
		result[i] = c * factor
		factor *= argument
	}
	return result
}
