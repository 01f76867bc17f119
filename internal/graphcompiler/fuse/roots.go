package fuse

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/graphcompiler/rewrite"
	"github.com/kiln/kiln/layouts"
)

// pickRoots stores each node that cannot fold into its readers, or that would
// then compute more elements than it has.
func (f *fuser) pickRoots(live []*graph.Node) {
	const many = layouts.MaxElements + 1
	reads := make([]int, len(f.values)) // of each node's elements
	for _, n := range slices.Backward(live) {
		computed := reads[n.ID()]
		folds := n.Kind == graph.KindView || n.Kind == graph.KindIota ||
			computed <= n.Shape.Size() && (n.Kind == graph.KindElementwise || n.Kind == graph.KindGather)
		if !folds || f.values[n.ID()] != nil {
			f.store(n, plan.Arena)
			computed = n.Shape.Size()
		}
		for i, arg := range n.Args {
			switch n.Kind {
			case graph.KindGather:
				f.store(rewrite.Unshaped(arg), plan.Arena)
			case graph.KindDot:
				reads[arg.ID()] = many
			case graph.KindReduce, graph.KindConcat:
				reads[arg.ID()] += arg.Shape.Size()
			default:
				if !slices.Contains(n.Args[:i], arg) {
					reads[arg.ID()] += computed
				}
			}
			reads[arg.ID()] = min(reads[arg.ID()], many)
		}
	}
	f.boundTerms(live)
}

// boundTerms stores a node wherever too many others have folded into it.
func (f *fuser) boundTerms(live []*graph.Node) {
	folded := make([]int, len(f.values))
	for _, n := range live {
		count := 1
		for _, arg := range n.Args {
			count += folded[arg.ID()]
		}
		if count > maxFolded {
			f.store(n, plan.Arena)
		}
		if f.values[n.ID()] == nil {
			folded[n.ID()] = count
		}
	}
}
