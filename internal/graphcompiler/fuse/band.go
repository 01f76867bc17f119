package fuse

import (
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

const (
	// smallGroup is the number of points up to which a group is not worth sharing among threads.
	smallGroup = 1 << 15
	// maxRow is the most points that a row may have in all loops, so that its band stays in L2.
	maxRow = 1 << 17
)

// sharedAxes returns the outer axes along which loops can run band by band, or
// nil if there are none that pay. With no axes, the whole group is one task.
func (f *fuser) sharedAxes(loops []*plan.Loop) []int {
	if banded, queries := f.backward(loops); banded != nil {
		if shared := queryAxes(banded, queries); shared != nil || slices.ContainsFunc(banded, (*plan.Loop).SumsBands) {
			return shared
		}
	}
	if plan.HasProduct(loops) {
		return f.productAxes(loops)
	}
	points, taps := 0, 0 // which take no more memory than their windows' places do
	for _, l := range loops {
		points += layouts.Product(l.Space)
		if image, _ := l.Slides(max(l.Kept-1, 0)); image != nil {
			taps += layouts.Product(l.Space) - layouts.Product(l.Space[:l.Kept])
		}
	}
	small, bounded := points <= smallGroup, skips(loops)
	for _, rows := range rowCounts(loops) {
		if !small && !bounded && (rows < f.Threads || (points-taps)/rows > maxRow) {
			f.reason = unevenRows
			break
		}
		if shared := commonAxes(loops, rows); shared != nil && !leavesStubs(loops, rows) && keepToRows(loops, shared) {
			return shared
		}
	}
	if small {
		return []int{}
	}
	return f.oneTask(loops)
}

// commonAxes returns axes that count so many rows, and into which the first
// axes of every loop can be cut.
func commonAxes(loops []*plan.Loop, rows int) []int {
	bounds := []int{rows} // products of the first axes
	for _, l := range loops {
		product := 1
		for _, extent := range l.Space {
			if product *= extent; product >= rows {
				break
			}
			bounds = append(bounds, product)
		}
		if product%rows != 0 {
			return nil
		}
	}
	slices.Sort(bounds)
	axes, before := []int{}, 1
	for _, bound := range bounds {
		if bound%before != 0 {
			return nil
		}
		if bound > before {
			axes, before = append(axes, bound/before), bound
		}
	}
	return axes
}

// rowCounts returns, from the greatest down, the numbers of rows that the loops
// might share: the most that divide all of theirs, and its divisors that a loop's first axes count.
func rowCounts(loops []*plan.Loop) []int {
	most := 0
	for _, l := range loops {
		most = ints.GCD(most, layouts.Product(l.Space[:l.Kept]))
	}
	counts := []int{most}
	for _, l := range loops {
		for a := 1; a <= l.Kept && most%layouts.Product(l.Space[:a]) == 0; a++ {
			counts = append(counts, layouts.Product(l.Space[:a]))
		}
	}
	slices.SortFunc(counts, func(a, b int) int { return b - a })
	return slices.Compact(counts)
}

// leavesStubs reports whether so many rows cut a loop's last axis, and leave too little of it for a vector.
func leavesStubs(loops []*plan.Loop, rows int) bool {
	const vector = 16
	return slices.ContainsFunc(loops, func(l *plan.Loop) bool {
		rest := layouts.Product(l.Space[:l.Kept]) / rows
		return l.Kept > 1 && rest > 1 && rest < min(vector, l.Space[l.Kept-1])
	})
}

// keepToRows reports whether all that the loops pass to each other stays within a row.
func keepToRows(loops []*plan.Loop, shared []int) bool {
	inRows := func(a plan.Access, space []int) bool {
		for axis, extent := range shared {
			if space[axis] != extent {
				cut := layouts.Cut{Axis: axis, Inner: space[axis] / extent}
				space, a.Strided = cut.Space(space), cut.Map(a.Strided)
			}
		}
		return a.InRows(space, len(shared))
	}
	written := map[*plan.Value]bool{} // whether row by row
	for _, l := range loops {
		for _, t := range l.Reads() {
			if byRow, ok := written[t.From.Value]; ok && (!byRow || t.Kind != plan.Read || !inRows(t.From, l.Space)) {
				return false
			}
		}
		for _, s := range l.Stores {
			byRow, ok := written[s.To.Value]
			written[s.To.Value] = (byRow || !ok) && inRows(s.To, l.Space)
		}
	}
	return true
}
