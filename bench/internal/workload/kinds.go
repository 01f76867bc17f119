package workload

import "fmt"

// kind is a family of workloads. If sizes ends in "…", more may follow.
type kind struct {
	sizes  string
	define func(p *Program, sizes []int) error
}

var kinds = map[string]kind{
	"mlp":         {"batch, width, width…", mlp},
	"gated":       {"tokens, hidden, intermediate", gated},
	"attn":        {"batch, heads, sequence, head size", attn},
	"encoder":     {"batch, sequence, width, heads, feed-forward", encoder},
	"chain":       {"rows, columns", chain},
	"train":       {"batch, width, width…", train},
	"cnn":         {"batch, side, channels, channels…", cnn},
	"lstm":        {"batch, steps, inputs, hidden", lstm},
	"transformer": {"batch, sequence, width, heads, feed-forward, layers", transformer},
	"conv":        {"batch, side, channels", conv},
	"resnet":      {"batch, side, layers", resnet},
	"mobile":      {"batch, side, channels, expanded channels", mobile},
	"gnn":         {"vertices, edges, features", gnn},
	"kmeans":      {"points, features, centres", kmeans},
	"distances":   {"rows, other rows, features", distances},
	"nbody":       {"bodies", nbody},
	"regression":  {"rows, features, steps", regression},
	"moe":         {"tokens, hidden, intermediate, experts", moe},
	"routed":      {"tokens, hidden, intermediate, experts", routed},
	"stencil":     {"rows, columns, steps", stencil},
	"tabular":     {"batch, fields, vocabulary, embedding, hidden", tabular},
	"kan":         {"batch, width, width…", kan},
}

func mlp(p *Program, sizes []int) error {
	if p.scheme != nil {
		p.Output = p.integerMLP(sizes)
	} else {
		p.Output = p.layers(p.input(sizes[:2]...), sizes[2:])
	}
	return nil
}

// gated is Llama's MLP block.
func gated(p *Program, sizes []int) error {
	tokens, hidden, intermediate := sizes[0], sizes[1], sizes[2]
	x := p.input(tokens, hidden)
	normed := p.rmsNorm(x)
	gate, up := p.project(normed, intermediate), p.project(normed, intermediate)
	p.Output = p.apply(Add, p.project(p.fused(SwiGLU, p.apply(Mul, p.silu(gate), up), gate, up), hidden), x)
	return p.scheme.checkDepths(hidden, intermediate)
}

func attn(p *Program, sizes []int) error {
	if p.scheme != nil {
		p.Output = p.integerAttention(sizes)
	} else {
		p.Output = p.attention(p.input(sizes...), p.input(sizes...), p.input(sizes...))
	}
	return nil
}

// encoder is one layer of BERT.
func encoder(p *Program, sizes []int) error {
	return p.encode(sizes, 1, GELU)
}

// encode makes the output that of some transformer layers.
func (p *Program) encode(sizes []int, layers int, activation Op) error {
	if width, heads := sizes[2], sizes[3]; width%heads != 0 {
		return fmt.Errorf("%d heads do not divide the width %d", heads, width)
	}
	p.Output = p.input(sizes[0]*sizes[1], sizes[2])
	for range layers {
		p.Output = p.encoderLayer(p.Output, sizes, activation)
	}
	return nil
}

func (p *Program) encoderLayer(x ID, sizes []int, activation Op) ID {
	batch, sequence, width, heads, feedForward := sizes[0], sizes[1], sizes[2], sizes[3], sizes[4]
	byHead := func() ID {
		return p.transpose(p.shaped(Reshape, []int{batch, sequence, heads, width / heads}, p.dense(x, width)), 0, 2, 1, 3)
	}
	mixed := p.shaped(Reshape, p.dims(x), p.transpose(p.attention(byHead(), byHead(), byHead()), 0, 2, 1, 3))
	y := p.layerNorm(p.apply(Add, p.dense(mixed, width), x))
	return p.layerNorm(p.apply(Add, p.dense(p.apply(activation, p.dense(y, feedForward)), width), y))
}

func chain(p *Program, sizes []int) error {
	a, b := p.input(sizes...), p.input(sizes...)
	sum := p.apply(Add, p.apply(Mul, p.apply(Tanh, a), b), p.apply(Mul, p.apply(Sigmoid, b), a))
	p.Output = p.apply(Softmax, p.standardise(sum))
	return nil
}

// gnn passes a message along each edge. The edges are inputs, so that no engine
// can sort them beforehand.
func gnn(p *Program, sizes []int) error {
	vertices, edges, features := sizes[0], sizes[1], sizes[2]
	x := p.input(vertices, features)
	messages := p.apply(Mul, p.shaped(Gather, []int{edges, features}, x, p.ids(edges, vertices)), p.input(edges, 1))
	p.Output = p.shaped(ScatterSum, p.dims(x), messages, p.ids(edges, vertices))
	return nil
}
