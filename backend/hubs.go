package backend

// The tasks of a segmented reduction have equal work, unless one segment, such as a graph's
// hub, has more than a task's share. Only a run's offsets tell whether that makes a task long.

import (
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/layouts"
)

// segments describes a step's offsets.
type segments struct {
	buffer  int // among the step's
	wide    bool
	longest int // the most edges of a segment that is not long
}

// segmentsOf returns nil unless a group has segments, and work enough for a long task.
func segmentsOf(g *plan.Group, arguments []plan.Part) *segments {
	l, cycles := g.Loops[0], g.Tasks()*g.Schedule.Cycles
	if l.Segments == nil || cycles <= longCycles {
		return nil
	}
	buffer := slices.IndexFunc(arguments, func(p plan.Part) bool { return p.Value == l.Segments.From.Value })
	const margin = 4 // as the cost model leaves out cache misses
	return &segments{buffer, l.Segments.DType == layouts.Int64, l.Space[l.Kept] / (margin * cycles / longCycles)}
}

// hasHub reports whether a phase that is about to run has a long segment.
func (f *frame) hasHub(ph *phase) bool {
	for i := range ph.steps {
		s := ph.steps[i].segments
		if s == nil {
			continue
		}
		data := f.bytes(&f.buffers[ph.steps[i].first+s.buffer])
		if s.wide && hasGap(layouts.Elements[int64](data), s.longest) || !s.wide && hasGap(layouts.Elements[int32](data), s.longest) {
			return true
		}
	}
	return false
}

// hasGap reports whether two neighbours among rising offsets are more than so far apart. It bisects, so it reads few.
func hasGap[I layouts.Index](offsets []I, distance int) bool {
	last := len(offsets) - 1
	if last < 1 || int64(offsets[last])-int64(offsets[0]) <= int64(distance) {
		return false
	}
	return last == 1 || hasGap(offsets[:last/2+1], distance) || hasGap(offsets[last/2:], distance)
}
