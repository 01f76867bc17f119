package gomlx_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/gomlx/core/autodiff"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/ml/layers/attention"
)

var headLayouts = []compute.AttentionAxesLayout{compute.AttentionAxesLayoutBHSD, compute.AttentionAxesLayoutBSHD}

// inLayout takes dimensions with the heads first.
func inLayout(layout compute.AttentionAxesLayout, dims string) string {
	d := strings.Fields(dims)
	if layout == compute.AttentionAxesLayoutBSHD && len(d) > 2 {
		d[1], d[2] = d[2], d[1]
	}
	return strings.Join(d, " ")
}

// operandAt returns an optional input, whose position is never 0.
func operandAt(x []compute.Value, i int) compute.Value {
	if i == 0 {
		return nil
	}
	return x[i]
}

// attentionOptions has the position of each optional input.
type attentionOptions struct {
	mask, bias, queries, keys int
	causal                    bool
	scale                     float64
}

func (o attentionOptions) config(x []compute.Value) *compute.ScaledDotProductAttentionConfig {
	return &compute.ScaledDotProductAttentionConfig{Mask: operandAt(x, o.mask), Bias: operandAt(x, o.bias),
		QuerySeqLen: operandAt(x, o.queries), KeyValueSeqLen: operandAt(x, o.keys), Causal: o.causal, Scale: o.scale}
}

func attend(layout compute.AttentionAxesLayout, o attentionOptions) fusedCall {
	return func(f compute.Function, x []compute.Value) ([]compute.Value, error) {
		y, _, err := f.FusedScaledDotProductAttention(x[0], x[1], x[2], layout, o.config(x))
		return results1(y, err)
	}
}

func attendBack(layout compute.AttentionAxesLayout, o attentionOptions) fusedCall {
	return func(f compute.Function, x []compute.Value) ([]compute.Value, error) {
		y, state, _ := f.FusedScaledDotProductAttention(x[0], x[1], x[2], layout, o.config(x))
		return results3(f.FusedScaledDotProductAttentionVJP(x[0], x[1], x[2], layout, o.config(x), y, state, x[len(x)-1]))
	}
}

func lengthsOf(lengths ...float64) sample {
	s := uniform(dtypes.Int32, fmt.Sprint("b", len(lengths)), 0, 0)
	s.numbers = lengths
	return s
}

func TestAttention(t *testing.T) {
	for i, dtype := range floatTypes {
		layout := headLayouts[i%2]
		heads := func(t dtypes.DType, dims string, most float64) sample {
			return uniform(t, inLayout(layout, dims), -1, most)
		}
		hidden := uniform(dtype, "q5 k7", -1, 1)
		for j := range 10 {
			hidden.numbers[j] = math.Inf(-1)
		}
		for name, c := range map[string]struct {
			attentionOptions
			more []sample
		}{
			"causal":            {attentionOptions{causal: true, scale: 0.7}, nil},
			"sparse mask":       {attentionOptions{mask: 3}, []sample{heads(dtypes.Bool, "b3 6 q5 k7", 0.2)}},
			"mask for a batch":  {attentionOptions{mask: 3}, []sample{uniform(dtypes.Bool, "b3 q5 k7", -1, 1)}},
			"infinite mask":     {attentionOptions{mask: 3, bias: 4}, []sample{hidden, heads(dtype, "1 6 q5 k7", 2)}},
			"lengths and order": {attentionOptions{causal: true, queries: 3, keys: 4}, []sample{lengthsOf(5, 2, 4), lengthsOf(3, 7, 0)}},
		} {
			inputs := append([]sample{heads(dtype, "b3 6 q5 9", 1), heads(dtype, "b3 2 k7 9", 1), heads(dtype, "b3 2 k7 9", 2)}, c.more...)
			call := attend(layout, c.attentionOptions)
			call.wantLike(t, fmt.Sprint(name, dtype), call.inFloat64(), inputs...)
			if dtype == dtypes.Float64 {
				inputs[2] = heads(dtype, "3 2 7 4", 2)
				wantSlopes(t, name, call, attendBack(layout, c.attentionOptions), inputs...)
			}
		}
	}
}

func TestAttentionIgnoresPadding(t *testing.T) {
	options := attentionOptions{queries: 3, keys: 3}
	inputs := func(padding float64) []sample {
		x := uniform(dtypes.Float32, "1 1 4 2", -1, 1)
		x.numbers[6], x.numbers[7] = padding, padding
		return []sample{x, x, x, lengthsOf(3), x}
	}
	for _, call := range []fusedCall{attend(0, options), attendBack(0, options)} {
		wantEqual(t, must(call.run(newKiln(), false, inputs(math.NaN())...))[0].numbers, must(call.run(newKiln(), false, inputs(0)...))[0].numbers)
	}
}

// The Go backend hands these to GoMLX's formula, and differentiates that.
func TestAttentionLayer(t *testing.T) {
	cases := map[string]func(x *node) []*node{}
	for name, options := range map[string]func(x *node) attention.CoreOptions{
		"mask of keys for each entry": func(x *node) attention.CoreOptions {
			return attention.CoreOptions{AttentionMask: graph.IsPositive(graph.Slice(x, graph.AxisRange(0, 2), graph.AxisRange(0, 3)))}
		},
		"mask for each key head": func(x *node) attention.CoreOptions {
			return attention.CoreOptions{AttentionMask: graph.IsPositive(graph.Reshape(graph.Slice(x, graph.AxisRange(), graph.AxisElem(0)), 1, 1, 2, 3))}
		},
		"learned bias": func(x *node) attention.CoreOptions {
			return attention.CoreOptions{AttentionBias: graph.Reshape(graph.Slice(x, graph.AxisRange(), graph.AxisRange(0, 6)), 1, 4, 3, 3)}
		},
	} {
		layer := func(x *node) *node {
			key := graph.Reshape(x, 2, 3, 2, 5)
			y, _ := attention.Core(graph.Concatenate([]*node{graph.Sin(key), key}, 2), key, graph.Cos(key), attention.LayoutBSHD, options(x))
			return y
		}
		cases[name] = withGradient(layer)
		if name == "learned bias" {
			cases["second derivative"] = withGradient(func(x *node) *node { return autodiff.Gradient(graph.ReduceAllMean(layer(x)), x)[0] })
		}
	}
	wantAsGoBackend(t, cases)
}

func TestLinearAttention(t *testing.T) {
	for i := range 30 {
		dtype, layout, options := floatTypes[i%4], headLayouts[i/4%2], i*7%16
		length := []string{"s5", "s1", "s19", "s48", "s11"}[(i+i/6)%5]
		heads := func(dims string, least, most float64) sample {
			return uniform(dtype, inLayout(layout, fmt.Sprintf(dims, length)), least, most)
		}
		fusedCall(func(f compute.Function, x []compute.Value) ([]compute.Value, error) {
			return results2(f.FusedLinearAttention(x[0], x[1], x[2], layout, &compute.FusedLinearAttentionConfig{
				LogDecay: operandAt(x, []int{0, 3, 4}[i/2%3]), Beta: operandAt(x, 5*(options&1)), InitialState: operandAt(x, 3*(options&2)),
				UseQKL2Norm: options&4 != 0, TiledKVHeads: options&8 != 0, QueryScale: float64(i%5-1) / 2, ReturnFinalState: i%5 != 0,
			}))
		}).wantAsGo(t, fmt.Sprint(i), heads("b2 2 %s 5", -1, 1), heads("b2 2 %s 5", -0.5, 0.5), heads("b2 6 %s 17", -1, 1),
			heads("b2 6 %s", -1, 0), heads("b2 6 %s 5", -1, 0), heads("b2 6 %s", 0, 1), uniform(dtypes.Float32, "b2 6 5 17", -1, 1))
	}
}

func TestRoPE(t *testing.T) {
	for i := range 12 {
		dtype, table := floatTypes[i%4], []string{"s5 9", "b2 s5 9", "1 s5 3 9"}[i%3]
		config := compute.FusedRoPEConfig{SeqAxis: 1 - i/4%2*4, Interleaved: i%5 < 2, Inverse: i%7 < 3, DimStart: i / 3}
		call := fusedCall(func(f compute.Function, x []compute.Value) ([]compute.Value, error) {
			return results1(f.FusedRoPE(x[0], x[1], x[2], config))
		})
		call.wantAsGo(t, fmt.Sprint(dtype, config), uniform(dtype, fmt.Sprint("b2 s5 3 ", 18+i/2), -1, 1), uniform(dtype, table, -1, 1), uniform(dtype, table, -1, 0.9))
	}
}
