package fuse

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/graphcompiler/rewrite"
)

// This file is how a product reads weights that are picked at run time, as a token's expert
// or a loop's layer is. It finds their window once for each block, and does not copy it.

// pickedWeights returns the gather whose windows each hold a whole right operand of a dot, or nil.
func pickedWeights(dot *graph.Node) *graph.Node {
	if dot.Group() > 0 {
		return nil
	}
	y := dot.Args[1]
	for _, leaf := range rewrite.Decode(y).Leaves {
		if n := leaf.Node; n.Kind == graph.KindGather && n.Shape.Size()/n.Shape.Dims[0] >= max(y.Shape.Size()/y.Shape.Dims[0], 2) {
			return n
		}
	}
	return nil
}

// readPicked turns the lookups of a dot's right operand into reads, or fails if a matrix has several windows.
func (r *resolver) readPicked(dot *graph.Node, right *plan.Term) {
	var window *plan.Term
	for _, t := range right.All() {
		if t.Kind != plan.Lookup {
			continue
		}
		number := t.Args[0]
		if window == nil {
			window = number
		}
		space := r.loop.Space
		if !number.From.Same(window.From.Strided, space) || number.From.Varying(space, slices.Index(r.roles, rowRole), len(space)) != nil {
			r.failed, r.obstacle = true, pickedWeights(dot)
			return
		}
		t.Kind, t.From.Window, t.Args = plan.Read, window, nil
	}
}
