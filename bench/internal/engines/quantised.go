package engines

import (
	"maps"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	host "github.com/gomlx/gomlx/core/graph"
	hostnn "github.com/gomlx/gomlx/ml/nn"

	"github.com/kiln/kiln/bench/internal/workload"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/graphcompiler/quant"
	"github.com/kiln/kiln/layouts"
)

// withKilnQuantised adds the rules of quantised programs.
func withKilnQuantised(p *workload.Program, g *graph.Graph, rules workload.Rules[*graph.Node]) workload.Rules[*graph.Node] {
	type node = *graph.Node
	grid := func(x float64) quant.Grid { return quant.Grid{Values: g.Scalar(layouts.Float32, x)} }
	zero := func(v *workload.Value) quant.Grid {
		if v.Zero == 0 {
			return quant.Grid{}
		}
		return quant.Grid{Values: g.Scalar(layouts.Int32, float64(v.Zero))}
	}
	rows := func(x node) node {
		return graph.Reshape(x, x.Shape.Size()/x.Shape.Dims[x.Shape.Rank()-1], x.Shape.Dims[x.Shape.Rank()-1])
	}
	operand := func(v *workload.Value, args []node) quant.Matrix {
		codes := p.Values[v.Args[0]]
		return quant.Matrix{Codes: rows(args[0]), Scale: grid(codes.Step), Zero: zero(codes)}
	}
	quantise := func(v *workload.Value, args []node) node {
		return graph.Reshape(quant.Quantize(rows(args[0]), grid(v.Step), zero(v), kilnTypes[v.Type]), v.Dims...)
	}
	maps.Copy(rules, workload.Rules[node]{
		workload.Quantise:   quantise,
		workload.Dequantise: func(v *workload.Value, args []node) node { return graph.Reshape(operand(v, args).Values(), v.Dims...) },
		workload.IntegerDense: func(v *workload.Value, args []node) node {
			y := quant.DotQuantized(operand(v, args), quant.Matrix{Codes: args[1], Scale: quant.Grid{Values: args[2], Block: [2]int{0, 1}}}, 0, args[3])
			if v.Type == workload.F32 {
				return y
			}
			return quantise(v, []node{y})
		},
		workload.CompressedMatMul: func(v *workload.Value, args []node) node {
			w := quant.Matrix{Codes: args[1], Scale: quant.Grid{Values: args[2], Block: [2]int{1, workload.GroupSize}}, Zero: grid(middle(v))}
			if v.Bits < 8 {
				w.Codes = nn.Unpack(args[1], v.Bits, layouts.NewShape(layouts.Uint8, v.Dims[1], args[0].Shape.Dims[1]))
			}
			return quant.Dot(args[0], w, 1)
		},
		workload.BlockMatMul: func(v *workload.Value, args []node) node {
			return quant.Dot(args[0], quant.Matrix{Codes: args[1], Format: layouts.GGML(blockTypes[v.Bits].String())}, 1)
		},
	})
	return rules
}

var blockTypes = map[int]compute.GGMLQuantType{8: compute.GGMLQ8_0, 4: compute.GGMLQ4_0}

// middle returns the zero point of compressed weights.
func middle(v *workload.Value) float64 { return float64(int(1) << (v.Bits - 1)) }

// withGoMLXQuantised adds the rules of quantised programs. It quantises and dequantises as onnx-gomlx does.
func withGoMLXQuantised(p *workload.Program, rules workload.Rules[*host.Node]) workload.Rules[*host.Node] {
	type node = *host.Node
	linear := func(g *host.Graph, v *workload.Value) *host.Quantization {
		return &host.Quantization{Scheme: compute.QuantLinear,
			Scale: host.Scalar(g, dtypes.Float32, v.Step), ZeroPoint: host.Scalar(g, gomlxTypes[v.Type], v.Zero)}
	}
	weightsOnly := func(args []node, q *host.Quantization) node {
		return hostnn.QuantizedDense(args[0], args[1], nil,
			host.QuantizedDenseConfig{WeightQuantization: q, WeightLayout: compute.DenseLayoutOutputsInput, QuantizedMatmul: true})
	}
	maps.Copy(rules, workload.Rules[node]{
		workload.Quantise: func(v *workload.Value, args []node) node {
			steps := host.AddScalar(host.Round(host.Div(args[0], host.Scalar(args[0].Graph(), dtypes.Float32, v.Step))), v.Zero)
			least, most := v.Type.Range()
			return host.ConvertDType(host.ClipScalar(steps, least, most), gomlxTypes[v.Type])
		},
		workload.Dequantise: func(v *workload.Value, args []node) node {
			codes := p.Values[v.Args[0]]
			return host.MulScalar(host.ConvertDType(host.SubScalar(host.ConvertDType(args[0], dtypes.Int32), codes.Zero), dtypes.Float32), codes.Step)
		},
		workload.IntegerDense: func(v *workload.Value, args []node) node {
			config := host.QuantizedDenseConfig{XQuantization: linear(args[0].Graph(), p.Values[v.Args[0]]),
				WeightQuantization: &host.Quantization{Scheme: compute.QuantLinear, Scale: args[2]}}
			if v.Type != workload.F32 {
				config.OutputQuantization = linear(args[0].Graph(), v)
			}
			return hostnn.QuantizedDense(args[0], args[1], args[3], config)
		},
		workload.CompressedMatMul: func(v *workload.Value, args []node) node {
			return weightsOnly(args, &host.Quantization{Scheme: compute.QuantLinear, Scale: args[2], BlockAxis: 1, BlockSize: workload.GroupSize,
				ZeroPoint: host.Scalar(args[0].Graph(), dtypes.Uint8, middle(v)), PackedDType: map[int]dtypes.DType{4: dtypes.Uint4}[v.Bits]})
		},
		workload.BlockMatMul: func(v *workload.Value, args []node) node {
			return weightsOnly(args, &host.Quantization{Scheme: compute.QuantGGML, GGMLType: blockTypes[v.Bits]})
		},
	})
	return rules
}
