package fuse

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/graphcompiler/rewrite"
	"github.com/kiln/kiln/layouts"
)

// many is more reads than any node has elements.
const many = layouts.MaxElements + 1

// pickRoots stores each node that cannot fold into its readers, or that would
// then compute more elements than it has.
func (f *fuser) pickRoots(live []*graph.Node) {
	reads := make([]int, len(f.values)) // of each node's elements
	spread, drawn := f.spreads(live), draws(live)
	for _, n := range slices.Backward(live) {
		computed := reads[n.ID()]
		inTerm := n.Kind == graph.KindElementwise || n.Kind == graph.KindGather || n.Kind == graph.KindWithin || n.Kind == graph.KindPhilox
		folds := n.Kind == graph.KindView || n.Kind == graph.KindIota ||
			!f.Unfused && (inTerm && computed <= n.Shape.Size() || widensStored(n) || regathers(n, computed) || spread[n.ID()] > 0 && computed < many || drawn.again(n, computed))
		if !folds || f.values[n.ID()] != nil {
			f.store(n, plan.Arena)
			computed = n.Shape.Size()
		}
		for _, arg := range inMemory(n) {
			f.store(rewrite.Unshaped(arg), plan.Arena)
		}
		if n.Kind == graph.KindDot {
			f.pickOperands(n, reads)
		}
		for i, arg := range n.Args {
			switch {
			case n.Kind == graph.KindDot:
			case inTerm, n.Kind == graph.KindView:
				if !slices.Contains(n.Args[:i], arg) {
					reads[arg.ID()] += computed
				}
			case n.Kind == graph.KindSegments && n.Windows > 0: // one takes the short segments, and another the rest
				reads[arg.ID()] += arg.Shape.Size() / 2
			default:
				reads[arg.ID()] += arg.Shape.Size()
			}
			reads[arg.ID()] = min(reads[arg.ID()], many)
		}
	}
	f.boundTerms(live, reads)
}

// spreads returns, for each large node that a few cheap ops make from far smaller ones, how
// many. A mask made from positions is one: it takes less time to compute than to read.
func (f *fuser) spreads(live []*graph.Node) []int {
	const large, smaller, most = 1 << 16, 16, 6
	ops := make([]int, len(f.values))
	for _, n := range live {
		if n.Kind != graph.KindElementwise || n.Op == graph.OpCopy || !plan.Cheap(n.Op) || n.Shape.Size() < large {
			continue
		}
		count := 1
		for _, arg := range n.Args {
			source := rewrite.Source(arg)
			if count += ops[source.ID()]; ops[source.ID()] == 0 && source.Shape.Size()*smaller > n.Shape.Size() {
				count += most
			}
		}
		if count <= most {
			ops[n.ID()] = count
		}
	}
	return ops
}

// pickOperands has a dot read its operands from memory, apart from what it decodes itself.
func (f *fuser) pickOperands(n *graph.Node, reads []int) {
	for i, d := range rewrite.Decodings(n) {
		left := rewrite.Source(n.Args[2*i])
		if reads[left.ID()] = many; rewrite.Widens(left) && (n.Group() > 0 || !f.takesHalves(n)) { // each element is loaded alone, so converting there is slow
			f.store(left, plan.Arena)
		}
		for _, leaf := range d.Leaves {
			if leaf.Node.Kind != graph.KindGather || leaf.Node != pickedWeights(n) {
				reads[leaf.Node.ID()] = many
			}
		}
	}
}

// takesHalves reports whether a dot's multiply-add can have both factors as f16. Weights
// that may change are widened as they are copied into panels.
func (f *fuser) takesHalves(dot *graph.Node) bool {
	halves := func(n *graph.Node) *graph.Node {
		if n = rewrite.Source(n); rewrite.Widens(n) && n.Shape.DType == layouts.Float32 && n.Args[0].Shape.DType == layouts.Float16 {
			return rewrite.Source(n.Args[0])
		}
		return nil
	}
	weights := halves(dot.Args[1])
	return f.Halves && halves(dot.Args[0]) != nil && weights != nil && (weights.Kind == graph.KindConstant || weights.Frozen)
}

// widensStored reports whether n widens something other than another such
// conversion, so that computing it again costs no more than a load.
func widensStored(n *graph.Node) bool {
	return rewrite.Widens(n) && !rewrite.Widens(rewrite.Source(n.Args[0]))
}

// regathers reports whether n repeats a table's long rows, as the edges of a graph do. A few
// readers are then faster if each gathers for itself.
func regathers(n *graph.Node, reads int) bool {
	const few, longRow = 4, 16
	size := n.Shape.Size()
	return n.Kind == graph.KindGather && size >= few*n.Args[0].Shape.Size() && size >= longRow*n.Shape.Dims[0] && reads <= few*size
}

// inMemory returns the operands that n cannot take as terms.
func inMemory(n *graph.Node) []*graph.Node {
	switch {
	case n.Callee != nil:
		return passed(n)
	case rewrite.SmallTable(n), n.Kind == graph.KindSegments, n.Kind == graph.KindPhilox:
		return n.Args[:1]
	case n.Kind == graph.KindBarrier:
		return n.Args
	case n.Kind == graph.KindGather:
		numbers, _, _ := rewrite.Numbers(n.Args[1])
		return []*graph.Node{n.Args[0], numbers}
	case n.Kind == graph.KindScatter:
		numbers, _, _ := rewrite.Numbers(n.Args[1])
		return []*graph.Node{numbers}
	}
	return nil
}

// boundTerms stores a node wherever too many others have folded into it. One
// that only products decode has no reads, and a bound of its own.
func (f *fuser) boundTerms(live []*graph.Node, reads []int) {
	folded := make([]int, len(f.values))
	for _, n := range live {
		count := 1
		for _, arg := range n.Args {
			count += folded[arg.ID()]
		}
		if count > maxFolded && reads[n.ID()] > 0 {
			f.store(n, plan.Arena)
		}
		if f.values[n.ID()] == nil {
			folded[n.ID()] = count
		}
	}
}
