package tune_test

import (
	"testing"
	"time"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/fuse"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/graphcompiler/schedule"
	"github.com/kiln/kiln/internal/graphcompiler/tune"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/layouts"
)

// search tunes a sum of rows, with times that a formula gives.
func search(t *testing.T, deadline time.Time, formula func(chunk, tile int) int) *tune.Tuner {
	g, d := graph.New(), target.Describe("test", 32, 16)
	sums := graph.Reduce(graph.OpAdd, g.Parameter("x", layouts.NewShape(layouts.Float32, 4096, 512)), 1)
	p := fuse.Plan(graph.Function{Graph: g, Outputs: []*graph.Node{sums}}, fuse.Config{Threads: 2, Cache: d.L2})
	schedule.Propose(p, d, 2)
	_, choices, _ := schedule.Set(p.Groups()[0], d, nil)
	tuner := &tune.Tuner{Groups: p.Groups(), Searches: []*tune.Search{{Places: []int{0}, Choices: choices}}, Target: d, Progress: func() {},
		Time: func(forms [2][]*plan.Group, _ int) (times [2][]time.Duration, _ error) {
			for i, groups := range forms {
				s := groups[0].Schedule
				times[i] = []time.Duration{time.Duration(formula(s.Chunks[0], s.Tiles[0].Sizes[1]) + (1-s.Tiles[0].Lane)<<20)} // vectors are best along the rows
			}
			return times, nil
		}}
	if err := tuner.Run(deadline); err != nil {
		t.Fatal(err)
	}
	return tuner
}

func TestTheSearchFindsADistantBest(t *testing.T) {
	s := search(t, time.Now().Add(time.Hour), func(chunk, tile int) int { return 1<<20/chunk + 4*chunk + 100*tile }).Searches[0]
	if got := schedule.Values(s.Choices); got["chunk0"] < 400 || got["chunk0"] > 650 || got["tile1"] != 8 || s.After >= s.Before {
		t.Errorf("it ends at %v, from %v to %v", got, s.Before, s.After)
	}
}

func TestASmallGainIsNoise(t *testing.T) {
	if s := search(t, time.Now().Add(time.Hour), func(_, tile int) int { return 10_000 + tile }).Searches[0]; s.After != s.Before {
		t.Errorf("it ends at %v", s.Choices)
	}
}

func TestTheSearchStopsAtItsDeadline(t *testing.T) {
	if tuner := search(t, time.Now(), func(chunk, _ int) int { return chunk }); tuner.Trials != 1 {
		t.Errorf("it made %d trials", tuner.Trials)
	}
}
