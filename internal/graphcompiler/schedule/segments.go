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
		if r.Kind == plan.Lookup && l.Space[t.Lane] > 1 {
			t.Lead = max(t.Lead, s.leadOf(r, l, t))
		}
	}
	cycles := (l.Space[l.Kept]+2*l.Space[0])*edgeCycles + l.Space[0]*ints.CeilDiv(chunks[t.Lane], s.lanes)*(whole.Cost()-l.Cost())/2
	tasks := ints.CeilDiv(cycles, taskCycles)
	if layouts.Product(l.Space[1:l.Kept]) == chunks[t.Lane] && cycles > taskCycles/2 {
		tasks = ints.RoundUp(tasks, s.threads)
	}
	chunks[0] = ints.CeilDiv(l.Space[0], tasks)
	return plan.Schedule{Chunks: chunks, Tiles: []plan.Tiles{t}, Cycles: cycles / ints.CeilDiv(l.Space[0], chunks[0])}
}

// leadOf returns how many edges ahead a gather of rows is prefetched, or 0 if its table stays in L2.
func (s scheduler) leadOf(gather *plan.Term, l *plan.Loop, t plan.Tiles) int {
	const least = 64
	size := gather.DType.Size()
	if gather.From.Value.Size*size <= s.L2 {
		return 0
	}
	return max(linesInFlight/ints.CeilDiv(min(t.Sizes[t.Lane], l.Space[t.Lane])*size, memory.Alignment), least)
}

// gathersAhead has a nest that gathers many rows of a large table take one at a time, and prefetch later ones.
// The CPU does as well by itself if a row has one cache line, or more than a tile.
func (s scheduler) gathersAhead(l *plan.Loop, t *plan.Tiles) {
	const manyRows, largeTable = 1 << 10, 4 // times L2
	for _, r := range l.Reads() {
		size, width := r.DType.Size(), l.Space[t.Lane]
		if r.Kind != plan.Lookup || t.Across >= 0 || r.From.Strides[t.Lane] != 1 || width*size <= memory.Alignment || width > t.Sizes[t.Lane] {
			continue
		}
		if numbers := r.Args[0].From; numbers.Strides[t.Lane] == 0 && numbers.Value.Size >= manyRows && r.From.Value.Size*size > largeTable*s.L2 {
			t.Lead = s.leadOf(r, l, *t)
			for a, stride := range numbers.Strides {
				if stride != 0 {
					t.Sizes[a] = 1
				}
			}
		}
	}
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
