package gomlx

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/internal/ints"
)

// FusedScaledDotProductAttentionVJP works, but is not advertised: GoMLX would then
// give a learned bias no gradient, and refuse second derivatives.
func init() {
	supports(compute.OpTypeFusedScaledDotProductAttention, compute.OpTypeFusedLinearAttention, compute.OpTypeFusedRoPE)
}

type headLayout = compute.AttentionAxesLayout

// headsFirst converts between a layout and nn's [batch, heads, positions, …], either way. x may be nil.
func headsFirst(x *graph.Node, layout headLayout) *graph.Node {
	if x.Err() != nil || layout == compute.AttentionAxesLayoutBHSD {
		return x
	}
	return graph.Transpose(x, []int{0, 2, 1, 3}[:x.Shape.Rank()]...)
}

// attention is the part of a call that is known when it is recorded.
type attention struct {
	layout headLayout
	config nn.Attention // without its nodes
	// The axes of the scores, [batch, heads, queries, keys], that the mask and the bias have.
	maskAxes, biasAxes []int
}

// newAttention also returns the operands that the other methods take.
func newAttention(query, key, values value, layout headLayout, options *compute.ScaledDotProductAttentionConfig) (attention, []value) {
	if options == nil {
		options = &compute.ScaledDotProductAttentionConfig{}
	}
	a := attention{layout: layout, config: nn.Attention{Scale: options.Scale, Causal: options.Causal}}
	// The shapes as GoMLX has them decide, so that the reading does not change with a dynamic size.
	q, mask, bias := recordedShape(query), recordedShape(options.Mask), recordedShape(options.Bias)
	if q.Rank() == 4 {
		a.maskAxes, a.biasAxes = a.scoreAxes(mask, q), a.scoreAxes(bias, q)
		// A bias is documented as having its heads first, whatever the layout.
		if bias.Rank() == 4 && repeatsOrIs(bias, 2, q, layout.SeqAxis()) && bias.Dimensions[1] > 0 && q.Dimensions[layout.HeadsAxis()]%bias.Dimensions[1] == 0 {
			a.biasAxes = []int{0, 1, 2, 3}
		}
	}
	return a, []value{query, key, values, optional(options.Mask), optional(options.Bias), optional(options.QuerySeqLen), optional(options.KeyValueSeqLen)}
}

func recordedShape(v value) shapes.Shape {
	if t, _ := v.(*tensor); t != nil {
		return t.shape
	}
	return shapes.Invalid()
}

// scoreAxes reads a mask as GoMLX's fused op does, and failing that as its formula does.
func (a attention) scoreAxes(mask, query shapes.Shape) []int {
	switch mask.Rank() {
	case 0:
		return nil
	case 1:
		return []int{3}
	case 2:
		if repeatsOrIs(mask, 0, query, a.layout.SeqAxis()) || !repeatsOrIs(mask, 0, query, 0) {
			return []int{2, 3}
		}
		return []int{0, 3}
	case 3:
		return []int{0, 2, 3}
	}
	return []int{0, a.layout.HeadsAxis(), a.layout.SeqAxis(), 3}
}

// repeatsOrIs reports whether an axis of x has size 1, or is known to be as long as an axis of y.
func repeatsOrIs(x shapes.Shape, xAxis int, y shapes.Shape, yAxis int) bool {
	size := x.Dimensions[xAxis]
	return size == 1 || size == y.Dimensions[yAxis] && (size != shapes.DynamicDim || shapes.AxisNamesCompatible(x.AxisName(xAxis), y.AxisName(yAxis)))
}

func (a attention) resultShape(x []shapes.Shape) (shapes.Shape, error) {
	switch query := x[0]; {
	case a.layout != compute.AttentionAxesLayoutBHSD && a.layout != compute.AttentionAxesLayoutBSHD:
		return query, fmt.Errorf("layout %d is unknown", a.layout)
	case slices.ContainsFunc(x[:3], func(s shapes.Shape) bool { return s.Rank() != 4 || !s.DType.IsFloat() || s.DType != query.DType }):
		return query, errors.New("the query, key and value need four axes and one float dtype")
	case x[3].Rank() > 4 || x[4].Rank() > 4:
		return query, errors.New("the mask and the bias have at most four axes")
	}
	result := x[0].Clone()
	if result.Dimensions[3] = x[2].Dimensions[3]; result.AxisName(3) != x[2].AxisName(3) {
		result.AxisNames = []string{result.AxisName(0), result.AxisName(1), result.AxisName(2), x[2].AxisName(3)}
	}
	return result, nil
}

// bind returns the composite and its operands.
func (a attention) bind(x []*graph.Node) (c nn.Attention, query, key, values *graph.Node) {
	c = a.config
	c.Mask, c.Bias, c.QueryLengths, c.KeyLengths = onAxes(x[3], 4, a.maskAxes), onAxes(x[4], 4, a.biasAxes), x[5], x[6]
	return c, headsFirst(x[0], a.layout), headsFirst(x[1], a.layout), headsFirst(x[2], a.layout)
}

// onAxes moves the axes of x, which may be nil, to their places among others of size 1.
func onAxes(x *graph.Node, rank int, axes []int) *graph.Node {
	if x == nil {
		return nil
	}
	dims := slices.Repeat([]int{1}, rank)
	for i, a := range axes {
		dims[a] = x.Shape.Dims[i]
	}
	return graph.BroadcastInDim(x, dims, axes...)
}

// FusedScaledDotProductAttention keeps no state, as its gradient works out the softmax again.
func (f *function) FusedScaledDotProductAttention(query, key, values value, layout headLayout, options *compute.ScaledDotProductAttentionConfig) (value, []value, error) {
	a, operands := newAttention(query, key, values, layout, options)
	y, err := f.apply(compute.OpTypeFusedScaledDotProductAttention, a.resultShape, func(x []*graph.Node) *graph.Node {
		c, query, key, values := a.bind(x)
		return headsFirst(c.Apply(query, key, values), layout)
	}, operands...)
	return y, nil, err
}

func (f *function) FusedScaledDotProductAttentionVJP(query, key, values value, layout headLayout, options *compute.ScaledDotProductAttentionConfig,
	_ value, _ []value, dy value) (value, value, value, error) {
	a, operands := newAttention(query, key, values, layout, options)
	return three(f.applyMany(compute.OpTypeFusedScaledDotProductAttentionVJP, func(x []shapes.Shape) ([]shapes.Shape, error) {
		y, err := a.resultShape(x)
		if dy := x[len(x)-1]; err == nil && (dy.DType != y.DType || dy.Rank() != y.Rank()) {
			err = fmt.Errorf("the result's gradient should be %v", y)
		}
		return x[:3], err
	}, func(x []*graph.Node) []*graph.Node {
		c, query, key, values := a.bind(x)
		dQuery, dKey, dValues := c.Gradient(query, key, values, headsFirst(x[len(x)-1], layout))
		return nodes(headsFirst(dQuery, layout), headsFirst(dKey, layout), headsFirst(dValues, layout))
	}, append(operands, dy)...))
}

func (f *function) FusedLinearAttention(query, key, values value, layout headLayout, options *compute.FusedLinearAttentionConfig) (value, value, error) {
	var config compute.FusedLinearAttentionConfig
	if options != nil {
		config = *options
	}
	if config.QueryScale < 0 {
		config.QueryScale = 1
	}
	return two(f.applyOptional(compute.OpTypeFusedLinearAttention, []bool{true, config.ReturnFinalState}, func(x []shapes.Shape) ([]shapes.Shape, error) {
		y, state, err := shapeinference.FusedLinearAttention(x[0], x[1], x[2], layout, x[3], x[4], x[5], config.ReturnFinalState)
		return []shapes.Shape{y, state}, err
	}, func(x []*graph.Node) []*graph.Node {
		series := func(i int) *graph.Node { return headsFirst(x[i], layout) }
		y, state := nn.LinearAttention{
			LogDecay: series(3), Beta: series(4), State: x[5],
			Scale: config.QueryScale, UnitLength: config.UseQKL2Norm, Tiled: config.TiledKVHeads,
		}.Apply(series(0), series(1), series(2))
		return nodes(headsFirst(y, layout), state)
	}, query, key, values, optional(config.LogDecay), optional(config.Beta), optional(config.InitialState)))
}

func (f *function) FusedRoPE(x, cos, sin value, config compute.FusedRoPEConfig) (value, error) {
	return f.apply(compute.OpTypeFusedRoPE, func(x []shapes.Shape) (shapes.Shape, error) {
		return shapeinference.FusedRoPE(x[0], x[1], x[2], config)
	}, func(x []*graph.Node) *graph.Node {
		// A table has the positions, or else the operand's first axes, and then the pairs.
		rank := x[0].Shape.Rank()
		axes := []int{fromEnd(config.SeqAxis, rank), rank - 1}
		if leading := x[1].Shape.Rank() - 1; leading > 1 {
			axes = append(ints.Below(leading), rank-1)
		}
		return nn.Rotary{
			Cos: onAxes(x[1], rank, axes), Sin: onAxes(x[2], rank, axes),
			Start: config.DimStart, Interleaved: config.Interleaved, Inverse: config.Inverse,
		}.Apply(x[0])
	}, x, cos, sin)
}
