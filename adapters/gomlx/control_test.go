package gomlx_test

import (
	"math"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/adapters/gomlx"
)

func TestIterationsDoNotAllocate(t *testing.T) {
	for _, shape := range []shapes.Shape{shapes.Make(dtypes.Float32, 3), floats("n")} {
		b := newKiln()
		e := programOf(b, func(f compute.Function, outer values) values {
			return repeat(f, outer[0], func(f compute.Function, x values) values {
				odd := must(f.Equal(must(f.BitwiseAnd(x[0], scalarOf(f, int64(1)))), scalarOf(f, int64(1))))
				return must(f.If(odd,
					closureOf(f, func(f compute.Function, _ values) values { return values{must(f.Add(x[1], outer[1]))} }),
					closureOf(f, func(compute.Function, values) values { return x[1:] })))
			}, outer[1:], shape)
		}, intScalar, shape)
		x := []float32{1, 2, 3}
		wantEqual(t, resultsOf(b, e, int64(1000), x), []any{[]float32{501, 1002, 1503}})
		allocations := func(iterations int64) float64 {
			inputs, least := buffersOf(b, iterations, x), math.Inf(1)
			for range 20 { // the race detector makes pools forgetful
				least = min(least, testing.AllocsPerRun(1, func() { _ = must(e.Execute(inputs, nil, 0))[0].Finalize() }))
			}
			return least
		}
		if few, many := allocations(2), allocations(200); many > few {
			t.Errorf("%v: 2 iterations allocate %v times, and 200 allocate %v times", shape, few, many)
		}
	}
}

func TestLoopWhoseStateGrows(t *testing.T) {
	b := newKiln()
	e := programOf(b, func(f compute.Function, outer values) values {
		grown := repeat(f, outer[0], func(f compute.Function, x values) values {
			return values{must(f.Concatenate(0, x[1], must(f.Neg(outer[1]))))}
		}, outer[1:], floats("history"))
		return values{grown[0], must(f.Neg(outer[1]))}
	}, intScalar, floats("n"))
	for times, want := range [][]float32{{1, 2}, {1, 2, -1, -2}, {1, 2, -1, -2, -1, -2}} {
		outputs := must(e.Execute(buffersOf(b, int64(times), []float32{1, 2}), []bool{true, true}, 0))
		overwriteRecycled(b, 2)
		wantEqual(t, contentsOf(b, outputs), []any{want, []float32{-1, -2}})
	}
}

func TestLoopWithSizesFromItsState(t *testing.T) {
	b := newKiln()
	e := programOf(b, func(f compute.Function, outer values) values {
		return repeat(f, outer[0], func(f compute.Function, x values) values {
			return values{must(f.Add(x[1], must(f.ReduceSum(countUp(f, "i", x[0])))))}
		}, values{scalarOf(f, float32(0))}, floatScalar)
	}, intScalar)
	wantEqual(t, resultsOf(b, e, int64(5)), []any{float32(0 + 0 + 1 + 3 + 6)})
}

func TestClosuresUseOuterSizesWithoutACut(t *testing.T) {
	b := newKiln()
	e := programOf(b, func(f compute.Function, outer values) values {
		length := must(f.DynamicDimensionSize(outer[1], 0))
		total := define(must(f.Builder().NewFunction("total")), func(f compute.Function, x values) values {
			return values{must(f.ReduceSum(countUp(f, "m", x[0])))}
		}, intScalar)
		return repeat(f, outer[0], func(f compute.Function, x values) values {
			sum := must(f.Call(total, must(f.Add(length, length))))[0]
			return values{must(f.Add(x[1], must(f.Add(sum, countUp(f, "n", nil)))))}
		}, outer[1:], floats("n"))
	}, intScalar, floats("n"))
	wantEqual(t, resultsOf(b, e, int64(2), []float32{10, 20}), []any{[]float32{22, 34}})
	wantEqual(t, resultsOf(b, e, int64(3), []float32{10, 20}), []any{[]float32{28, 41}})
	wantEqual(t, gomlx.Specialisations(e), []int{1})
}

func TestBranchesGuardSizes(t *testing.T) {
	// The sum of 0, 1, …, n-3, which the predicate keeps from a negative length.
	guarded := func(f compute.Function, n compute.Value) values {
		length := must(f.Sub(n, scalarOf(f, int64(2))))
		return must(f.If(must(f.GreaterOrEqual(length, scalarOf(f, int64(0)))),
			closureOf(f, func(f compute.Function, _ values) values { return values{must(f.ReduceSum(countUp(f, "m", length)))} }),
			closureOf(f, func(f compute.Function, _ values) values { return values{scalarOf(f, float32(-1))} })))
	}
	b := newKiln()
	byData := programOf(b, func(f compute.Function, x values) values { return guarded(f, x[0]) }, intScalar)
	byShape := programOf(b, func(f compute.Function, x values) values { return guarded(f, must(f.DynamicDimensionSize(x[0], 0))) }, floats("n"))
	for n, want := range map[int]float32{1: -1, 2: 0, 6: 6} {
		wantEqual(t, resultsOf(b, byData, int64(n)), []any{want})
		wantEqual(t, resultsOf(b, byShape, make([]float32, n)), []any{want})
	}
	wantEqual(t, gomlx.Specialisations(byShape), []int{3})
}

func TestCallWithACutInside(t *testing.T) {
	b := newKiln()
	e := programOf(b, func(f compute.Function, x values) values {
		compact := define(must(f.Builder().NewFunction("compact")), func(f compute.Function, x values) values {
			return values{nonZeros(f, x[0]), x[1]}
		}, floats("n"), floats("n"))
		return append(must(f.Call(compact, x[0], x[0])), x[0])
	}, floats("n"))
	x := []float32{0, 5, 0, 7}
	wantEqual(t, contentsOf(b, must(e.Execute(buffersOf(b, x), []bool{true}, 0))), []any{[]float32{5, 7}, x, x})
}

func TestControlFlowErrors(t *testing.T) {
	b := newKiln()
	f := b.Builder("test").Main()
	x, yes := must(f.Parameter("x", floatScalar, nil)), scalarOf(f, true)
	var inner compute.Value
	negate := closureOf(f, func(f compute.Function, x values) values {
		inner = must(f.Neg(x[0]))
		return values{inner}
	}, floatScalar)
	returning := func(v compute.Value) compute.Function {
		return closureOf(f, func(compute.Function, values) values { return values{v} })
	}
	foreign := define(b.Builder("other").Main(), func(_ compute.Function, x values) values { return x }, floatScalar)
	named := must(f.Builder().NewFunction("named"))

	wantError(t, second(f.Neg(inner)), "Neg", "does not belong")
	wantError(t, second(named.Neg(x)), "Neg", "does not belong")
	wantError(t, second(named.If(yes, returning(x), returning(x))), "If", "does not belong")
	wantError(t, second(f.Call(foreign, x)), "Call", "does not belong")
	wantError(t, second(f.Call(nil)), "Call", "does not belong")
	wantError(t, second(f.Call(named)), "Call", "has not returned")
	wantError(t, second(f.Call(negate, yes)), "Call", "Bool", "takes [(Float32)]")
	wantError(t, second(f.If(x, returning(x), returning(x))), "If", "Bool scalar")
	wantError(t, second(f.If(yes, returning(x), returning(yes))), "If", "the branches return")
	wantError(t, second(f.If(yes, negate, negate)), "If", "has parameters")
	wantError(t, second(f.While(negate, negate, x)), "While", "boolean")
	wantError(t, second(f.While(negate, negate)), "While", "at least one")

	e := must(define(f, func(f compute.Function, _ values) values { return must(f.Call(negate, x)) }).Builder().Compile())
	wantEqual(t, resultsOf(b, e, float32(2)), []any{float32(-2)})
}
