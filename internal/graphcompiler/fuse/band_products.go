package fuse

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/graphcompiler/rewrite"
	"github.com/kiln/kiln/layouts"
)

// This file is when matrix products run band by band with other loops. That saves
// barriers and trips to memory, but every band reads all of the weights.

const (
	// tallBand is how many rows pay for fetching weights from beyond the cache, or for repacking them.
	tallBand = 48
	// fewRows fit a tile or two, so there is no call to share them out.
	fewRows = 12
	// smallProducts is the number of multiply-adds up to which a group is not worth sharing among threads.
	smallProducts = 1 << 17
)

// productAxes is sharedAxes for loops with a product among them.
func (f *fuser) productAxes(loops []*plan.Loop) []int {
	if repeatsStep(loops) {
		return nil
	}
	kept := loops[0].Space[:loops[0].Kept]
	twins := !slices.ContainsFunc(loops, func(l *plan.Loop) bool { return l.Dot == nil || !slices.Equal(l.Space[:l.Kept], kept) })
	if twins && keepToRows(loops, kept) {
		return slices.Clone(kept)
	}
	for _, rows := range rowCounts(loops) {
		if shared := commonAxes(loops, rows); shared != nil && keepsTiles(loops, shared) && !leavesStubs(loops, rows) && keepToRows(loops, shared) {
			if f.bandsPay(loops, shared) {
				return shared
			}
			f.reason = shortBands
			break
		}
	}
	return f.oneTask(loops)
}

// repeatsStep reports whether two products have the same recurring weights. With a group for
// each step of an unrolled loop, all the steps share one kernel.
func repeatsStep(loops []*plan.Loop) bool {
	var seen []plan.Access
	for _, l := range loops {
		if l.Dot == nil || l.Dot.Round == 0 {
			continue
		}
		if main, _ := l.Weights(); main != nil {
			if slices.ContainsFunc(seen, func(a plan.Access) bool { return a.Value == main.From.Value && a.Offset == main.From.Offset }) {
				return true
			}
			seen = append(seen, main.From)
		}
	}
	return false
}

// oneTask returns no axes, rather than nil, for loops that skip along a few rows and share none.
func (f *fuser) oneTask(loops []*plan.Loop) []int {
	if skips(loops) && plan.LoadOf(loops).Passed <= 4*f.Cache {
		return []int{}
	}
	return nil
}

// keepsTiles reports whether shared axes end with each product's rows, and leave
// enough of those together. They may end before the rows if some product has few, or to skip.
func keepsTiles(loops []*plan.Loop, shared []int) bool {
	rows, few, whole := layouts.Product(shared), false, false
	for _, l := range loops {
		if l.Dot == nil {
			continue
		}
		m, n, _ := l.Axes()
		switch few = few || l.Space[m] <= fewRows; {
		case rows <= layouts.Product(l.Space[:m]):
			whole = true
		case rows != layouts.Product(l.Space[:n]) || shared[len(shared)-1] < min(l.Space[m], fewRows):
			return false
		}
	}
	return few || !whole || skips(loops) || byHeads(loops, rows)
}

// bandsPay reports whether bands can be tall enough, and leave work for every thread.
func (f *fuser) bandsPay(loops []*plan.Loop, shared []int) bool {
	load, rows := plan.LoadOf(loops), layouts.Product(shared)
	if loops[0].Matrices().Outgrow() && rows > 1 && load.Weights <= 4*plan.LoadOf(loops[:1]).Weights || skips(loops) {
		return true
	}
	if byHeads(loops, rows) {
		return rows >= 2*f.Threads
	}
	turnover := plan.Turnover(loops, max(load.Weights, f.weights))
	tallest := f.tallestBand(load, rows, turnover)
	cut := slices.DeleteFunc(slices.Clone(loops), func(l *plan.Loop) bool { return !cutsMatrices(l, rows) })
	for _, l := range cut {
		if needed, possible := f.neededRows(l, load, turnover); !possible || min(tallest, shared[len(shared)-1]) < needed {
			return false
		}
	}
	// Whole matrices lose nothing by a band, and one that outgrows L2 still stays out of main memory.
	return tallest > 0 || len(cut) == 0 && rows >= 4*f.Threads && load.Tallest(rows, 8*f.Cache) > 0
}

// tallestBand returns the most rows that fit the cache, and leave a band for each thread if the work is worth sharing.
func (f *fuser) tallestBand(load plan.Load, rows, turnover int) int {
	tallest, fetching := load.Tallest(rows, f.Cache), load.Weights
	if turnover > f.Cache*f.Threads { // they come from beyond the cores' own caches
		fetching *= 4
	}
	if load.Products+fetching > smallProducts {
		return min(tallest, rows/f.Threads)
	}
	return tallest
}

// cutsMatrices reports whether l is a product, of whose matrices each of so many rows has only a part.
func cutsMatrices(l *plan.Loop, rows int) bool {
	m, _, _ := l.Axes()
	return l.Dot != nil && rows > layouts.Product(l.Space[:m])
}

// neededRows returns how tall a band must be to pay for its pass over a product's weights, if any can.
func (f *fuser) neededRows(l *plan.Loop, load plan.Load, turnover int) (rows int, possible bool) {
	m, n, _ := l.Axes()
	switch weights, _ := l.Weights(); {
	case turnover <= f.Cache*3/4 && (weights == nil || weights.From.Value.Packs() || weights.From.Strides[n] == 1):
		rows = fewRows / 2
	case m > 0:
		rows = tallBand
	case load.Weights > f.Cache: // every band would fetch them again
		return 0, false
	default: // the threads could have had a part of the weights each
		rows = 2 * tallBand
	}
	return min(rows, l.Space[m]), true
}

// weightsOf returns the bytes that the products of a graph read from their right operands, for one matrix each.
func weightsOf(live []*graph.Node) int {
	bytes, seen := 0, map[*graph.Node]bool{}
	for _, n := range live {
		if n.Kind != graph.KindDot {
			continue
		}
		for _, leaf := range rewrite.Decode(n.Args[1]).Leaves {
			if !seen[leaf.Node] {
				bytes, seen[leaf.Node] = bytes+leaf.Node.Shape.Bytes()/n.Shape.Dims[0], true
			}
		}
	}
	return bytes
}

// roundsOf returns, for each right operand that several dots share, the most bytes of such operands
// that are read from one of them to the next.
func roundsOf(live []*graph.Node) map[*graph.Node]int {
	rounds, last, total := map[*graph.Node]int{}, map[*graph.Node]int{}, 0
	for _, n := range live {
		if n.Kind != graph.KindDot {
			continue
		}
		y := n.Args[1]
		total += y.Shape.Bytes()
		if before, seen := last[y]; seen {
			rounds[y] = max(rounds[y], total-before)
		}
		last[y] = total
	}
	return rounds
}

// skips reports whether the loops have bounds, and no product that those do not concern. What they
// hide can be skipped only within one band, which is worth more than sharing the work out evenly.
// A second product ends that: what follows it has nothing to skip.
func skips(loops []*plan.Loop) bool {
	last, products := -1, 0
	for i, l := range loops {
		if l.IsBounded() {
			last = i
		} else if last >= 0 && products > 1 && plan.HasProduct(loops[last:i]) {
			return false
		}
		if l.Dot != nil {
			products++
		}
	}
	return last >= 0 && !slices.ContainsFunc(loops[last+1:], func(l *plan.Loop) bool { return l.Dot != nil && !l.ReadsFrom(loops[last]) })
}
