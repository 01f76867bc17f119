package backend_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"html"
	"io"
	"log"
	"os"
	"path/filepath"
	"reflect"
	"runtime/pprof"
	"strings"
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/layouts"
)

// logged gathers what slog's default logger writes during a test.
func logged(t *testing.T) *strings.Builder {
	var text strings.Builder
	before := log.Writer()
	t.Cleanup(func() { log.SetOutput(before) })
	log.SetOutput(&text)
	return &text
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	wantError(t, errors.New(text), parts...)
}

func TestTuningKeepsItsWinners(t *testing.T) {
	progress, m := logged(t), denseLayer()
	plain := must(m.compile(""))
	other := "kiln schedules 1\r\nmachine Another CPU\r\n" + plain.Schedules()[0].Group + " rows=999 # illegal here\r\n"
	file := written(t, other)
	tuned := must(m.compile("budget=30ms,tune=" + file))
	if off := relativeError(m.results(tuned), m.results(plain)); !(off < 1e-6) || tuned.Stats().Kernels != 1 || tuned.Stats().TuneTime == 0 {
		t.Errorf("the results are off by %g, and the stats are %+v", off, tuned.Stats())
	}
	wantText(t, progress.String(), "kiln: tuning", "kiln: tuned", "trials=")
	wantText(t, string(must(os.ReadFile(file))), other, "machine "+must(backend.Options{}.Resolve()).Machine()+"\r\n", tuned.Schedules()[0].String())
	for _, option := range []string{"tune=", "schedules="} {
		if again := must(m.compile(option + file)); again.Stats().TuneTime != 0 || !reflect.DeepEqual(again.Schedules(), tuned.Schedules()) {
			t.Errorf("%s gives\n%vafter %v", option, again.Schedules(), again.Stats().TuneTime)
		}
	}
}

func TestTuningLeavesADamagedFileAlone(t *testing.T) {
	const text = "kiln schedules 1\n0123456789ab rows=6 dep"
	file := written(t, text)
	_, err := denseLayer().compile("tune=" + file)
	wantError(t, err, file+":2", `"dep"`)
	if got := string(must(os.ReadFile(file))); got != text {
		t.Errorf("the file is now %q", got)
	}
}

func TestTimingRunsNoCall(t *testing.T) {
	logged(t)
	calls, folder := 0, t.TempDir()
	m := newModel(func(m *model) *graph.Node {
		x := m.Invoke(graph.Routine{Name: "<b>count", Results: []layouts.Shape{f32(8, 64)}, Tasks: 1, Run: func(_, _ [][]byte, _ int) error {
			calls++
			return nil
		}}, m.input(8, 64))[0]
		state := nodes{x, m.FrozenParameter("w", f32(64, 64))}
		forEver := graph.NewFunction(state, func(p nodes) nodes { return nodes{p[0].Graph().Scalar(layouts.Bool, 1)} })
		return graph.While(forEver, graph.NewFunction(state, func(p nodes) nodes { return nodes{graph.MatMul(p[0], p[1]), p[1]} }), state...)[0]
	})
	must(m.compile("budget=10ms,tune=" + filepath.Join(folder, "new", "tuned.txt") + ",explain=" + folder))
	wantText(t, string(must(os.ReadFile(filepath.Join(folder, "new", "tuned.txt")))), "dot 8×64×64")
	wantText(t, pageIn(t, folder), "One step of a While", "Go: &lt;b&gt;count")
	if calls != 0 {
		t.Errorf("the routine ran %d times", calls)
	}
}

func pageIn(t *testing.T, folder string) string {
	t.Helper()
	files := must(filepath.Glob(filepath.Join(folder, "*.html")))
	if len(files) != 1 {
		t.Fatalf("the pages are %v", files)
	}
	return string(must(os.ReadFile(files[0])))
}

func TestExplain(t *testing.T) {
	logged(t)
	const name = `"><script>`
	m, folder := newModel(func(m *model) *graph.Node {
		y := nn.Relu(graph.MatMul(m.Parameter(name, f32(64, 96)), m.constant(96, 1024)))
		return graph.Sub(y, graph.Reduce(graph.OpAdd, y, 0))
	}), filepath.Join(t.TempDir(), "pages")
	e := must(m.compile("explain=" + folder))
	page := pageIn(t, folder)
	wantText(t, page, html.EscapeString(name), "joins the dot&#39;s epilogue", "starts a group, as it does not keep to the rows", "packed once",
		strings.Fields(e.Schedules()[0].String())[1], "Loop IR", "Assembly", "Roofline")
	for _, part := range []string{"<script", "http", "ZgotmplZ", "NaN", "Inf"} {
		if strings.Contains(page, part) {
			t.Errorf("the page has %q", part)
		}
	}
	_, err := m.compile("explain=" + written(t, "a file"))
	wantError(t, err, "option explain", "schedules.txt")

	segments := newModel(func(m *model) *graph.Node {
		return nn.Relu(graph.ReduceSegments(graph.OpAdd, m.input(100, 32), graph.Const(m.Graph, []int32{0, 40, 100}, 3)))
	})
	must(segments.compile("explain=" + folder + "/segments"))
	wantText(t, pageIn(t, folder+"/segments"), "f32 = total")

	empty := newModel(func(m *model) *graph.Node { return m.input(0, 3) })
	must(empty.compile("explain=" + folder + "/empty"))
	wantText(t, pageIn(t, folder+"/empty"), "in 0 kernels")
}

func TestVerbose(t *testing.T) {
	text, m := logged(t), denseLayer()
	if must(m.compile("")); text.Len() > 0 {
		t.Errorf("without the option, the log has %s", text)
	}
	e := must(m.compile("verbose,isa=portable"))
	wantText(t, text.String(), "kiln: target isa=portable", `work="dot 50×200×96 f32 max"`, e.Schedules()[0].Group, "matmul template", "kiln: compiled kernels=1")
}

func TestKernelsHaveNamesInProfiles(t *testing.T) {
	m := denseLayer()
	e := must(m.compile(""))
	for range 100 {
		var profile bytes.Buffer
		if err := pprof.StartCPUProfile(&profile); err != nil {
			t.Skip(err)
		}
		for range 2000 {
			m.results(e)
		}
		pprof.StopCPUProfile()
		if bytes.Contains(must(io.ReadAll(must(gzip.NewReader(&profile)))), []byte(e.Schedules()[0].Group+" dot 50×200×96")) {
			return
		}
	}
	t.Error("no sample has the kernel's name")
}

func TestARunLeavesTheCallersLabels(t *testing.T) {
	labels := func() string {
		var text strings.Builder
		_ = pprof.Lookup("goroutine").WriteTo(&text, 1) // a Builder does not fail
		return text.String()
	}
	m := denseLayer()
	if m.results(must(m.compile("threads=1"))); strings.Contains(labels(), `"kernel":`) {
		t.Error("the kernel's label has stayed")
	}
	pprof.Do(context.Background(), pprof.Labels("request", "7"), func(context.Context) {
		m.results(must(m.compile("threads=1,schedules=random")))
		wantText(t, labels(), `{"request":"7"}`)
	})
}
