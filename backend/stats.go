package backend

import (
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/layouts"
)

// Stats describe a compilation.
type Stats struct {
	Kernels      int           // fusion groups, each run as one kernel
	CacheHits    int           // kernels that had been compiled before
	ArenaBytes   int           // working memory of one run
	CompileTime  time.Duration // without ConstantTime and TuneTime
	ConstantTime time.Duration // spent folding constants and packing weights
	TuneTime     time.Duration // spent searching for schedules
	Compressed   int           // matrices of weights that the options have narrowed
	Sparse       int           // matrices of weights that are read without their zeros
	WeightBytes  int           // of constants and frozen parameters, in the form that a run reads
	Frontiers    int           // loops over a graph that can visit only its active vertices
	IntegerDots  int           // matrix products that multiply integers
}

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
					s.WeightBytes, seen[v.ID] = s.WeightBytes+v.Bytes(), true
				}
			}
		}
	}
}

var warning sync.Once

// countCompressed also warns, once in a process, if the option "weights" has found only weights that may change.
func (c *compiler) countCompressed() {
	if c.stats.Compressed = len(c.derived.compressed); c.stats.Compressed == 0 && c.derived.passedOver != "" {
		warning.Do(func() {
			slog.Warn(fmt.Sprintf("kiln: weights=%s has no effect on parameter %s, which is neither frozen nor a constant", c.options.Weights, c.derived.passedOver))
		})
	}
}
