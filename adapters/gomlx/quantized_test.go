package gomlx_test

import (
	"fmt"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"

	"github.com/kiln/kiln/layouts"
)

// throughWeights looks rows of x[0] up by x[1], multiplies x[2] by it, and carries x[3] back.
func throughWeights(quantization func(x []compute.Value) *compute.Quantization) fusedCall {
	return func(f compute.Function, x []compute.Value) ([]compute.Value, error) {
		config := compute.FusedQuantizedDenseConfig{WeightQuantization: quantization(x), WeightLayout: compute.DenseLayoutOutputsInput}
		results, err := results2(f.FusedQuantizedDenseVJP(nil, x[0], nil, nil, x[3], config))
		return append(results, must(f.QuantizedGather(x[0], x[1], quantization(x))), must(f.FusedQuantizedDense(x[2], x[0], nil, config))), err
	}
}

func TestGGMLFormats(t *testing.T) {
	for kind := compute.GGMLQuantType(0); kind.BytesPerBlock() > 0; kind++ {
		format := layouts.GGML(kind.String())
		blocks := uniform(dtypes.Uint8, fmt.Sprint(5, 3*format.Bytes), 0, 256)
		for at := 0; at < len(blocks.numbers); at += format.Bytes {
			for _, factor := range []layouts.Factor{format.Scale, format.Offset} {
				if factor.DType.Valid() { // a top byte that makes it a float of modest size
					blocks.numbers[at+factor.At+factor.DType.Size()-1] = float64(0x3c + at%3*0x80%0x100)
				}
			}
		}
		call := throughWeights(func([]compute.Value) *compute.Quantization {
			return &compute.Quantization{Scheme: compute.QuantGGML, GGMLType: kind}
		})
		if kind == compute.GGMLQ8_K { // the Go backend does not multiply by it
			call = func(f compute.Function, x []compute.Value) ([]compute.Value, error) {
				return results1(f.QuantizedGather(x[0], x[1], &compute.Quantization{Scheme: compute.QuantGGML, GGMLType: kind}))
			}
		}
		call.wantAsGo(t, kind.String(), blocks, uniform(dtypes.Int64, "b2 3 1", 0, 5),
			uniform(dtypes.Float32, fmt.Sprint("b2 ", 3*kind.ValuesPerBlock()), -1, 1), uniform(dtypes.Float32, "b2 5", -1, 1))
	}
}

func TestScaledCodes(t *testing.T) {
	for i, c := range []struct {
		compute.Quantization
		codes, scales, zeros string
	}{
		{compute.Quantization{Scheme: compute.QuantLinear}, "7 20", "", ""},
		{compute.Quantization{Scheme: compute.QuantLinear, BlockSize: 3}, "7 20", "3 20", "3 20"},
		{compute.Quantization{Scheme: compute.QuantLinear, PackedDType: dtypes.Int4}, "7 10", "7", "7"},
		{compute.Quantization{Scheme: compute.QuantLinear, PackedDType: dtypes.Uint4, BlockAxis: 1, BlockSize: 6}, "7 10", "7 4", "7"},
		{compute.Quantization{Scheme: compute.QuantLinear, PackedDType: dtypes.Int2, BlockAxis: 1}, "7 5", "7 2", "1"},
		{compute.Quantization{Scheme: compute.QuantLinear, PackedDType: dtypes.Uint2, BlockSize: 100}, "7 5", "1 20", "1 20"},
		{compute.Quantization{Scheme: compute.QuantNF4, BlockAxis: 1}, "7 20", "7 5", ""},
		{compute.Quantization{Scheme: compute.QuantNF4, PackedDType: dtypes.Int4}, "7 10", "7", ""},
		{compute.Quantization{Scheme: compute.QuantFP4, PackedDType: dtypes.Uint4, BlockAxis: 1, BlockSize: 16}, "7 10", "7 2", ""},
	} {
		throughWeights(func(x []compute.Value) *compute.Quantization {
			q := c.Quantization
			if q.Scale = x[4]; c.zeros != "" {
				q.ZeroPoint = x[5]
			}
			return &q
		}).wantAsGo(t, fmt.Sprint(i), uniform(dtypes.Uint8, c.codes, 0, 256), uniform([]dtypes.DType{dtypes.Int32, dtypes.Uint8, dtypes.Uint64}[i%3], "n9 1", 0, 7),
			uniform(dtypes.Float32, "b3 20", -1, 1), uniform(dtypes.Float32, "b3 7", -1, 1),
			uniform([]dtypes.DType{dtypes.Float32, dtypes.BFloat16}[i%2], c.scales, 0.1, 1), uniform(dtypes.Float32, c.zeros, 0, 3))
	}
}

func TestQuantizedInputs(t *testing.T) {
	for _, c := range []struct {
		input, weight string
		bias          dtypes.DType
	}{
		{"", "1", dtypes.Int32}, {"b2 3", "7", dtypes.Int32}, {"b2 3 1", "1 7", dtypes.Float16},
		{"b2 3 4", "5 7", dtypes.Float32}, {"1 1 2", "7", dtypes.Float32}, {"300", "2 7", dtypes.Float32},
	} {
		fusedCall(func(f compute.Function, x []compute.Value) ([]compute.Value, error) {
			return results1(f.FusedQuantizedDense(x[0], x[1], x[2], compute.FusedQuantizedDenseConfig{
				XQuantization:      &compute.Quantization{Scheme: compute.QuantLinear, Scale: x[3], ZeroPoint: x[4]},
				WeightQuantization: &compute.Quantization{Scheme: compute.QuantLinear, Scale: x[5], ZeroPoint: x[6]},
			}))
		}).wantAsGo(t, fmt.Sprint(c), uniform(dtypes.Uint8, "b2 3 300", 200, 256), uniform(dtypes.Int8, "300 7", -128, -100), uniform(c.bias, "7", -500, 500),
			uniform(dtypes.Float32, c.input, 0.01, 0.02), uniform(dtypes.Float32, c.input, 0, 9), uniform(dtypes.Float32, c.weight, 0.1, 0.2), uniform(dtypes.Int8, c.weight, 0, 127))
	}
}
