package fuse

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/graphcompiler/rewrite"
	"github.com/kiln/kiln/layouts"
)

// nestConcats takes its value from each concatenation that is only a part of another,
// so that an image that is padded along several axes is still written once.
func (f *fuser) nestConcats(live []*graph.Node) {
	readers := make([]int, len(f.values))
	for _, n := range live {
		for _, arg := range n.Args {
			readers[arg.ID()]++
		}
	}
	for _, n := range live {
		for _, part := range n.Args {
			if n.Kind == graph.KindConcat && part.Kind == graph.KindConcat && readers[part.ID()] == 1 && f.values[part.ID()].Level == plan.Arena {
				f.values[part.ID()] = nil
			}
		}
	}
}

// partsOf returns the members that write a concatenation, in order. Those nested in it may be too deep for recursion.
func (f *fuser) partsOf(whole *graph.Node) (parts []member) {
	pending := []member{{part: whole}}
	for len(pending) > 0 {
		next := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		n, at := next.part, next.at
		if n != whole && (n.Kind != graph.KindConcat || f.values[n.ID()] != nil) {
			parts = append(parts, member{node: whole, into: f.values[whole.ID()], part: n, at: at})
			continue
		}
		for _, part := range n.Args {
			pending = append(pending, member{part: part, at: at})
			at += part.Shape.Dims[n.Axes[0]] * layouts.Product(whole.Shape.Dims[n.Axes[0]+1:])
		}
		slices.Reverse(pending[len(pending)-len(n.Args):])
	}
	return parts
}

func (f *fuser) placeConcat(n *graph.Node) {
	v, parts := f.values[n.ID()], f.partsOf(n)
	// The largest part finds the group, and the others follow it.
	slices.SortStableFunc(parts, func(a, b member) int { return b.part.Shape.Size() - a.part.Shape.Size() })
	f.add(parts[0])
	main := f.lastWriter(v)
	var apart []member
	for _, m := range parts[1:] {
		rows := rowsOf(m.part, n)
		fewerRows := rows != rowsOf(parts[0].part, n) && v.Size > smallGroup && (rows < 4*f.Threads || v.Size/rows > smallGroup)
		if isFill(m.part) && (fewerRows || plan.HasProduct(main.Loops)) {
			apart = append(apart, m)
		} else {
			f.add(m)
		}
	}
	for _, m := range apart { // they would spoil the group's bands
		l, _ := f.resolve([]member{m})
		f.start(m, l, filling).beside = main
	}
	if len(parts) > maxLoops { // an empty group stands for them all, so that each reader waits only once
		all := f.newGroup()
		all.waitsFor, f.writers[v] = f.writers[v], []*group{all}
		pin(all.waitsFor)
	}
}

func isFill(n *graph.Node) bool {
	source := rewrite.Source(n)
	return source.Kind == graph.KindConstant && source.Shape.Size() == 1 && (n == source || n.Args[0] == source)
}

// rowsOf returns the number of runs in which a part lies in the whole.
func rowsOf(part, whole *graph.Node) int {
	axis := whole.Shape.Rank() - 1
	for axis > 0 && part.Shape.Dims[axis] == whole.Shape.Dims[axis] {
		axis--
	}
	return layouts.Product(part.Shape.Dims[:axis])
}
