package main

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/dtypes/bfloat16"
	"github.com/gomlx/compute/shapes"
)

// program builds a row's graph, and returns its outputs. It panics with any error.
type program func(g *graph) []compute.Value

// graph is a function that is being built, with the buffers for its parameters.
type graph struct {
	compute.Function
	backend compute.Backend
	random  *rand.Rand
	inputs  []compute.Buffer
}

// input returns a parameter whose values suit every op: positive, and small enough for i8.
func (g *graph) input(t dtypes.DType, dims ...int) compute.Value {
	switch {
	case t.IsFloat():
		return g.inputBetween(0.25, 4, t, dims...)
	case t == dtypes.Bool:
		return g.inputBetween(0, 2, t, dims...)
	}
	return g.inputBetween(1, 100, t, dims...)
}

// inputBetween returns a parameter whose values are uniform, and below high.
func (g *graph) inputBetween(low, high float64, t dtypes.DType, dims ...int) compute.Value {
	shape := shapes.Make(t, dims...)
	flat := reflect.MakeSlice(reflect.SliceOf(t.GoType()), shape.Size(), shape.Size())
	for i := range flat.Len() {
		setNumber(flat.Index(i), low+(high-low)*g.random.Float64())
	}
	g.inputs = append(g.inputs, must(g.backend.BufferFromFlatData(0, flat.Interface(), shape)))
	return must(g.Parameter(fmt.Sprint("x", len(g.inputs)), shape, nil))
}

// closure returns a function of scalars.
func (g *graph) closure(types []dtypes.DType, body func(f compute.Function, args []compute.Value) []compute.Value) compute.Function {
	f := must(g.Closure())
	var args []compute.Value
	for i, t := range types {
		args = append(args, must(f.Parameter(fmt.Sprint("a", i), shapes.Make(t), nil)))
	}
	check(f.Return(body(f, args), nil))
	return f
}

var bf16Type = reflect.TypeFor[bfloat16.BFloat16]()

func setNumber(element reflect.Value, x float64) {
	switch {
	case element.Type() == bf16Type:
		element.SetUint(uint64(bfloat16.FromFloat64(x)))
	case element.CanFloat():
		element.SetFloat(x)
	case element.CanInt():
		element.SetInt(int64(x))
	case element.CanUint():
		element.SetUint(uint64(x))
	default:
		element.SetBool(x >= 1)
	}
}

// compile returns a function that runs the program, on the same data for every backend.
func (p program) compile(backend compute.Backend) (call func() ([]compute.Buffer, error), err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case error:
			err = cause
		default:
			panic(cause)
		}
	}()
	builder := backend.Builder("row")
	g := &graph{Function: builder.Main(), backend: backend, random: rand.New(rand.NewPCG(1, 2))}
	check(g.Return(p(g), nil))
	executable := must(builder.Compile())
	return func() ([]compute.Buffer, error) { return executable.Execute(g.inputs, nil, 0) }, nil
}

// benchmark makes the same calls as GoMLX's own benchmarks do.
func (p program) benchmark(b *testing.B, backend compute.Backend) {
	stopAt := func(err error) {
		if errors.Is(err, compute.ErrNotImplemented) {
			b.Skip(err)
		} else if err != nil {
			b.Fatal(err)
		}
	}
	call, err := p.compile(backend)
	stopAt(err)
	callAndRelease := func() {
		outputs, err := call()
		stopAt(err)
		for _, output := range outputs {
			stopAt(output.Finalize())
		}
	}
	for range 3 {
		callAndRelease()
	}
	for b.Loop() {
		callAndRelease()
	}
}

// results runs the program once, and returns each output as a flat slice.
func (p program) results(backend compute.Backend) (flats []any, err error) {
	call, err := p.compile(backend)
	if err != nil {
		return nil, err
	}
	outputs, err := call()
	for _, output := range outputs {
		flat, readErr := output.Data()
		flats, err = append(flats, clone(flat)), errors.Join(err, readErr, output.Finalize())
	}
	return flats, err
}

func clone(flat any) any {
	if flat == nil {
		return nil
	}
	return reflect.AppendSlice(reflect.Zero(reflect.TypeOf(flat)), reflect.ValueOf(flat)).Interface()
}

// compare returns an error unless two backends agree on the program's results.
func (p program) compare(ours, peer compute.Backend) error {
	got, ourErr := p.results(ours)
	want, peerErr := p.results(peer)
	err := errors.Join(ourErr, peerErr)
	for i := 0; err == nil && i < len(want); i++ {
		err = agree(got[i], want[i])
	}
	return err
}

func agree(got, want any) error {
	if reflect.TypeOf(got) != reflect.TypeOf(want) || reflect.ValueOf(got).Len() != reflect.ValueOf(want).Len() {
		return fmt.Errorf("%d of %T, but the Go backend has %d of %T", reflect.ValueOf(got).Len(), got, reflect.ValueOf(want).Len(), want)
	}
	switch want := want.(type) {
	case []float64:
		return within(1e-10, got.([]float64), want, func(x float64) float64 { return x })
	case []float32:
		return within(1e-4, got.([]float32), want, func(x float32) float64 { return float64(x) })
	case []bfloat16.BFloat16:
		return within(0.02, got.([]bfloat16.BFloat16), want, bfloat16.BFloat16.Float64)
	}
	if !reflect.DeepEqual(got, want) {
		return fmt.Errorf("the %T differs from the Go backend's", got)
	}
	return nil
}

// within allows an error that is relative, or absolute for values below 1.
func within[T any](tolerance float64, got, want []T, number func(T) float64) error {
	for i := range want {
		x, y := number(got[i]), number(want[i])
		if near := math.Abs(x-y) <= tolerance*max(1, math.Abs(y)); !near {
			return fmt.Errorf("element %d is %v, but the Go backend has %v", i, x, y)
		}
	}
	return nil
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](x T, err error) T {
	check(err)
	return x
}

func one(x compute.Value, err error) []compute.Value { return []compute.Value{must(x, err)} }

func two(x, y compute.Value, err error) []compute.Value { return []compute.Value{x, must(y, err)} }
