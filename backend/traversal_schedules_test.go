package backend_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

const searchVertices, searchEdges = 900, 5000

func (m *model) ends(count int) *graph.Node {
	r := rand.New(rand.NewPCG(1, uint64(len(m.inputs))))
	m.inputs = append(m.inputs, randomBuffer(func() int32 { return r.Int32N(searchVertices) }, count))
	return m.Parameter("ends", layouts.NewShape(layouts.Int32, count))
}

// search spreads the least values along edges. Every schedule gives it the same bits.
func search() *model {
	type node = *graph.Node
	return newModel(func(m *model) node {
		x := m.input(searchVertices)
		args := []node{graph.Apply(graph.OpLess, x, graph.ScalarLike(x, -2)), x, m.ends(searchEdges), m.ends(searchEdges)}
		return graph.While(graph.NewFunction(args, func(p []node) []node { return []node{graph.Reduce(graph.OpOr, p[0], 0)} }),
			graph.NewFunction(args, func(p []node) []node {
				offers := graph.Select(graph.TakeRows(p[0], p[2]), plus(graph.TakeRows(p[1], p[2]), 0.25), graph.Neutral(graph.OpMin, p[1]))
				best := graph.Scatter(graph.OpMin, p[1], p[3], offers, graph.Rows(searchVertices))
				return []node{graph.Apply(graph.OpLess, best, p[1]), best}
			}), args...)[1]
	})
}

func scheduleWith(e *backend.Executable, choice string) backend.Schedule {
	all := e.Schedules()
	return all[slices.IndexFunc(all, func(s backend.Schedule) bool { _, has := s.Choices[choice]; return has })]
}

// The keys stand in users' files, and so must stay as they are.
func TestAFileSetsHowEdgesAreWalked(t *testing.T) {
	m := search()
	want := m.results(must(m.compile("")))
	for _, c := range []struct {
		loop, scatter, work string
		frontiers           int
	}{
		{"list=0", "pull=1", "segments", 0},
		{"list=40", "block=64 copies=1 pull=0", "scatter 5000 ", 1},
		{"list=5900", "block=0 copies=5 pull=0", "scatter 1000 ", 1},
	} {
		lines := []string{"a3367827746a " + c.loop, "c6ba0d3be689 " + c.scatter}
		e := must(m.compile("frozen,frontier=bitmap,schedules=" + written(t, "kiln schedules 1\n"+strings.Join(lines, "\n"))))
		wantText(t, e.Schedules().String(), append(lines, c.work)...)
		if e.Stats().Frontiers != c.frontiers || !slices.Equal(m.results(e), want) {
			t.Errorf("%v gives other results, or %d frontiers", lines, e.Stats().Frontiers)
		}
	}
}

func TestRandomTraversalsGiveTheSameResults(t *testing.T) {
	m, seen := search(), map[string]bool{}
	want := m.results(must(m.compile("")))
	for seed := range 8 {
		e := must(m.compile(fmt.Sprint("schedules=random:", seed)))
		seen[scheduleWith(e, "pull").String()] = true
		if again := must(m.compile("", e.Schedules()...)); !slices.Equal(m.results(e), want) || !reflect.DeepEqual(again.Schedules(), e.Schedules()) {
			t.Errorf("the results differ, or these do not load:\n%v", e.Schedules())
		}
	}
	if len(seen) < 4 {
		t.Errorf("only these were drawn: %v", seen)
	}
}

func TestAnIllegalTraversalSaysWhy(t *testing.T) {
	bags := newModel(func(m *model) *graph.Node {
		updates := graph.Transpose(graph.Reshape(graph.Broadcast(m.input(4, 1000, 1), 4, 1000, 5), 4, 5000), 1, 0)
		return graph.Scatter(graph.OpAdd, m.input(searchVertices, 4), m.ends(5000), updates, graph.Rows(searchVertices, 4))
	})
	for _, c := range []struct {
		*model
		has, choices, why string
	}{
		{search(), "list", "list=-1", "from 0 to 5900"},
		{search(), "pull", "block=901", "from 0 to 900"},
		{search(), "pull", "copies=17", "from 1 to 16"},
		{search(), "pull", "pull=1 copies=2", `no choice "copies"`},
		{bags, "pull", "pull=1", "it must be 0, as the updates count their edges along several axes"},
	} {
		s := scheduleWith(must(c.compile("")), c.has)
		file := written(t, "kiln schedules 1\n"+s.Group+" "+c.choices)
		_, err := c.compile("schedules=" + file)
		wantError(t, err, file+":2", s.Work, c.why)
	}
}

func TestTheFirstRunTunesTraversals(t *testing.T) {
	progress, m, file := logged(t), search(), filepath.Join(t.TempDir(), "tuned.txt")
	want, options := m.results(must(m.compile(""))), "budget=100ms,tune="+file
	tuned := must(m.compile(options))
	stopped, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := tuned.RunContext(stopped, m.inputs...)
	wantError(t, err, "canceled")
	for range 2 {
		if !slices.Equal(m.results(tuned), want) {
			t.Error("the results differ")
		}
	}
	wantText(t, string(must(os.ReadFile(file))), scheduleWith(tuned, "list").String(), scheduleWith(tuned, "pull").String())
	again := must(m.compile(options))
	if m.results(again); !reflect.DeepEqual(again.Schedules(), tuned.Schedules()) || strings.Count(progress.String(), "traversals=2") != 1 {
		t.Errorf("the schedules are\n%vafter\n%v", again.Schedules(), progress)
	}
}

func TestTuningCallsNoRoutine(t *testing.T) {
	logged(t)
	m, calls := search(), 0
	m.outputs = append(m.outputs, m.Invoke(graph.Routine{Name: "count", Tasks: 1, Results: []layouts.Shape{f32()}, Run: func(results, _ [][]byte, _ int) error {
		calls++
		clear(results[0])
		return nil
	}}, m.outputs[0])...)
	if m.results(must(m.compile("budget=10ms,tune=" + filepath.Join(t.TempDir(), "tuned.txt")))); calls != 1 {
		t.Errorf("one run made %d calls", calls)
	}
}
