package backend

// The tasks of a segmented reduction have equal work, unless one segment, such as a graph's
// hub, has more than a task's share. Only a run's offsets tell whether that makes a task long.

import (
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	segmented "github.com/kiln/kiln/internal/graphcompiler/segments"
	"github.com/kiln/kiln/layouts"
)

// segments describes a step's offsets.
type segments struct {
	buffer  int // among the step's
	dtype   layouts.DType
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
	longest := l.Space[l.Kept] / (margin * cycles / longCycles)
	if l.Longest > 0 && l.Longest <= longest {
		return nil
	}
	return &segments{buffer, l.Segments.From.Value.DType, longest}
}

// hasHub reports whether a phase that is about to run has a long segment.
func (f *frame) hasHub(ph *phase) bool {
	for i := range ph.steps {
		s := ph.steps[i].segments
		if s == nil {
			continue
		}
		if segmented.HasLong(f.bytes(&f.buffers[ph.steps[i].first+s.buffer]), s.dtype, s.longest) {
			return true
		}
	}
	return false
}
