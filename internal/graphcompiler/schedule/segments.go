package schedule

import (
	"math"
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/layouts"
)

// segments schedules a segmented reduction. Vectors lie along a slice, and the
// chunk of segments only sets the number of tasks, which then take equal work.
func (s scheduler) segments(whole *plan.Loop) plan.Schedule {
	const taskCycles, longestChunk = 1 << 15, 1 << 10
	l := whole.Edges()
	t, best := plan.Tiles{Sizes: slices.Repeat([]int{1}, len(l.Space)), Across: -1, Strands: s.strands(l)}, math.Inf(1)
	for lane := 1; lane < l.Kept; lane++ {
		if _, cost := s.laneCost(l, lane); cost <= best {
			t.Lane, best = lane, cost
		}
	}
	t.Sizes[t.Lane] = min(max(floorPow2(64/l.Cost()), t.Strands), s.Registers/2) * s.lanes
	chunks := slices.Repeat([]int{1}, l.Kept)
	chunks[t.Lane] = min(l.Space[t.Lane], longestChunk)

	edgeCycles := 3 + ints.CeilDiv(chunks[t.Lane], s.lanes)*l.Cost()/2
	trust(l.Segments, l.Space[l.Kept])
	for _, r := range l.Reads() {
		if r.Kind == plan.Lookup {
			trust(r.Args[0], r.From.Windows-1)
		}
		if size := r.DType.Size(); r.Kind == plan.Lookup && r.From.Value.Size*size > s.L2 && l.Space[t.Lane] > 1 {
			t.Lead = max(linesInFlight/2/ints.CeilDiv(min(t.Sizes[t.Lane], l.Space[t.Lane])*size, memory.Alignment), 2)
		}
	}
	cycles := (l.Space[l.Kept]+2*l.Space[0])*edgeCycles + l.Space[0]*ints.CeilDiv(chunks[t.Lane], s.lanes)*(whole.Cost()-l.Cost())/2
	tasks := ints.CeilDiv(cycles, taskCycles)
	if layouts.Product(l.Space[1:l.Kept]) == chunks[t.Lane] && cycles > taskCycles/2 {
		tasks = roundUp(tasks, s.threads)
	}
	chunks[0] = ints.CeilDiv(l.Space[0], tasks)
	return plan.Schedule{Chunks: chunks, Tiles: []plan.Tiles{t}, Cycles: cycles / ints.CeilDiv(l.Space[0], chunks[0])}
}

// trust spares a read of indices its clamping, if they are constants from 0 to most.
func trust(t *plan.Term, most int) {
	switch v := t.From.Value; {
	case v.Literal == nil:
	case v.DType == layouts.Int32:
		t.From.InRange = within(layouts.Elements[int32](v.Literal.Bytes()), most)
	default:
		t.From.InRange = within(layouts.Elements[int64](v.Literal.Bytes()), most)
	}
}

func within[I layouts.Index](indices []I, most int) bool {
	return !slices.ContainsFunc(indices, func(i I) bool { return i < 0 || int64(i) > int64(most) })
}
