package backend

import (
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/layouts"
)

// count adds what a plan's kernels do with weights.
func (s *Stats) count(p *plan.Plan) {
	seen := map[int]bool{}
	for _, g := range p.Groups() {
		for _, l := range g.Loops {
			if l.Dot != nil && l.Dot.Sum().Is(layouts.Integer) {
				s.IntegerDots++
			}
			for _, t := range l.Reads() {
				if v := t.From.Value; (v.Level == plan.Constant || v.Frozen) && !seen[v.ID] {
					s.WeightBytes, seen[v.ID] = s.WeightBytes+v.Size*v.DType.Size(), true
				}
			}
		}
	}
}
