package fuse

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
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
