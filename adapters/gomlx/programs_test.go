package gomlx_test

import (
	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
	"github.com/gomlx/compute/support/testutil"
)

type (
	values = []compute.Value
	// definition gives a function's outputs from its parameters.
	definition func(f compute.Function, x values) values
)

var (
	intScalar   = shapes.Make(dtypes.Int64)
	floatScalar = shapes.Make(dtypes.Float32)
)

// floats returns the shape of a vector whose length is dynamic.
func floats(name string) shapes.Shape {
	return shapes.MakeDynamic(dtypes.Float32, []int{shapes.DynamicDim}, []string{name})
}

func define(f compute.Function, body definition, parameters ...shapes.Shape) compute.Function {
	var x values
	for _, shape := range parameters {
		x = append(x, must(f.Parameter("x", shape, nil)))
	}
	return must(f, f.Return(body(f, x), nil))
}

func closureOf(parent compute.Function, body definition, parameters ...shapes.Shape) compute.Function {
	return define(must(parent.Closure()), body, parameters...)
}

func programOf(b compute.Backend, body definition, parameters ...shapes.Shape) compute.Executable {
	return must(define(b.Builder("test").Main(), body, parameters...).Builder().Compile())
}

func scalarOf[T any](f compute.Function, x T) compute.Value { return must(f.Constant([]T{x})) }

func buffersOf(b compute.Backend, inputs ...any) (buffers []compute.Buffer) {
	for _, input := range inputs {
		buffers = append(buffers, must(testutil.ToBuffer(b, input)))
	}
	return buffers
}

func contentsOf(b compute.Backend, buffers []compute.Buffer) (contents []any) {
	for _, buffer := range buffers {
		contents = append(contents, must(testutil.FromBuffer(b, buffer)))
	}
	return contents
}

func resultsOf(b compute.Backend, e compute.Executable, inputs ...any) []any {
	return contentsOf(b, must(e.Execute(buffersOf(b, inputs...), nil, 0)))
}

func errorOf(b compute.Backend, e compute.Executable, inputs ...any) error {
	return second(e.Execute(buffersOf(b, inputs...), nil, 0))
}

// repeat applies next to a state so many times. Both closures take a counter and then the state.
func repeat(f compute.Function, times compute.Value, next definition, first values, state ...shapes.Shape) values {
	state = append([]shapes.Shape{intScalar}, state...)
	more := closureOf(f, func(f compute.Function, x values) values { return values{must(f.LessThan(x[0], times))} }, state...)
	body := closureOf(f, func(f compute.Function, x values) values {
		return append(values{must(f.Add(x[0], scalarOf(f, int64(1))))}, next(f, x)...)
	}, state...)
	return must(f.While(more, body, append(values{scalarOf(f, int64(0))}, first...)...))[1:]
}

// countUp returns 0, 1, 2, … with a length that is a value.
func countUp(f compute.Function, name string, length compute.Value) compute.Value {
	return must(f.DynamicIota(dtypes.Float32, 0, compute.DynamicDimensionSpec{Name: name, Value: length}))
}

// nonZeros returns the elements of a vector that are not zero.
func nonZeros(f compute.Function, x compute.Value) compute.Value {
	return must(f.Gather(x, must(f.NonZero(x, compute.NonZeroConfig{})), 1, nil, []int{0}, []int{0}, []int{1}, false))
}
