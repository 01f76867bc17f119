package fuse

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/graphcompiler/rewrite"
)

// segmentSpace returns the space of a segmented reduction: every segment, by every element
// of a slice, by every slice. Only the second axis may be cut, as a product's batch may.
func segmentSpace(n *graph.Node) ([]int, []role) {
	segments := n.Shape.Dims[0]
	return []int{segments, n.Shape.Size() / segments, n.Args[1].Shape.Dims[0]}, []role{rowRole, batchRole, depthRole}
}

// segments returns the store of a segmented reduction.
func (r *resolver) segments(n *graph.Node, into *plan.Value) plan.Store {
	results := r.walk(rowRole, batchRole)
	r.totals = append(r.totals, results)
	r.loop.Segments = r.index(rewrite.Unshaped(n.Args[0]), r.walk(rowRole))
	r.loop.Segments.From.Windows, r.loop.Segments.From.Step = 2, 1 // the start and the end
	r.loop.Longest, r.domain = n.Windows, results
	r.inLoop[n] = computed{&plan.Term{Kind: plan.Product, DType: n.Shape.DType}, results}
	return plan.Store{To: plan.Access{Value: into, Strided: results}, Term: r.term(n.Args[1], r.walk(depthRole, batchRole)), Combiner: n.Op}
}

// suitsSegments reports whether a segmented reduction's epilogue is no slower than a loop of its
// own would be. That has full vectors, and this has only as many lanes as a slice has elements.
func suitsSegments(l *plan.Loop) bool {
	const wideSlice, costForLane = 8, 16
	width := l.Space[l.Kept-1]
	return len(l.Bounds) == 0 && (width >= wideSlice || l.Cost()-l.Edges().Cost() <= costForLane*width)
}
