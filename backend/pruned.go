package backend

import (
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// This file is about frozen weights that may be pruned. That shows only when they
// are run with, and then the graph is compiled again with those as constants.

// pruning is what an executable keeps for that.
type pruning struct {
	function  graph.Function
	options   Options
	schedules Schedules
	inputs    []int // the large ones that weights come from
}

// variants holds the executables for a buffer's present contents, as the first of a pruning's inputs.
type variants struct {
	adding  sync.Mutex
	all     atomic.Pointer[[]variant]
	literal atomic.Pointer[graph.Literal] // the contents, as a constant that all executables share
}

type variant struct {
	of         weak.Pointer[pruning]
	from       provenance
	executable *Executable // nil if nothing is gained
}

// newPruning returns nil if keeping f would hold on to large constants.
func newPruning(f graph.Function, derivers []*deriver, opts Options, schedules Schedules) *pruning {
	const large, mostConstant = 1 << 12, 1 << 24 // bytes
	p, constant := &pruning{function: withConstants(f, nil), options: opts, schedules: schedules.clone()}, 0
	for _, k := range derivers {
		for _, i := range k.inputs {
			if shape := f.Graph.Parameters()[i].Shape; shape.Bytes() > large && shape.DType.Is(layouts.Number) && !slices.Contains(p.inputs, i) {
				p.inputs = append(p.inputs, i)
			}
		}
	}
	for _, n := range f.Live() {
		if n.Literal != nil {
			constant += n.Shape.Bytes()
		}
	}
	if len(p.inputs) == 0 || constant > mostConstant {
		return nil
	}
	return p
}

// withConstants returns a copy of f that reads literals in the place of some of its parameters.
func withConstants(f graph.Function, literals map[int]*graph.Literal) graph.Function {
	g := graph.New()
	var args []*graph.Node
	for i, n := range f.Graph.Parameters() {
		if args = append(args, g.Clone(n)); literals[i] != nil {
			args[i] = g.Constant(literals[i])
		}
	}
	return graph.Function{Graph: g, Outputs: g.Call(f, args...)}
}

// pruned returns the executable that suits the weights among some pinned inputs.
func (e *Executable) pruned(inputs []*Buffer) *Executable {
	p := e.pruning
	if p == nil {
		return e
	}
	owner := &inputs[p.inputs[0]].contents().variants
	found := p.find(owner, inputs)
	if found == nil {
		found = p.add(owner, inputs)
	}
	if found.executable == nil {
		return e
	}
	return found.executable
}

func (p *pruning) find(owner *variants, inputs []*Buffer) *variant {
	if all := owner.all.Load(); all != nil {
		for i := range *all {
			if v := &(*all)[i]; v.of.Value() == p && v.from.holds(inputs, p.inputs) {
				return v
			}
		}
	}
	return nil
}

func (p *pruning) add(owner *variants, inputs []*Buffer) *variant {
	owner.adding.Lock()
	defer owner.adding.Unlock()
	if v := p.find(owner, inputs); v != nil {
		return v
	}
	v, literals := variant{of: weak.Make(p), from: provenanceOf(inputs, p.inputs)}, map[int]*graph.Literal{}
	for _, i := range p.inputs {
		if b := inputs[i]; isPruned(b) {
			literal, _ := graph.NewLiteral(b.shape, b.data) // the size is right
			b.contents().variants.literal.CompareAndSwap(nil, literal)
			literals[i] = b.contents().variants.literal.Load()
		}
	}
	if len(literals) > 0 { // on an error, the dense form runs, and reports it if it shares the cause
		f := withConstants(p.function, literals)
		if e, err := CompileWith(f.Graph, f.Outputs, p.options, p.schedules); err == nil && e.stats.Sparse > 0 {
			v.executable, e.pruning, e.survey = e, nil, nil
		}
	}
	var all []variant
	if earlier := owner.all.Load(); earlier != nil {
		all = slices.DeleteFunc(slices.Clone(*earlier), func(v variant) bool { return v.of.Value() == nil || v.from.lost() })
	}
	all = append(all, v)
	owner.all.Store(&all)
	return &v
}

// isPruned reports whether at least a third of a sample of b's elements are zeros.
func isPruned(b *Buffer) bool {
	const samples = 256
	t, random, zeros := b.shape.DType, rand.New(rand.NewPCG(1, 1)), 0
	for range samples {
		var bits [1]uint64
		copy(layouts.Bytes(bits[:]), b.data[random.IntN(b.shape.Size())*t.Size():][:t.Size()])
		if bits[0] == 0 || t.Is(layouts.Float) && bits[0] == t.Format().SignBit() {
			zeros++
		}
	}
	return 3*zeros >= samples
}
