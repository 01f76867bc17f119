package backend

import (
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/graphcompiler/schedfile"
	"github.com/kiln/kiln/internal/graphcompiler/schedule"
	"github.com/kiln/kiln/internal/graphcompiler/tune"
)

const defaultBudget = 10 * time.Second

// timing keeps a process's compilations from spoiling each other's measurements.
var timing sync.Mutex

// tune searches for the schedules that are not given, and adds them to those and to the file.
func (c *compiler) tune(p *plan.Plan, keys []string) error {
	t, err := c.newTuner(p, keys)
	if err != nil || len(t.Searches) == 0 {
		return err
	}
	file, machine := c.options.Tune, c.options.Machine()
	if err := schedfile.Add(file, machine, nil); err != nil { // before the budget is spent
		return err
	}
	timing.Lock()
	defer timing.Unlock()
	start, budget := time.Now(), max(c.budget, 0)/time.Duration(1+bodies(p))
	slog.Info("kiln: tuning", "file", file, "groups", len(t.Searches), "budget", budget)
	shown := start
	t.Time, t.Progress = c.rehearse(p).compare, func() {
		if time.Since(shown) >= time.Second {
			shown = time.Now()
			slog.Info("kiln: tuning", "trials", t.Trials, "spent", time.Since(start).Round(100*time.Millisecond), "budget", budget)
		}
	}
	if err := t.Run(start.Add(budget)); err != nil {
		return err
	}
	spent := time.Since(start)
	c.budget, c.stats.TuneTime = c.budget-spent, c.stats.TuneTime+spent

	var entries []schedfile.Entry
	var before, after time.Duration
	for _, s := range t.Searches {
		first, count := s.Places[0], time.Duration(len(s.Places))
		e := schedfile.Entry{Group: keys[first], Choices: schedule.Values(s.Choices), Origin: file,
			Comment: fmt.Sprintf("%s: %v, from %v", t.Groups[first].Work(), rounded(s.After/count), rounded(s.Before/count))}
		c.scheduling.given[e.Group], entries, before, after = e, append(entries, e), before+s.Before, after+s.After
	}
	slog.Info("kiln: tuned", "file", file, "trials", t.Trials, "before", rounded(before), "after", rounded(after), "spent", spent.Round(time.Millisecond))
	return schedfile.Add(file, machine, entries)
}

// newTuner starts a search for each kind of group that has choices, and no schedule but the cost model's.
func (c *compiler) newTuner(p *plan.Plan, keys []string) (*tune.Tuner, error) {
	t, searches := &tune.Tuner{Target: c.target.Description()}, map[string]*tune.Search{}
	for i, proposed := range p.Groups() {
		g := *proposed
		choices, err := c.apply(&g, keys[i])
		if err != nil {
			return nil, err
		}
		t.Groups = append(t.Groups, &g)
		if _, given := c.scheduling.given[keys[i]]; given || !slices.ContainsFunc(choices, func(c schedule.Choice) bool { return len(c.Alternatives()) > 0 }) {
			continue
		}
		if searches[keys[i]] == nil {
			searches[keys[i]] = &tune.Search{Choices: choices}
			t.Searches = append(t.Searches, searches[keys[i]])
		}
		searches[keys[i]].Places = append(searches[keys[i]].Places, i)
	}
	return t, nil
}

// bodies counts the functions that a plan calls, which are tuned after it.
func bodies(p *plan.Plan) (count int) {
	for _, g := range slices.Concat(p.Phases...) {
		if g.Call != nil {
			count += len(g.Call.Callee.Bodies)
		}
	}
	return count
}

// rounded keeps three figures.
func rounded(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d >= 1000*unit {
		unit *= 10
	}
	return d.Round(unit)
}
