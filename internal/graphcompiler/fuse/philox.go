package fuse

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/graphcompiler/rewrite"
	"github.com/kiln/kiln/layouts"
)

// This file keeps random numbers out of memory.

// philox returns the term of a random word, which reads its state from memory.
func (r *resolver) philox(n *graph.Node, at layouts.Strided) *plan.Term {
	t := &plan.Term{Kind: plan.Philox, DType: n.Shape.DType, From: plan.Access{Strided: at}}
	for i := range n.Args[0].Shape.Size() {
		t.Args = append(t.Args, r.term(n.Args[0], layouts.Strided{Offset: i, Strides: make([]int, len(at.Strides))}))
	}
	return t
}

// random holds the nodes that cheap ops make from one stream of random words, and scalars.
type random map[*graph.Node]bool

func draws(live []*graph.Node) random {
	drawn := random{}
	for _, n := range live {
		if len(drawn) == 0 && n.Kind != graph.KindPhilox {
			continue
		}
		others := slices.DeleteFunc(slices.Clone(n.Args), func(x *graph.Node) bool { return rewrite.Source(x).Shape.Size() == 1 })
		if n.Kind == graph.KindPhilox || (n.Kind == graph.KindView || n.Kind == graph.KindElementwise && plan.Cheap(n.Op)) && len(others) == 1 && drawn[others[0]] {
			drawn[n] = true
		}
	}
	return drawn
}

// again reports whether each of a node's few readers should draw it for itself, as both passes do dropout's mask.
func (drawn random) again(n *graph.Node, reads int) bool {
	const few = 4
	return drawn[n] && reads <= few*n.Shape.Size()
}
