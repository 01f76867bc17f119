package gomlx_test

import (
	"reflect"
	"slices"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
)

func addressOf(b compute.Buffer) uintptr { return reflect.ValueOf(must(b.Data())).Pointer() }

func increment(f compute.Function, x values) values {
	return values{must(f.Add(x[0], scalarOf(f, float32(1))))}
}

func TestOnlyDonatedInputsAreUpdatedInPlace(t *testing.T) {
	b := newKiln()
	row := shapes.Make(dtypes.Float32, 1, 2)
	store := func(f compute.Function, x values) values {
		return values{must(f.DynamicUpdateSlice(x[0], x[1], values{x[2], scalarOf(f, int64(0))}))}
	}
	for _, cache := range []shapes.Shape{
		shapes.Make(dtypes.Float32, 3, 2),
		shapes.MakeDynamic(dtypes.Float32, []int{shapes.DynamicDim, 2}, []string{"capacity", ""}),
	} {
		for _, c := range []struct {
			body definition
			want [][]float32
		}{
			{increment, [][]float32{{2, 3}, {4, 5}, {6, 7}}},
			{store, [][]float32{{1, 2}, {8, 9}, {5, 6}}},
		} {
			e, old := programOf(b, c.body, cache, row, intScalar), [][]float32{{1, 2}, {3, 4}, {5, 6}}
			inputs := buffersOf(b, old, [][]float32{{8, 9}}, int64(1))
			address := addressOf(inputs[0])
			for _, donate := range []bool{false, true} {
				wantEqual(t, contentsOf(b, inputs[:1]), []any{old})
				outputs := must(e.Execute(inputs, []bool{donate, false, false}, 0))
				wantEqual(t, contentsOf(b, outputs), []any{c.want})
				if reused := addressOf(outputs[0]) == address; reused != donate {
					t.Errorf("%v: donate is %v, and the memory's being reused is %v", cache, donate, reused)
				}
			}
		}
	}
}

func TestDonationSparesBuffersInUse(t *testing.T) {
	b := newKiln()
	vector, x := shapes.Make(dtypes.Float32, 3), []float32{1, 2, 3}

	inputs := buffersOf(b, x)
	constant := must(b.Builder("first").Main().ConstantFromBuffer(inputs[0], false))
	wantEqual(t, contentsOf(b, must(programOf(b, increment, vector).Execute(inputs, []bool{true}, 0))), []any{[]float32{2, 3, 4}})
	wantEqual(t, resultsOf(b, programOf(b, func(compute.Function, values) values { return values{constant} })), []any{x})

	both := programOf(b, func(f compute.Function, x values) values {
		return append(increment(f, x), must(f.Reverse(x[1], 0)))
	}, vector, vector)
	for _, donate := range [][]bool{{true, false}, {false, true}, {true, true}} {
		twice := slices.Repeat(buffersOf(b, x), 2)
		wantEqual(t, contentsOf(b, must(both.Execute(twice, donate, 0))), []any{[]float32{2, 3, 4}, []float32{3, 2, 1}})
		wantError(t, second(twice[0].Data()), "donated")
	}
}

func TestDonationSparesAConcurrentCall(t *testing.T) {
	const size = 1 << 16
	b := newKiln()
	update := programOf(b, increment, shapes.Make(dtypes.Float32, size))
	sum := compile(t, b, size, func(f compute.Function, x compute.Value) (compute.Value, error) { return f.ReduceSum(x) })
	for range 10 {
		inputs, donated := []compute.Buffer{filled(b, size, 1)}, make(chan error)
		go func() { donated <- second(update.Execute(inputs, []bool{true}, 0)) }()
		for {
			outputs, err := sum.Execute(inputs, nil, 0)
			if err != nil {
				wantError(t, err, "donated")
				break
			}
			wantEqual(t, contentsOf(b, outputs), []any{float32(size)})
		}
		if err := <-donated; err != nil {
			t.Fatal(err)
		}
	}
}
