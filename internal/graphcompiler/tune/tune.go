// Package tune searches for faster schedules by timing them.
//
// Each kind of group changes one choice at a time, and keeps a change that is faster twice over. All
// kinds try a change at once, and the whole plan runs, so that each finds the caches as it will in use.
package tune

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/graphcompiler/schedule"
	"github.com/kiln/kiln/internal/microkernels/target"
)

const (
	// leastGain is the share of a group's time that a change must save. Less is lost in the noise.
	leastGain = 0.02
	// longestTask is in cycles. The garbage collector has to wait for a task.
	longestTask = 1 << 22
)

// A Timer runs two forms of a plan's groups in turn, so many times as long as it would at
// the least, and returns the time of each group in each.
type Timer func(forms [2][]*plan.Group, patience int) ([2][]time.Duration, error)

// Search is the state of the search for one kind of group.
type Search struct {
	Places        []int // of its groups in the plan
	Choices       []schedule.Choice
	Before, After time.Duration // for all of its groups together

	wishes map[string]int // that lead from the cost model's choices to these
	queue  []change
	tried  map[string]bool
	lost   bool // no change in the last queue was kept
}

type change struct {
	name  string
	value int
}

// Tuner tunes some of a plan's groups.
type Tuner struct {
	Groups   []*plan.Group // with the cost model's schedules, if they are to be tuned
	Searches []*Search
	Target   target.Description
	Time     Timer
	Progress func()
	Trials   int // so far
}

// Run searches until no change helps, or until another round and the last check would pass the deadline.
func (t *Tuner) Run(deadline time.Time) error {
	best := slices.Clone(t.Groups)
	for _, s := range t.Searches {
		s.wishes, s.tried = map[string]int{}, map[string]bool{fmt.Sprint(schedule.Values(s.Choices)): true}
	}
	for round := time.Duration(0); round == 0 || time.Now().Add(3*round).Before(deadline); {
		start := time.Now()
		var trials []*trial
		for _, s := range t.Searches {
			if next := t.next(s); next != nil {
				trials = append(trials, next)
			}
		}
		if len(trials) == 0 {
			break
		}
		winners, err := t.race(best, trials, 1)
		if err == nil && len(winners) > 0 {
			winners, err = t.race(best, winners, 2)
		}
		if err != nil {
			return err
		}
		for _, w := range winners {
			w.Choices, w.Search.wishes, w.lost = w.choices, w.wishes, false
			w.placeIn(best)
		}
		round = max(time.Since(start), 1)
		t.Progress()
	}
	return t.confirm(best)
}

// trial is a search's groups with other choices.
type trial struct {
	*Search
	groups  []*plan.Group
	wishes  map[string]int
	choices []schedule.Choice
}

func (t *trial) placeIn(groups []*plan.Group) {
	for i, place := range t.Places {
		groups[place] = t.groups[i]
	}
}

// next returns a trial that is new, or nil if the search is over.
func (t *Tuner) next(s *Search) *trial {
	for len(s.queue) > 0 || s.refill() {
		c := s.queue[0]
		s.queue = s.queue[1:]
		wishes := maps.Clone(s.wishes)
		wishes[c.name] = c.value
		if next := t.try(s, wishes); next != nil {
			t.Trials++
			return next
		}
	}
	return nil
}

// refill queues each choice's likeliest alternative, then each one's second, and so on.
func (s *Search) refill() bool {
	for rank, more := 0, !s.lost; more; rank++ {
		more = false
		for _, c := range s.Choices {
			if others := c.Alternatives(); rank < len(others) {
				s.queue, more = append(s.queue, change{c.Name, others[rank]}), true
			}
		}
	}
	s.lost = true
	return len(s.queue) > 0
}

// try returns nil for wishes that lead to nothing new, or to tasks that are too large.
func (t *Tuner) try(s *Search, wishes map[string]int) *trial {
	next := &trial{Search: s, wishes: wishes}
	for _, place := range s.Places {
		g := *t.Groups[place]
		adjusted, choices, err := schedule.Adjust(&g, t.Target, schedule.Near(wishes))
		if err != nil || adjusted.Cycles > max(g.Schedule.Cycles, longestTask) {
			return nil
		}
		g.Schedule, next.choices, next.groups = adjusted, choices, append(next.groups, &g)
	}
	if !s.isNew(next.choices) {
		return nil
	}
	return next
}

// race returns the trials that beat the best so far.
func (t *Tuner) race(best []*plan.Group, trials []*trial, patience int) ([]*trial, error) {
	rival := slices.Clone(best)
	for _, trial := range trials {
		trial.placeIn(rival)
	}
	times, err := t.Time([2][]*plan.Group{best, rival}, patience)
	if err != nil {
		return nil, err
	}
	if patience > 1 && total(times[1]) > total(times[0]) { // their gain was at the cost of other groups
		return nil, nil
	}
	return slices.DeleteFunc(trials, func(t *trial) bool { return !gains(t.timeIn(times[0]), t.timeIn(times[1])) }), nil
}

// confirm times the winners against the cost model's schedules, and goes back to those where they are no better.
func (t *Tuner) confirm(best []*plan.Group) error {
	times, err := t.Time([2][]*plan.Group{t.Groups, best}, 4)
	if err != nil {
		return err
	}
	for _, s := range t.Searches {
		if s.Before, s.After = s.timeIn(times[0]), s.timeIn(times[1]); !gains(s.Before, s.After) {
			_, s.Choices, _ = schedule.Set(t.Groups[s.Places[0]], t.Target, nil)
			s.After = s.Before
		}
	}
	return nil
}

func gains(before, after time.Duration) bool { return float64(after) < (1-leastGain)*float64(before) }

func (s *Search) timeIn(times []time.Duration) (sum time.Duration) {
	for _, place := range s.Places {
		sum += times[place]
	}
	return sum
}

func total(times []time.Duration) (sum time.Duration) {
	for _, t := range times {
		sum += t
	}
	return sum
}
