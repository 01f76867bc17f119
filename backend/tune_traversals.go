package backend

// The best way to walk a graph depends on the graph, and a loop over made-up edges need not
// end. So traversals are tuned at the first run, with its inputs, by compiling each rival whole.

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/graphcompiler/schedfile"
	"github.com/kiln/kiln/internal/graphcompiler/schedule"
	"github.com/kiln/kiln/internal/graphcompiler/tune"
)

// survey is what an executable keeps for that.
type survey struct {
	searching sync.Mutex
	function  graph.Function
	options   Options
	schedules Schedules // those of CompileWith, and of the traversals that are not searched
	open      []plan.Traversal
	result    atomic.Pointer[Executable]
}

// newSurvey returns nil if there is nothing to search for, or if the search would call Go code that may be the user's.
func (c *compiler) newSurvey(f graph.Function, schedules Schedules) *survey {
	if !isOn(c.options.Tune) {
		return nil
	}
	s := &survey{options: c.options, schedules: schedules.clone()}
	for _, t := range c.scheduling.traversals {
		if _, given := c.scheduling.given[t.Key()]; given || t.Loop && c.options.Frontier != "auto" || !t.Loop && c.options.Edges != "auto" {
			s.schedules = append(s.schedules, c.scheduling.used[c.scheduling.places[t.Key()]])
		} else if t.Loop || t.Sortable || t.Divisible {
			s.open = append(s.open, t)
		}
	}
	if len(s.open) == 0 || invokes(f) {
		return nil
	}
	s.function = withConstants(f, nil)
	return s
}

func invokes(f graph.Function) bool {
	return slices.ContainsFunc(f.Live(), func(n *graph.Node) bool {
		return n.Callee != nil && (n.Callee.Routine != nil || slices.ContainsFunc(n.Callee.Bodies, invokes))
	})
}

// settle returns the executable that has the winners. After an error the next run searches again.
func (s *survey) settle(ctx context.Context, inputs []*Buffer) (*Executable, error) {
	if e := s.result.Load(); e != nil {
		return e, nil
	}
	s.searching.Lock()
	defer s.searching.Unlock()
	if e := s.result.Load(); e != nil {
		return e, nil
	}
	winners, err := s.search(ctx, inputs)
	if err != nil {
		return nil, err
	}
	e, err := CompileWith(s.function.Graph, s.function.Outputs, s.options, winners)
	if err != nil {
		return nil, err
	}
	s.function, e.survey = graph.Function{}, nil
	s.result.Store(e)
	return e, nil
}

// search adds the winners to the file, and returns them with the schedules that were given.
func (s *survey) search(ctx context.Context, inputs []*Buffer) (Schedules, error) {
	timing.Lock()
	defer timing.Unlock()
	budget := cmp.Or(s.options.Budget, defaultBudget)
	deadline := time.Now().Add(budget)
	slog.Info("kiln: tuning", "file", s.options.Tune, "traversals", len(s.open), "budget", budget)
	best, err := s.enter(s.schedules, inputs)
	if err == nil {
		err = best.lap(ctx)
	}
	if err != nil {
		return nil, err
	}
	var entries []schedfile.Entry
	for i, t := range s.open {
		with := func(choices []schedule.Choice) Schedule { return Schedule{t.Key(), t.Work, schedule.Values(choices)} }
		choices, err := tune.Descend(schedule.OfTraversal(&t), func(choices []schedule.Choice) (bool, error) {
			rival, err := s.enter(append(slices.Clip(best.schedules), with(choices)), inputs)
			if err == nil && rival.beats(ctx, best) { // one that has no room just loses
				slog.Info("kiln: tuning", "faster", with(choices).String(), "before", rounded(best.time), "after", rounded(rival.time))
				best = rival
			}
			if ctx.Err() != nil {
				return false, fmt.Errorf("kiln: %w", ctx.Err())
			}
			return best == rival, nil
		}, time.Now().Add(time.Until(deadline)/time.Duration(len(s.open)-i)))
		if err != nil {
			return nil, err
		}
		entries = append(entries, with(choices).entry())
	}
	if err := schedfile.Add(s.options.Tune, s.options.Machine(), entries); err != nil {
		return nil, fmt.Errorf("kiln: option tune: %w", err)
	}
	return best.schedules, nil
}

// entrant is the function with some schedules.
type entrant struct {
	*Executable
	schedules Schedules
	inputs    []*Buffer // its own, over the same memory, so that the edges that it sorts go when it does
	time      time.Duration
}

func (s *survey) enter(schedules Schedules, inputs []*Buffer) (_ *entrant, err error) {
	e, opts := &entrant{schedules: schedules}, s.options
	opts.Tune, opts.Explain, opts.Verbose = "off", "off", "off"
	for _, b := range inputs {
		e.inputs = append(e.inputs, &Buffer{shape: b.shape, data: b.data})
	}
	e.Executable, err = CompileWith(s.function.Graph, s.function.Outputs, opts, schedules)
	return e, err
}

// lap notes the least time of a few runs. A slow entrant has only one.
func (e *entrant) lap(ctx context.Context) error {
	const enough = 10 * time.Millisecond
	e.time = math.MaxInt64
	for first := time.Now(); e.time == math.MaxInt64 || time.Since(first) < enough; {
		start := time.Now()
		outputs, err := e.RunContext(ctx, e.inputs...)
		if err != nil {
			return err
		}
		e.time = min(e.time, time.Since(start))
		for _, b := range outputs {
			b.Release()
		}
	}
	return nil
}

// beats reports whether e is clearly faster twice over. It is stopped if it is far slower.
func (e *entrant) beats(ctx context.Context, best *entrant) bool {
	const rounds, leastGain, patience = 2, 0.05, 20 * time.Millisecond
	limited := func() error {
		ctx, cancel := context.WithTimeout(ctx, 2*best.time+patience)
		defer cancel()
		return e.lap(ctx)
	}
	_ = limited() // which sorts frozen edges
	for range rounds {
		if best.lap(ctx) != nil || limited() != nil || float64(e.time) > (1-leastGain)*float64(best.time) {
			return false
		}
	}
	return true
}
