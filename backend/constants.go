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
	"github.com/kiln/kiln/internal/graphcompiler/rewrite"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/layouts"
)

// evaluate compiles and runs a program that reads no parameter.
func (c *compiler) evaluate(p rewrite.Program) ([]*graph.Literal, error) {
	defer func(before time.Duration, start time.Time) { c.constantTime = before + time.Since(start) }(c.constantTime, time.Now())
	e, err := c.compile(p, nil)
	if err != nil {
		return nil, err
	}
	outputs, literals := make([]*Buffer, len(e.outputs)), make([]*graph.Literal, len(e.outputs))
	for i, shape := range e.outputs {
		outputs[i] = &Buffer{shape: shape, data: memory.New(shape.Bytes())}
		if literals[i], err = graph.NewLiteral(shape, outputs[i].data); err != nil {
			return nil, err
		}
	}
	e.run(outputs, nil)
	return literals, nil
}

type packKey struct {
	source  weak.Pointer[graph.Literal]
	packing string
}

// packs maps a packKey to a *pack. It keeps nothing alive: an entry goes when
// the last executable that uses it does.
var packs sync.Map

type pack struct {
	sync.Mutex
	literal weak.Pointer[graph.Literal]
}

// packed returns a constant in its packed layout, made once for all executables.
func (c *compiler) packed(v *plan.Value) (*graph.Literal, error) {
	key := packKey{weak.Make(v.Literal), fmt.Sprint(*v.Packing)}
	for {
		entry, _ := packs.LoadOrStore(key, &pack{})
		p := entry.(*pack)
		p.Lock()
		if p.literal == (weak.Pointer[graph.Literal]{}) {
			defer p.Unlock()
			results, err := c.evaluate(packing(v.Literal, v.Packing))
			if err != nil {
				packs.CompareAndDelete(key, p)
				return nil, err
			}
			p.literal = weak.Make(results[0])
			runtime.AddCleanup(results[0], func(p *pack) { packs.CompareAndDelete(key, p) }, p)
			return results[0], nil
		}
		literal := p.literal.Value()
		p.Unlock()
		if literal != nil {
			return literal, nil
		}
		packs.CompareAndDelete(key, p)
	}
}

// packing returns the program that packs a literal.
func packing(source *graph.Literal, p *plan.Packing) rewrite.Program {
	g, panels := graph.New(), p.Panels
	x := graph.View(g.Constant(source), slices.Concat(p.Batch, []int{panels.Rows, panels.Columns}), p.Source)
	x = graph.Pad(x, graph.ScalarLike(x, 0), len(p.Batch)+1, 0, panels.Count()*panels.Width-panels.Columns)
	x = graph.Reshape(x, layouts.Product(p.Batch), panels.Rows, panels.Count(), panels.Width)
	return rewrite.Program{Graph: g, Outputs: []*graph.Node{graph.Transpose(x, 0, 2, 1, 3)}}
}
