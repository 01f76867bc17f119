package backend

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"unique"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/memory"
)

// frozen returns f with all of its parameters frozen.
func frozen(f graph.Function) graph.Function {
	g := graph.New()
	for _, n := range f.Graph.Parameters() {
		g.FrozenParameter(n.Name, n.Shape)
	}
	return graph.Function{Graph: g, Outputs: g.Call(f, g.Parameters()...)}
}

// packer makes the packed copy of a frozen input.
type packer struct {
	input   int
	layout  unique.Handle[string]
	program *program
	bytes   int
}

// packer returns the input that holds v, a packed copy.
func (c *compiler) packer(v *plan.Value) (int, error) {
	k := packer{input: v.At, layout: unique.Make(fmt.Sprint(*v.Packing)), bytes: v.Size * v.DType.Size()}
	i := slices.IndexFunc(c.packers, func(other packer) bool { return other.input == k.input && other.layout == k.layout })
	if i >= 0 {
		return len(c.inputs) + i, nil
	}
	defer func(before Stats) { c.stats = before }(c.stats)
	source := c.inputs[v.At].Shape
	stored := cmp.Or(v.Packing.Parts.DType, v.DType)
	source.DType, source.Dims = stored, []int{source.Bytes() / stored.Size()}
	var err error
	k.program, err = c.compile(packing(graph.New().Parameter("frozen", source), v.Packing), nil)
	c.packers = append(c.packers, k)
	return len(c.inputs) + len(c.packers) - 1, err
}

// packs holds a buffer's packed copies. Finding one takes no lock.
type packs struct {
	adding sync.Mutex
	first  atomic.Pointer[packedCopy]
}

type packedCopy struct {
	layout unique.Handle[string]
	data   []byte
	next   *packedCopy
}

func (p *packs) find(layout unique.Handle[string]) []byte {
	for c := p.first.Load(); c != nil; c = c.next {
		if c.layout == layout {
			return c.data
		}
	}
	return nil
}

func (p *packs) forget() {
	if p.first.Load() != nil {
		p.first.Store(nil)
	}
}

// packed returns b's packed copy, which it makes if no executable has yet.
func (k *packer) packed(b *Buffer) ([]byte, error) {
	if data := b.packs.find(k.layout); data != nil {
		return data, nil
	}
	b.packs.adding.Lock()
	defer b.packs.adding.Unlock()
	if data := b.packs.find(k.layout); data != nil {
		return data, nil
	}
	data := memory.New(k.bytes)
	if err := k.program.runOnce([][]byte{data}, [][]byte{b.data}); err != nil {
		return nil, err
	}
	b.packs.first.Store(&packedCopy{k.layout, data, b.packs.first.Load()})
	return data, nil
}
