package gomlx

import (
	"slices"
	"sync"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/graphcompiler/quant"
	"github.com/kiln/kiln/layouts"
)

func init() {
	supports(compute.OpTypeQuantizedGather, compute.OpTypeFusedQuantizedDense, compute.OpTypeFusedQuantizedDenseVJP)
}

// quantization is a copy of the host's, and may be nil. Its methods take a list
// that starts with the shapes or nodes of its operands.
type quantization struct{ *compute.Quantization }

func quantizationOf(q *compute.Quantization) quantization {
	if q == nil {
		return quantization{}
	}
	return quantization{new(*q)}
}

func (q quantization) operands() []value {
	if q.Quantization == nil {
		return []value{absent{}, absent{}}
	}
	return []value{optional(q.Scale), optional(q.ZeroPoint)}
}

func (q quantization) shapes(x []shapes.Shape) *shapeinference.QuantizationShapes {
	if q.Quantization == nil {
		return nil
	}
	return &shapeinference.QuantizationShapes{
		Scheme: q.Scheme, Scale: x[0], ZeroPoint: x[1], BlockAxis: q.BlockAxis, BlockSize: q.BlockSize,
		GGMLType: q.GGMLType, QuantizedDType: q.QuantizedDType, PackedDType: q.PackedDType,
	}
}

// matrix returns the numbers that codes stand for, given the sizes of the blocks of the scale and the zero point.
func (q quantization) matrix(codes *graph.Node, x []*graph.Node, scale, zero [2]int) quant.Matrix {
	m := quant.Matrix{Codes: codes, Scale: quant.Grid{Values: x[0], Block: scale}, Zero: quant.Grid{Values: x[1], Block: zero}}
	if q.Quantization == nil {
		return m
	}
	if t := q.PackedDType; isPacked(t) {
		m.Codes = unpack(codes, shapes.Make(t, codes.Shape.Dims[0], codes.Shape.Dims[1]*t.ValuesPerStorageUnit()))
	}
	switch q.Scheme {
	case compute.QuantNF4:
		m.Levels = compute.NF4LookupTable[:]
	case compute.QuantFP4:
		m.Levels = compute.FP4E2M1LookupTable[:]
	case compute.QuantGGML:
		m.Format = layouts.GGML(q.GGMLType.String())
	}
	return m
}

func weightBlock(l shapeinference.BlockParamLayout) [2]int {
	return [2]int{l.RowBlockSize, l.ColBlockSize}
}

func activationBlock(l shapeinference.ActivationParamLayout) [2]int {
	if l.Kind == shapeinference.ActParamPerRow || l.Kind == shapeinference.ActParamPerRowColBlock {
		return [2]int{1, l.ColBlockSize}
	}
	return [2]int{0, l.ColBlockSize}
}

// asMatrix merges all axes of x but the last.
func asMatrix(x *graph.Node) *graph.Node {
	if bad := graph.Failed(x); bad != nil {
		return bad
	}
	last := x.Shape.Rank() - 1
	return graph.Reshape(x, layouts.Product(x.Shape.Dims[:last]), x.Shape.Dims[last])
}

// withRowsOf is the inverse of asMatrix(like), for a matrix of any width.
func withRowsOf(matrix, like *graph.Node) *graph.Node {
	if bad := graph.Failed(matrix); bad != nil {
		return bad
	}
	return graph.Reshape(matrix, slices.Concat(like.Shape.Dims[:like.Shape.Rank()-1], matrix.Shape.Dims[1:])...)
}

// The ops below keep the blocks that their shape rule finds when they are recorded.
// Once sizes are bound, a scale for each row could pass for one for each column.

func (f *function) QuantizedGather(table, indices value, options *compute.Quantization) (value, error) {
	q := quantizationOf(options)
	var info shapeinference.QuantizedGatherInfo
	var recorded sync.Once
	return f.apply(compute.OpTypeQuantizedGather, func(x []shapes.Shape) (shapes.Shape, error) {
		found, err := shapeinference.QuantizedGatherWithInfo(x[0], x[1], q.shapes(x[2:]))
		recorded.Do(func() { info = found })
		return found.OutputShape, err
	}, func(x []*graph.Node) *graph.Node {
		m := q.matrix(x[0], x[2:], weightBlock(info.ScaleLayout), weightBlock(info.ZeroPointLayout))
		m = m.TakeRows(x[1])
		if t := kilnType(info.OutputShape.DType); t.Is(layouts.Float) {
			return withRowsOf(graph.Convert(m.Values(), t), x[1])
		}
		return withRowsOf(m.Codes, x[1])
	}, append([]value{table, indices}, q.operands()...)...)
}

// quantizedDense is a call's options. Its operands start with the scales and zero
// points of the weight, the input and the output, and then the weight and the bias.
type quantizedDense struct {
	weight, input, output quantization
	config                compute.FusedQuantizedDenseConfig
	info                  shapeinference.QuantizedDenseInfo
	recorded              sync.Once
}

const (
	weightScaleAt, inputScaleAt, outputScaleAt = 0, 2, 4
	weightAt, biasAt, inputAt, resultAt, dyAt  = 6, 7, 8, 9, 10
)

func newQuantizedDense(config compute.FusedQuantizedDenseConfig, operands ...value) (*quantizedDense, []value) {
	d := &quantizedDense{config: config,
		weight: quantizationOf(config.WeightQuantization), input: quantizationOf(config.XQuantization), output: quantizationOf(config.OutputQuantization)}
	return d, slices.Concat(d.weight.operands(), d.input.operands(), d.output.operands(), operands)
}

func (d *quantizedDense) shapes(x []shapes.Shape) shapeinference.QuantizedDenseConfigShapes {
	return shapeinference.QuantizedDenseConfigShapes{
		WeightQuantization: d.weight.shapes(x[weightScaleAt:]), XQuantization: d.input.shapes(x[inputScaleAt:]),
		OutputQuantization: d.output.shapes(x[outputScaleAt:]), Activation: d.config.Activation, WeightLayout: d.config.WeightLayout,
	}
}

func (d *quantizedDense) infer(input shapes.Shape, x []shapes.Shape) (shapes.Shape, error) {
	found, err := shapeinference.FusedQuantizedDenseWithInfo(input, x[weightAt], x[biasAt], d.shapes(x))
	d.recorded.Do(func() { d.info = found })
	return found.OutputShape, err
}

func (d *quantizedDense) weights(x []*graph.Node) (w quant.Matrix, inputAxis int) {
	if d.config.WeightLayout == compute.DenseLayoutOutputsInput {
		inputAxis = 1
	}
	return d.weight.matrix(x[weightAt], x[weightScaleAt:], weightBlock(d.info.WeightScaleLayout), weightBlock(d.info.WeightZeroPointLayout)), inputAxis
}

// affine returns the Float32 matrix that the activation takes.
func (d *quantizedDense) affine(x []*graph.Node) *graph.Node {
	w, axis := d.weights(x)
	input, bias := asMatrix(x[inputAt]), x[biasAt]
	if d.input.Quantization != nil {
		codes := d.input.matrix(input, x[inputScaleAt:], activationBlock(d.info.XScaleLayout), activationBlock(d.info.XZeroPointLayout))
		return quant.DotQuantized(codes, w, axis, bias)
	}
	dot := quant.Dot
	const fewWeights = 4096 // for which rounding would cost accuracy and save no time
	if d.config.QuantizedMatmul && input.Err() == nil && input.Shape.Dims[1]*d.info.OutputShape.Dim(-1) >= fewWeights {
		dot = quant.DotRounded
	}
	y := dot(input, w, axis)
	if d.output.Quantization != nil { // Dot may scale after it sums, which would move the ties of rounding
		y = nn.Dense{Weight: w.Values(), Transposed: axis == 1}.Apply(nn.Widen(input))
	}
	if bias == nil {
		return y
	}
	return graph.Add(y, nn.Widen(bias))
}

// FusedQuantizedDense quantises floats only with the hint QuantizedMatmul, which allows it.
func (f *function) FusedQuantizedDense(x, weight, bias value, config compute.FusedQuantizedDenseConfig) (value, error) {
	const op = compute.OpTypeFusedQuantizedDense
	a, err := activationFor(config.Activation)
	if err != nil {
		return nil, failed(op, err)
	}
	d, operands := newQuantizedDense(config, weight, optional(bias), x)
	return f.apply(op, func(x []shapes.Shape) (shapes.Shape, error) { return d.infer(x[inputAt], x) }, func(x []*graph.Node) *graph.Node {
		y, t := a.of(d.affine(x)), kilnType(d.info.OutputShape.DType)
		if d.output.Quantization != nil {
			y = quant.Quantize(y, quant.Grid{Values: x[outputScaleAt], Block: activationBlock(d.info.OutputScaleLayout)},
				quant.Grid{Values: x[outputScaleAt+1], Block: activationBlock(d.info.OutputZeroPointLayout)}, t)
		}
		return withRowsOf(graph.Convert(y, t), x[inputAt])
	}, operands...)
}

func (f *function) FusedQuantizedDenseVJP(x, weight, bias, y, dy value, config compute.FusedQuantizedDenseConfig) (value, value, error) {
	const op = compute.OpTypeFusedQuantizedDenseVJP
	a, err := activationFor(config.Activation)
	if err != nil {
		return nil, nil, failed(op, err)
	}
	d, operands := newQuantizedDense(config, weight, optional(bias), optional(x), optional(y), dy)
	return two(f.applyOptional(op, []bool{true, bias != nil}, func(x []shapes.Shape) ([]shapes.Shape, error) {
		dx, dBias, err := shapeinference.FusedQuantizedDenseVJP(x[inputAt], x[weightAt], x[biasAt], x[resultAt], x[dyAt], d.shapes(x))
		if err == nil {
			_, err = d.infer(dx, x)
		}
		return []shapes.Shape{dx, dBias}, err
	}, func(x []*graph.Node) []*graph.Node {
		dy := nn.Widen(x[dyAt])
		if x[resultAt] != nil {
			dy = a.back(x[resultAt], dy)
		}
		w, inputAxis := d.weights(x)
		dx, dBias := quant.Dot(asMatrix(dy), w, 1-inputAxis), graph.Reduce(graph.OpAdd, asMatrix(dy), 0)
		return nodes(withRowsOf(nn.ConvertLike(dx, x[dyAt]), x[dyAt]), nn.ConvertLike(dBias, x[dyAt]))
	}, operands...))
}
