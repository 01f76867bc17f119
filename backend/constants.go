package backend

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"
	"weak"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/layouts"
)

// evaluate compiles and runs a function that reads no parameter. Its kernels do not count in the stats.
func (c *compiler) evaluate(f graph.Function) ([]*graph.Literal, error) {
	defer func(before Stats, start time.Time) {
		c.stats = before
		c.stats.ConstantTime += time.Since(start)
	}(c.stats, time.Now())
	p, err := c.compile(f, nil)
	if err != nil {
		return nil, err
	}
	r, literals := run{frame: newFrame(p, 0, len(f.Outputs))}, make([]*graph.Literal, len(f.Outputs))
	for i, n := range f.Outputs {
		r.outputs[i] = memory.New(n.Shape.Bytes())
		if literals[i], err = graph.NewLiteral(n.Shape, r.outputs[i]); err != nil {
			return nil, err
		}
	}
	return literals, r.finish()
}

type packKey struct {
	source  weak.Pointer[graph.Literal]
	packing string
}

// packedConstants maps a packKey to a *pack. It keeps nothing alive: an entry goes when
// the last executable that uses it does.
var packedConstants sync.Map

type pack struct {
	sync.Mutex
	literal weak.Pointer[graph.Literal]
}

// packed returns a constant in its packed layout, made once for all executables.
func (c *compiler) packed(v *plan.Value) (*graph.Literal, error) {
	key := packKey{weak.Make(v.Literal), fmt.Sprint(*v.Packing)}
	for {
		entry, _ := packedConstants.LoadOrStore(key, &pack{})
		p := entry.(*pack)
		p.Lock()
		if p.literal == (weak.Pointer[graph.Literal]{}) {
			defer p.Unlock()
			results, err := c.evaluate(packing(graph.New().Constant(v.Literal), v.Packing))
			if err != nil {
				packedConstants.CompareAndDelete(key, p)
				return nil, err
			}
			p.literal = weak.Make(results[0])
			runtime.AddCleanup(results[0], func(p *pack) { packedConstants.CompareAndDelete(key, p) }, p)
			return results[0], nil
		}
		literal := p.literal.Value()
		p.Unlock()
		if literal != nil {
			return literal, nil
		}
		packedConstants.CompareAndDelete(key, p)
	}
}

// packing returns the function that packs a node.
func packing(source *graph.Node, p *plan.Packing) graph.Function {
	g, panels := source.Graph(), p.Panels
	x := graph.View(source, slices.Concat(p.Batch, []int{panels.Rows, panels.Columns}), p.Source)
	x = graph.Pad(x, graph.ScalarLike(x, 0), len(p.Batch)+1, 0, panels.Count()*panels.Width-panels.Columns)
	x = graph.Reshape(x, layouts.Product(p.Batch), panels.Rows, panels.Count(), panels.Width)
	return graph.Function{Graph: g, Outputs: []*graph.Node{graph.Transpose(x, 0, 2, 1, 3)}}
}
