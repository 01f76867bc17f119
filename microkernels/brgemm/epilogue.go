package brgemm

import (
	"math"

	"github.com/kiln/kiln/internal/microkernels/gemm"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/vmath"
)

// Step is an elementwise part of an epilogue.
type Step struct {
	unary   func(b *ir.Builder, x ir.Value) ir.Value
	binary  func(b *ir.Builder, x, y ir.Value) ir.Value
	operand Operand
	heavy   bool
}

// Operand is the shape of a slice that a step takes from Run.
type Operand int

// The shapes.
const (
	Scalar     Operand = iota + 1 // one element
	PerRow                        // M elements
	PerColumn                     // N elements, as a bias has
	PerElement                    // laid out as C is, which it may be
)

// Add adds an operand.
func Add(o Operand) Step { return Step{binary: (*ir.Builder).Add, operand: o} }

// Mul multiplies by an operand.
func Mul(o Operand) Step { return Step{binary: (*ir.Builder).Mul, operand: o} }

// Max is Go's max with an operand.
func Max(o Operand) Step { return Step{binary: vmath.Max, operand: o} }

// Min is Go's min with an operand.
func Min(o Operand) Step { return Step{binary: vmath.Min, operand: o} }

// Relu is max(x, 0).
func Relu() Step {
	return Step{unary: func(b *ir.Builder, x ir.Value) ir.Value { return vmath.Max(b, x, b.Number(ir.F32, 0)) }}
}

// Exp is eˣ.
func Exp() Step { return Step{unary: vmath.Exp, heavy: true} }

// Tanh is the hyperbolic tangent.
func Tanh() Step { return Step{unary: vmath.Tanh, heavy: true} }

// Logistic is 1 ÷ (1 + e⁻ˣ).
func Logistic() Step { return Step{unary: vmath.Logistic, heavy: true} }

// Silu is x × logistic(x).
func Silu() Step {
	return Step{heavy: true, unary: func(b *ir.Builder, x ir.Value) ir.Value { return b.Mul(x, vmath.Logistic(b, x)) }}
}

// Gelu is x × Φ(x), where Φ is the standard normal distribution function.
func Gelu() Step {
	return Step{heavy: true, unary: func(b *ir.Builder, x ir.Value) ir.Value {
		half := b.Number(ir.F32, 0.5)
		return b.Mul(x, b.MulAdd(vmath.Erf(b, b.Mul(x, b.Number(ir.F32, 1/math.Sqrt2))), half, half))
	}}
}

// on returns the step for a C whose rows lie so far apart, if it is valid.
func (s Step) on(ldc int) (gemm.Step, bool) {
	if s.unary != nil {
		return gemm.Step{Heavy: s.heavy, Apply: func(b *ir.Builder, x, _ ir.Value) ir.Value { return s.unary(b, x) }}, true
	}
	strides, ok := map[Operand][]int{Scalar: {0, 0}, PerRow: {1, 0}, PerColumn: {0, 1}, PerElement: {ldc, 1}}[s.operand]
	return gemm.Step{Apply: s.binary, Strides: strides}, ok
}
