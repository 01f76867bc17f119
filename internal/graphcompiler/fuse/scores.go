package fuse

import (
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/layouts"
)

// This file is how attention's backward pass becomes one group, of which a task takes a head.

// makesScores reports whether l's results are scores that a band can hold.
func makesScores(l *plan.Loop) bool {
	s := l.Matrices()
	return s.AreScores() && (s.Batched || s.Outgrow()) && min(s.Rows, s.Columns) >= enoughColumns
}

// otherScores returns the last group with scores, if l makes as many and those are
// still to be combined with something. They are then likely to be with these.
func (f *fuser) otherScores(l *plan.Loop) *group {
	if !makesScores(l) {
		return nil
	}
	const recent = 4
	for _, g := range slices.Backward(f.groups[max(len(f.groups)-recent, 0):]) {
		if i := slices.IndexFunc(g.Loops, makesScores); i >= 0 {
			finished := plan.HasProduct(g.Loops[i+1:]) && !turnsScores(g.Loops)
			if g.pinned || finished || slices.ContainsFunc(g.Loops, l.ReadsFrom) || results(g.Loops[i]) != results(l) {
				break
			}
			return g
		}
	}
	return nil
}

// startsGroup reports whether l had better not join g, so as to leave room for what uses its results:
// if they outgrow its operands, or if they are scores and g has had its own.
func startsGroup(g *group, l *plan.Loop) bool {
	return l.Matrices().Outgrow() || makesScores(l) && slices.ContainsFunc(g.Loops, makesScores)
}

func results(l *plan.Loop) int { return layouts.Product(l.Space[:l.Kept]) }

// turnsScores reports whether the loops make scores, and a product sums those over their rows.
func turnsScores(loops []*plan.Loop) bool {
	first := slices.IndexFunc(loops, makesScores)
	return first >= 0 && slices.ContainsFunc(loops[first+1:], func(l *plan.Loop) bool { return turns(loops[first:], l) })
}

// turns reports whether l is a product that sums over the rows of the scores that some loops make, the first of them first.
func turns(loops []*plan.Loop, l *plan.Loop) bool {
	return l.Dot != nil && slices.ContainsFunc(slices.Concat(l.Dot.Left.All(), l.Dot.Right.All()), func(t *plan.Term) bool {
		return t.Kind == plan.Read && t.From.Strides[len(l.Space)-1] > 1 &&
			slices.ContainsFunc(loops, func(earlier *plan.Loop) bool { return earlier.Writes(t.From.Value) }) && t.From.Value.Size == results(loops[0])
	})
}

// byHeads reports whether the loops turn scores, and each of so many rows has one matrix of every product.
func byHeads(loops []*plan.Loop, rows int) bool {
	return turnsScores(loops) && !slices.ContainsFunc(loops, func(l *plan.Loop) bool {
		return l.Dot != nil && layouts.Product(l.Space[:l.Kept-2]) != rows
	})
}
