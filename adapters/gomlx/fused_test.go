package gomlx_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/dtypes/bfloat16"
	"github.com/gomlx/compute/dtypes/float16"
	"github.com/gomlx/compute/shapes"
)

var floatTypes = []dtypes.DType{dtypes.Float32, dtypes.Float64, dtypes.Float16, dtypes.BFloat16}

// sample is an input of a fusedCall.
type sample struct {
	static, dynamic shapes.Shape
	numbers         []float64
}

// uniform returns seeded numbers in a range. Its dimensions are such as "b3 5":
// a letter names an axis that may be dynamic.
func uniform(t dtypes.DType, dims string, least, most float64) sample {
	var sizes, symbolic []int
	var names []string
	for field := range strings.FieldsSeq(dims) {
		name := strings.TrimRight(field, "0123456789")
		size := must(strconv.Atoi(field[len(name):]))
		if sizes, symbolic, names = append(sizes, size), append(symbolic, size), append(names, name); name != "" {
			symbolic[len(symbolic)-1] = shapes.DynamicDim
		}
	}
	s := sample{static: shapes.Make(t, sizes...), dynamic: shapes.Make(t, sizes...)}
	if !slices.Equal(sizes, symbolic) {
		s.dynamic = shapes.MakeDynamic(t, symbolic, names)
	}
	random := rand.New(rand.NewPCG(uint64(s.static.Size()), math.Float64bits(least+2*most)))
	for range s.static.Size() {
		s.numbers = append(s.numbers, least+(most-least)*random.Float64())
	}
	return s
}

func (s sample) flat() any {
	flat := reflect.MakeSlice(reflect.SliceOf(s.static.DType.GoType()), len(s.numbers), len(s.numbers))
	for i, x := range s.numbers {
		var element any = x
		switch s.static.DType {
		case dtypes.Bool:
			element = x > 0
		case dtypes.Float16:
			element = float16.FromFloat32(float32(x))
		case dtypes.BFloat16:
			element = bfloat16.FromFloat32(float32(x))
		}
		flat.Index(i).Set(reflect.ValueOf(element).Convert(flat.Type().Elem()))
	}
	return flat.Interface()
}

// fusedCall builds an op on parameters.
type fusedCall func(f compute.Function, x []compute.Value) ([]compute.Value, error)

func results1(a compute.Value, err error) ([]compute.Value, error) { return []compute.Value{a}, err }

func results2(a, b compute.Value, err error) ([]compute.Value, error) {
	return []compute.Value{a, b}, err
}

func results3(a, b, c compute.Value, err error) ([]compute.Value, error) {
	return []compute.Value{a, b, c}, err
}

// run returns the results that are not nil.
func (call fusedCall) run(b compute.Backend, dynamic bool, inputs ...sample) (outputs []sample, err error) {
	builder := b.Builder("fused")
	f := builder.Main()
	var parameters, wide []compute.Value
	var buffers []compute.Buffer
	var types []dtypes.DType
	for i, x := range inputs {
		shape := x.static
		if dynamic {
			shape = x.dynamic
		}
		parameters = append(parameters, must(f.Parameter(strconv.Itoa(i), shape, nil)))
		buffers = append(buffers, must(b.BufferFromFlatData(0, x.flat(), x.static)))
	}
	results, err := call(f, parameters)
	if err != nil {
		return nil, err
	}
	results = slices.DeleteFunc(results, func(y compute.Value) bool { return y == nil })
	for _, y := range results {
		wide, types = append(wide, must(f.ConvertDType(y, dtypes.Float64))), append(types, must(f.Shape(y)).DType)
	}
	if err := f.Return(wide, nil); err != nil {
		return nil, err
	}
	executable := must(builder.Compile())
	defer executable.Finalize()
	buffers, err = executable.Execute(buffers, nil, 0)
	for i, buffer := range buffers {
		shape := shapes.Make(types[i], must(buffer.Shape()).Dimensions...)
		outputs = append(outputs, sample{static: shape, numbers: make([]float64, shape.Size())})
		err = buffer.ToFlatData(outputs[i].numbers)
	}
	return outputs, err
}

// wantLike compares kiln, with static and then dynamic shapes, with a call on the Go backend.
func (call fusedCall) wantLike(t *testing.T, name string, reference fusedCall, inputs ...sample) {
	t.Helper()
	want, err := reference.run(goBackend, false, inputs...)
	if err != nil {
		t.Fatalf("%s on the Go backend: %v", name, err)
	}
	for _, dynamic := range []bool{false, true} {
		got, err := call.run(newKiln(), dynamic, inputs...)
		if err != nil || len(got) != len(want) {
			t.Errorf("%s, dynamic %v: %d results, want %d; error %v", name, dynamic, len(got), len(want), err)
			continue
		}
		for i := range want {
			wantSample(t, fmt.Sprintf("%s, dynamic %v, result %d", name, dynamic, i), got[i], want[i])
		}
	}
}

func (call fusedCall) wantAsGo(t *testing.T, name string, inputs ...sample) {
	t.Helper()
	call.wantLike(t, name, call, inputs...)
}

// wantSample allows, relative to the largest element, one rounding of a 16-bit float on
// each side, and the error of the Go backend's fast exponential in the wider ones.
func wantSample(t *testing.T, name string, got, want sample) {
	t.Helper()
	if !got.static.Equal(want.static) {
		t.Errorf("%s: got %v, want %v", name, got.static, want.static)
		return
	}
	largest := 0.0
	for _, x := range want.numbers {
		largest = max(largest, math.Abs(x))
	}
	limit := largest * map[dtypes.DType]float64{dtypes.Float64: 1e-12, dtypes.Float32: 1e-5, dtypes.Float16: 0x1p-10, dtypes.BFloat16: 0x1p-7}[want.static.DType]
	for i, x := range want.numbers {
		if !(math.Abs(got.numbers[i]-x) <= limit) {
			t.Errorf("%s: element %d of %v is %v, want %v", name, i, want.static, got.numbers[i], x)
			return
		}
	}
}

// wantSlopes compares gradients, by the first inputs, with central differences
// along a random direction. backward takes the result's gradient after the inputs.
func wantSlopes(t *testing.T, name string, forward, backward fusedCall, inputs ...sample) {
	t.Helper()
	const step = 1e-6
	b := newKiln()
	random := func(shape shapes.Shape, most float64) sample {
		return uniform(dtypes.Float64, strings.Trim(fmt.Sprint(shape.Dimensions), "[]"), -1.5, most)
	}
	dot := func(x, y sample) (sum float64) {
		for i := range x.numbers {
			sum += x.numbers[i] * y.numbers[i]
		}
		return sum
	}
	dy := random(must(forward.run(b, false, inputs...))[0].static, 1.25)
	for i, gradient := range must(backward.run(b, false, append(slices.Clone(inputs), dy)...)) {
		direction := random(inputs[i].static, 1.75)
		loss := func(distance float64) float64 {
			moved := slices.Clone(inputs)
			moved[i].numbers = slices.Clone(inputs[i].numbers)
			for j, d := range direction.numbers {
				moved[i].numbers[j] += distance * d
			}
			return dot(must(forward.run(b, false, moved...))[0], dy)
		}
		if got, want := dot(gradient, direction), (loss(step)-loss(-step))/(2*step); !(math.Abs(got-want) < 1e-6) {
			t.Errorf("%s: the slope by input %d is %v, want %v", name, i, got, want)
		}
	}
}

// inFloat64 does a call on wider inputs, and gives its results the type of the first.
func (call fusedCall) inFloat64() fusedCall {
	return func(f compute.Function, x []compute.Value) ([]compute.Value, error) {
		t := must(f.Shape(x[0])).DType
		for i := range x {
			if must(f.Shape(x[i])).DType.IsFloat() {
				x[i] = must(f.ConvertDType(x[i], dtypes.Float64))
			}
		}
		results, err := call(f, x)
		for i, y := range results {
			if err == nil && y != nil {
				results[i] = must(f.ConvertDType(y, t))
			}
		}
		return results, err
	}
}

func TestFusedActivations(t *testing.T) {
	for _, kind := range compute.ActivationTypeValues() {
		config, width := compute.ActivationConfig{Type: kind}, "38"
		switch kind {
		case compute.ActivationSoftplus:
			config.Beta = 2.5
		case compute.ActivationSwiGLU:
			width = "19"
		}
		call := fusedCall(func(f compute.Function, x []compute.Value) ([]compute.Value, error) {
			dx, err := f.FusedActivationVJP(nil, x[0], x[1], config)
			return results2(must(f.FusedActivation(x[0], config)), dx, err)
		})
		for _, dtype := range floatTypes {
			call.wantLike(t, fmt.Sprint(kind, dtype), call.inFloat64(), uniform(dtype, "b3 38", -4, 4), uniform(dtype, "b3 "+width, -1, 1))
		}
	}
}

func TestFusedSoftmax(t *testing.T) {
	for axis, dtype := range floatTypes {
		call := fusedCall(func(f compute.Function, x []compute.Value) ([]compute.Value, error) {
			return results1(f.FusedSoftmax(x[0], axis))
		})
		call.wantLike(t, fmt.Sprint(axis, dtype), call.inFloat64(), uniform(dtype, "b3 5 s2 19", 90, 100))
	}
}

func normCalls(config compute.FusedLayerNormConfig) (forward, backward fusedCall) {
	forward = func(f compute.Function, x []compute.Value) ([]compute.Value, error) {
		return results1(f.FusedLayerNorm(x[0], x[1], x[2], config))
	}
	return forward, func(f compute.Function, x []compute.Value) ([]compute.Value, error) {
		return results3(f.FusedLayerNormVJP(x[0], x[3], x[1], x[2], config))
	}
}

func TestFusedNorms(t *testing.T) {
	for _, dtype := range floatTypes {
		// bf16 cannot hold 259, nor f16 the epsilon.
		for parameters, axes := range map[string][]int{"259": nil, "5 259": {1, -1}, "1 5 1": {1}} {
			forward, backward := normCalls(compute.FusedLayerNormConfig{Axes: axes, Epsilon: 1e-8})
			inputs := []sample{uniform(dtype, "b3 5 259", 0, 1e-3), uniform(dtype, parameters, 1, 2), uniform(dtype, parameters, -1, 1)}
			forward.wantLike(t, fmt.Sprint(dtype, axes), forward.inFloat64(), inputs...)
			backward.wantLike(t, fmt.Sprint("gradient ", dtype, axes), backward.inFloat64(), append(inputs, uniform(dtype, "b3 5 259", -1, 2))...)
		}
	}
	for parameters, config := range map[string]compute.FusedLayerNormConfig{
		"3 7":   {Axes: []int{2, 0}, GammaOffset: 1},
		"5":     {Axes: []int{1}, RMSNorm: true, GammaOffset: 0.5, Epsilon: 0.25},
		"":      {RMSNorm: true},
		"3 1 7": {},
	} {
		forward, backward := normCalls(config)
		wantSlopes(t, fmt.Sprint(config), forward, backward,
			uniform(dtypes.Float64, "3 5 7", -1, 2), uniform(dtypes.Float64, parameters, 1, 2), uniform(dtypes.Float64, parameters, -1, 1))
	}
}

func TestFusedDense(t *testing.T) {
	for _, dtype := range floatTypes {
		for weight, layout := range map[string]compute.DenseLayout{"19 3 7": compute.DenseLayoutInputOutputs, "3 7 19": compute.DenseLayoutOutputsInput} {
			config := compute.DenseConfig{WeightLayout: layout, Activation: compute.ActivationConfig{Type: compute.ActivationLeakyRelu}}
			call := fusedCall(func(f compute.Function, x []compute.Value) ([]compute.Value, error) {
				y := must(f.FusedDense(x[0], x[1], x[2], config))
				gradients, err := results3(f.FusedDenseVJP(x[0], x[1], x[2], y, x[3], config))
				return append(gradients, y, must(f.FusedDense(x[0], x[1], nil, config))), err
			})
			call.wantLike(t, fmt.Sprint(dtype, layout), call.inFloat64(),
				uniform(dtype, "b2 s5 19", -1, 1), uniform(dtype, weight, -1, 1), uniform(dtype, "21", -1, 1), uniform(dtype, "b2 s5 3 7", -1, 1))
		}
		project := fusedCall(func(f compute.Function, x []compute.Value) ([]compute.Value, error) {
			return results3(f.FusedAttentionQKVProjection(x[0], x[1], x[2], nil, x[3], 18, 3))
		})
		project.wantLike(t, fmt.Sprint("projection ", dtype), project.inFloat64(),
			uniform(dtype, "b5 19", -1, 1), uniform(dtype, "19 24", -1, 1), uniform(dtype, "18", -1, 1), uniform(dtype, "3", -1, 1))
	}
}

func TestFusedErrors(t *testing.T) {
	matrix, heads := uniform(dtypes.Float32, "3 4", 0, 1), uniform(dtypes.Float32, "1 4 3 2", 0, 1)
	norm := func(axes ...int) fusedCall {
		forward, _ := normCalls(compute.FusedLayerNormConfig{Axes: axes})
		return forward
	}
	for words, c := range map[string]struct {
		call   fusedCall
		inputs []sample
	}{
		"FusedLayerNorm|out of range": {norm(2), []sample{matrix, matrix, matrix}},
		"FusedLayerNorm|repeated":     {norm(1, -1), []sample{matrix, matrix, matrix}},
		"FusedLayerNorm|f32[5]":       {norm(), []sample{matrix, matrix, uniform(dtypes.Float32, "5", 0, 1)}},
		"Attention|four axes":         {attend(0, attentionOptions{}), []sample{heads, matrix, heads}},
		"Attention|layout 2":          {attend(2, attentionOptions{}), []sample{heads, heads, heads}},
		"Attention|do not divide":     {attend(0, attentionOptions{}), []sample{uniform(dtypes.Float32, "1 3 3 2", 0, 1), heads, heads}},
		"Attention|broadcast":         {attend(0, attentionOptions{mask: 3}), []sample{heads, heads, heads, matrix}},
		"Attention|lengths":           {attend(0, attentionOptions{keys: 3}), []sample{heads, heads, heads, matrix}},
		"Projection|columns": {func(f compute.Function, x []compute.Value) ([]compute.Value, error) {
			return results3(f.FusedAttentionQKVProjection(x[0], x[0], nil, nil, nil, 1, 1))
		}, []sample{matrix}},
		"FusedSoftmax|axis -1": {func(f compute.Function, x []compute.Value) ([]compute.Value, error) {
			return results1(f.FusedSoftmax(x[0], -1))
		}, []sample{matrix}},
	} {
		wantError(t, second(c.call.run(newKiln(), false, c.inputs...)), strings.Split(words, "|")...)
	}
}
