package conformance

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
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
	layouts.Bool:    {reference.Bool, wrap[bool]},
	layouts.Int32:   {reference.Int32, wrap[int32]},
	layouts.Int64:   {reference.Int64, wrap[int64]},
	layouts.Uint32:  {reference.Uint32, wrap[uint32]},
	layouts.Uint64:  {reference.Uint64, wrap[uint64]},
	layouts.Float32: {reference.Float32, wrap[float32]},
	layouts.Float64: {reference.Float64, wrap[float64]},
}

// builder records one case. Its inputs are the graph's parameters.
type builder struct {
	name            string
	dtype           layouts.DType // of the values that it makes
	graph           *graph.Graph
	inputs, outputs []value
}

func (b *builder) String() string {
	return fmt.Sprint(b.graph, "outputs ", each(b.outputs, func(v value) string { return fmt.Sprint("%", v.node.ID()) }))
}

func (b *builder) output(values ...value) { b.outputs = append(b.outputs, values...) }

// noise adds an input of ordinary random elements.
func (b *builder) noise(dims ...int) value { return b.input(noise, dims...) }

func (b *builder) input(data source, dims ...int) value { return b.inputOf(b.dtype, data, dims...) }

func (b *builder) inputOf(t layouts.DType, data source, dims ...int) value {
	number := len(b.inputs)
	node := b.graph.Parameter(fmt.Sprint("x", number), layouts.NewShape(t, dims...))
	v := pair(node, func() *tensor {
		seed := fnv.New64()
		seed.Write([]byte(b.name))
		d := draw{rand.New(rand.NewPCG(seed.Sum64(), uint64(number))), twins[t].Type, t, -1}
		return reference.Generate(d.Type, node.Shape.Dims, func([]int) element {
			d.position++
			return data(&d)
		})
	})
	b.inputs = append(b.inputs, v)
	return v
}

func (b *builder) iota(axis int, dims ...int) value {
	return pair(b.graph.Iota(layouts.NewShape(b.dtype, dims...), axis),
		func() *tensor { return reference.Iota(twins[b.dtype].Type, dims, axis) })
}

// pair makes a value. The reference is slow, so it waits until it is needed.
func pair(node *graph.Node, want func() *tensor) value {
	return value{node, sync.OnceValue(want)}
}

func each[From, To any](items []From, f func(From) To) []To {
	results := make([]To, len(items))
	for i, item := range items {
		results[i] = f(item)
	}
	return results
}
