package backend

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/graphcompiler/schedfile"
	"github.com/kiln/kiln/internal/graphcompiler/schedule"
	"github.com/kiln/kiln/internal/microkernels/targets"
)

// Schedule says how the work of a fusion group is cut up, or how a traversal walks its edges.
// It changes results only by the order of sums.
type Schedule struct {
	// Group names the work. All groups that do the same share the name, in any graph.
	Group string
	// Work says what that is, for people to read.
	Work string
	// Choices holds tile sizes and the like. Those that are left out follow from the cost model and the others.
	Choices map[string]int
}

// String returns the schedule as a line of a file.
func (s Schedule) String() string { return s.entry().String() }

func (s Schedule) entry() schedfile.Entry {
	return schedfile.Entry{Group: s.Group, Choices: s.Choices, Comment: s.Work, Origin: "CompileWith"}
}

// Schedules is a list of schedules for different groups.
type Schedules []Schedule

// String returns a file that the option "schedules" reads.
func (all Schedules) String() string {
	var text strings.Builder
	text.WriteString(schedfile.Header)
	for _, s := range all {
		fmt.Fprintln(&text, s)
	}
	return text.String()
}

func (all Schedules) clone() Schedules {
	all = slices.Clone(all)
	for i := range all {
		all[i].Choices = maps.Clone(all[i].Choices)
	}
	return all
}

// Schedules returns the schedule of each kind of traversal and group, with every choice. They may be changed,
// and given to CompileWith. Under the option "tune", the first run may change them.
func (e *Executable) Schedules() Schedules {
	if e.survey != nil {
		e = cmp.Or(e.survey.result.Load(), e)
	}
	return e.schedules.clone()
}

// Machine names the section of a file of schedules that applies here. The options must be resolved.
func (o Options) Machine() string {
	return fmt.Sprintf("%s, isa=%s, threads=%d", targets.CPU(), o.ISA, o.Threads)
}

// scheduling is what a compilation knows of schedules, beside the cost model.
type scheduling struct {
	given  schedfile.Entries
	random bool
	seed   uint64
	used   Schedules
	places map[string]int // in used

	traversals []plan.Traversal // each kind once
}

// randomSeed reads "random" or "random:7".
func randomSeed(option string) (seed uint64, ok bool) {
	number, ok := strings.CutPrefix(option, "random:")
	seed, err := strconv.ParseUint(number, 10, 64)
	return seed, option == "random" || ok && err == nil
}

// newScheduling gathers schedules from their sources, the strongest last.
func newScheduling(opts Options, schedules Schedules) (*scheduling, error) {
	s := &scheduling{given: schedfile.Entries{}, places: map[string]int{}}
	if isOn(opts.Tune) {
		entries, err := schedfile.Read(opts.Tune, opts.Machine())
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("kiln: option tune: %w", err)
		}
		maps.Copy(s.given, entries)
	}
	if s.seed, s.random = randomSeed(opts.Schedules); !s.random && isOn(opts.Schedules) {
		entries, err := schedfile.Read(opts.Schedules, opts.Machine())
		if err != nil {
			return nil, fmt.Errorf("kiln: option schedules: %w", err)
		}
		maps.Copy(s.given, entries)
	}
	for _, given := range schedules {
		s.given[given.Group] = given.entry()
	}
	return s, nil
}

// adjust puts other schedules in the place of the cost model's, tunes the groups that have none, and notes all.
func (c *compiler) adjust(p *plan.Plan) error {
	s, groups := c.scheduling, p.Groups()
	keys := make([]string, len(groups))
	for i, g := range groups {
		keys[i] = g.Key()
		s.draw(keys[i], func(choose schedule.Chooser) ([]schedule.Choice, error) {
			_, choices, err := schedule.Adjust(g, c.target.Description(), choose)
			return choices, err
		})
	}
	if isOn(c.options.Tune) {
		if err := c.tune(p, keys); err != nil {
			return fmt.Errorf("option tune: %w", err)
		}
	}
	for i, g := range groups {
		_, given := s.given[keys[i]]
		_, noted := s.places[keys[i]]
		if noted && !given {
			continue
		}
		choices, err := c.apply(g, keys[i])
		if err != nil {
			return err
		}
		if !noted {
			s.note(keys[i], g.Work(), choices)
		}
	}
	return nil
}

// draw gives random choices to work that has none, if the options ask for that.
func (s *scheduling) draw(key string, offer schedule.Offer) {
	if _, given := s.given[key]; s.random && !given {
		seed, _ := strconv.ParseUint(key, 16, 64)
		if choices, err := offer(schedule.Random(rand.New(rand.NewPCG(s.seed, seed)))); err == nil {
			s.given[key] = schedfile.Entry{Choices: schedule.Values(choices), Origin: "schedules=random"}
		}
	}
}

func (s *scheduling) note(key, work string, choices []schedule.Choice) {
	s.places[key], s.used = len(s.used), append(s.used, Schedule{key, work, schedule.Values(choices)})
}

func (s *scheduling) ofTraversals() (all Schedules) {
	for _, t := range s.traversals {
		all = append(all, s.used[s.places[t.Key()]])
	}
	return all
}

// Choose is adjust for a traversal.
func (s *scope) Choose(t plan.Traversal) (plan.Traversal, error) {
	all, key, offer := s.scheduling, t.Key(), schedule.OfTraversal(&t)
	all.draw(key, offer)
	choices, err := offer.Set(all.given[key].Choices)
	if err != nil {
		return t, fmt.Errorf("%s: the schedule of traversal %s (%s): %w", all.given[key].Origin, key, t.Work, err)
	}
	if _, noted := all.places[key]; !noted {
		all.note(key, t.Work, choices)
		all.traversals = append(all.traversals, t)
	}
	return t, nil
}

// apply gives a group the schedule that is given for it, if any, and returns its choices.
func (c *compiler) apply(g *plan.Group, key string) ([]schedule.Choice, error) {
	entry := c.scheduling.given[key]
	adjusted, choices, err := schedule.Set(g, c.target.Description(), entry.Choices)
	if err != nil {
		return nil, fmt.Errorf("%s: the schedule of group %s (%s): %w", entry.Origin, key, g.Work(), err)
	}
	g.Schedule = adjusted
	return choices, nil
}
