package conformance

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/reference"
	"github.com/kiln/kiln/layouts"
)

// twins gives each element type its counterparts in the reference and in Go.
var twins = map[layouts.DType]struct {
	reference.Type
	wrap func(data []byte, dims []int) (*backend.Buffer, error)
}{
	layouts.Bool:       {reference.Bool, wrap[bool]},
	layouts.Int8:       {reference.Int8, wrap[int8]},
	layouts.Int16:      {reference.Int16, wrap[int16]},
	layouts.Int32:      {reference.Int32, wrap[int32]},
	layouts.Int64:      {reference.Int64, wrap[int64]},
	layouts.Uint8:      {reference.Uint8, wrap[uint8]},
	layouts.Uint16:     {reference.Uint16, wrap[uint16]},
	layouts.Uint32:     {reference.Uint32, wrap[uint32]},
	layouts.Uint64:     {reference.Uint64, wrap[uint64]},
	layouts.Float8E4M3: {reference.Float8E4M3, wrap[layouts.E4M3]},
	layouts.Float8E5M2: {reference.Float8E5M2, wrap[layouts.E5M2]},
	layouts.Float16:    {reference.Float16, wrap[layouts.F16]},
	layouts.BFloat16:   {reference.BFloat16, wrap[layouts.BF16]},
	layouts.Float32:    {reference.Float32, wrap[float32]},
	layouts.Float64:    {reference.Float64, wrap[float64]},
	layouts.Complex64:  {reference.Complex64, wrap[complex64]},
	layouts.Complex128: {reference.Complex128, wrap[complex128]},
}

func wrap[T layouts.Element](data []byte, dims []int) (*backend.Buffer, error) {
	return backend.Wrap(layouts.Elements[T](data), dims...)
}

// builder records one case, or a body inside it.
type builder struct {
	dtype           layouts.DType // of the values that it makes
	seed            uint64        // of the next input's data
	nested          bool          // in a body, whose inputs are constants and not parameters
	layered         bool          // a model, to be tried in lower precision too
	graph           *graph.Graph
	inputs, outputs []value
}

func (b *builder) function() graph.Function {
	return graph.Function{Graph: b.graph, Outputs: nodes(b.outputs)}
}

func (b *builder) output(values ...value) { b.outputs = append(b.outputs, values...) }

// noise adds an input of ordinary random elements.
func (b *builder) noise(dims ...int) value { return b.input(noise, dims...) }

func (b *builder) input(data source, dims ...int) value { return b.inputOf(b.dtype, data, dims...) }

func (b *builder) inputOf(t layouts.DType, data source, dims ...int) value {
	b.seed++
	seed, shape := b.seed, layouts.NewShape(t, dims...)
	return b.given(shape, func() *tensor { return data.generate(rand.New(rand.NewPCG(seed, 0)), shape) })
}

// given adds an input that holds one of a tensor's right answers.
func (b *builder) given(shape layouts.Shape, want func() *tensor) value {
	if b.nested {
		return constant(b.graph, shape, want())
	}
	v := pair(b.graph.Parameter(fmt.Sprint("x", len(b.inputs)), shape), want)
	b.inputs = append(b.inputs, v)
	return v
}

func constant(g *graph.Graph, shape layouts.Shape, x *tensor) value {
	literal, err := graph.NewLiteral(shape, x.Bytes())
	if err != nil {
		return value{node: graph.Errorf("constant", nil, "%w", err)}
	}
	return value{g.Constant(literal), func() *tensor { return x }}
}

func (b *builder) iota(axis int, dims ...int) value { return b.iotaOf(b.dtype, axis, dims...) }

func (b *builder) iotaOf(t layouts.DType, axis int, dims ...int) value {
	return pair(b.graph.Iota(layouts.NewShape(t, dims...), axis), func() *tensor { return reference.Iota(twins[t].Type, dims, axis) })
}

func (b *builder) scalar(t layouts.DType, c float64) value {
	return pair(b.graph.Scalar(t, c), func() *tensor { return reference.Scalar(twins[t].Type, c) })
}

// copied returns a builder with copies of some of b's nodes. The inputs that
// isConstant picks by their number become constants.
func (b *builder) copied(kept []*graph.Node, isConstant func(input int) bool) *builder {
	c := &builder{seed: b.seed, graph: graph.New()}
	copies := make([]*graph.Node, len(b.graph.Nodes()))
	for _, n := range kept {
		switch input := slices.Index(b.graph.Parameters(), n); {
		case input < 0:
			copies[n.ID()] = c.graph.Clone(n, each(n.Args, func(arg *graph.Node) *graph.Node { return copies[arg.ID()] })...)
		case isConstant(input):
			copies[n.ID()] = constant(c.graph, n.Shape, b.inputs[input].want()).node
		default:
			copies[n.ID()] = c.given(n.Shape, b.inputs[input].want).node
		}
	}
	c.outputs = each(b.outputs, func(v value) value { return value{copies[v.node.ID()], v.want} })
	return c
}

// pair makes a value. The reference is slow, so it waits until it is needed.
func pair(node *graph.Node, want func() *tensor) value {
	return value{node, sync.OnceValue(want)}
}

// pairs makes the values of an op with several results.
func pairs(results []*graph.Node, want func() []*tensor) []value {
	want = sync.OnceValue(want)
	return each(axesBelow(len(results)), func(i int) value { return value{results[i], func() *tensor { return want()[i] }} })
}

func each[From, To any](items []From, f func(From) To) []To {
	results := make([]To, len(items))
	for i, item := range items {
		results[i] = f(item)
	}
	return results
}
