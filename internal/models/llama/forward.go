package llama

import (
	"fmt"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/ml/layers/activation"
	"github.com/gomlx/gomlx/ml/model"
	"github.com/gomlx/gomlx/ml/nn"
)

// pass builds the graph that reads some tokens. It is ordinary GoMLX, the same for every backend.
type pass struct {
	config
	scope    *model.Scope
	start    *graph.Node // the position of the first token
	cos, sin *graph.Node
	visible  *graph.Node // which places of the cache each token may see
}

// forward takes tokens, their start and the cache, which is the keys and the values
// of each layer. It returns the logits of the last token or of all, and the new cache.
func (c config) forward(scope *model.Scope, inputs []*graph.Node, all bool) []*graph.Node {
	tokens, start, cache := inputs[0], inputs[1], slices.Clone(inputs[2:])
	g, count, capacity := tokens.Graph(), tokens.Shape().Dim(0), cache[0].Shape().Dim(2)
	positions := graph.Add(graph.Iota(g, shapes.Make(dtypes.Int32, count, 1), 0), start)
	angles := graph.Mul(graph.ConvertDType(positions, dtypes.Float32), graph.Const(g, [][]float32{c.frequencies()}))
	visible := graph.LessOrEqual(graph.Iota(g, shapes.Make(dtypes.Int32, count, capacity), 1), positions)
	p := pass{c, scope, start, graph.Cos(angles), graph.Sin(angles), graph.ExpandAxes(visible, 0, 1)}

	x := float(graph.Gather(p.weight("model.embed_tokens.weight", c.Vocabulary, c.Width), graph.ExpandAxes(tokens, -1)))
	for i := range c.Layers {
		layer := fmt.Sprintf("model.layers.%d.", i)
		x = graph.Add(x, p.attention(layer+"self_attn.", p.norm(layer+"input_layernorm", x), cache[2*i:2*i+2]))
		if i == c.Layers-1 && !all {
			x = graph.Slice(x, graph.AxisElem(-1))
		}
		x = graph.Add(x, p.mlp(layer+"mlp.", p.norm(layer+"post_attention_layernorm", x)))
	}
	head := "lm_head"
	if c.Tied {
		head = "model.embed_tokens"
	}
	return append([]*graph.Node{p.dense(head, p.norm("model.norm", x), c.Vocabulary)}, cache...)
}

// attention also replaces the layer's part of the cache with one that has the new tokens.
func (p pass) attention(name string, x *graph.Node, cache []*graph.Node) *graph.Node {
	count, zero := x.Shape().Dim(0), graph.ZerosLike(p.start)
	heads := func(part string, heads int) *graph.Node {
		return graph.Transpose(graph.Reshape(p.dense(name+part, x, heads*p.HeadSize), 1, count, heads, p.HeadSize), 1, 2)
	}
	turned := func(x *graph.Node) *graph.Node { return nn.RoPE(x, p.cos, p.sin, nn.RoPEConfig{SeqAxis: 2}) }
	for i, fresh := range []*graph.Node{turned(heads("k_proj", p.KeyHeads)), heads("v_proj", p.KeyHeads)} {
		cache[i] = graph.DynamicUpdateSlice(cache[i], fresh, []*graph.Node{zero, zero, p.start, zero})
	}
	y := nn.FusedScaledDotProductAttention(turned(heads("q_proj", p.Heads)), cache[0], cache[1],
		compute.AttentionAxesLayoutBHSD, &nn.FusedSDPAConfig{Mask: p.visible})
	return p.dense(name+"o_proj", graph.Reshape(graph.Transpose(y, 1, 2), count, -1), p.Width)
}

func (p pass) mlp(name string, x *graph.Node) *graph.Node {
	gate := p.dense(name+"gate_proj", x, p.Intermediate, activation.TypeSilu)
	return p.dense(name+"down_proj", graph.Mul(gate, p.dense(name+"up_proj", x, p.Intermediate)), p.Width)
}

func (p pass) norm(name string, x *graph.Node) *graph.Node {
	return nn.RMSNorm(x, float(p.weight(name+".weight", p.Width)), []int{-1}, p.Epsilon, 0, dtypes.Float32)
}

func (p pass) dense(name string, x *graph.Node, outputs int, then ...activation.Type) *graph.Node {
	var bias *graph.Node
	if p.scope.GetVariable(name+".bias") != nil {
		bias = float(p.weight(name+".bias", outputs))
	}
	return nn.Dense(x, float(p.weight(name+".weight", outputs, x.Shape().Dim(-1))), bias, compute.DenseLayoutOutputsInput, then...)
}

// weight panics with an error, as GoMLX's ops do, which the call then returns.
func (p pass) weight(name string, dims ...int) *graph.Node {
	switch v := p.scope.GetVariable(name); {
	case v == nil:
		panic(fmt.Errorf("the checkpoint has no tensor %s", name))
	case !v.Shape().DType.IsFloat() || !slices.Equal(v.Shape().Dimensions, dims):
		panic(fmt.Errorf("tensor %s is %v, and config.json asks for floats of %v", name, v.Shape(), dims))
	default:
		return v.NodeValue(p.start)
	}
}

// float costs no memory: kiln keeps 16-bit weights as they are, and widens them as it multiplies.
func float(x *graph.Node) *graph.Node { return graph.ConvertDType(x, dtypes.Float32) }
