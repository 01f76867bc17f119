package main

import (
	"context"
	"errors"
	"maps"
	"math"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/gomlx/compute"
)

// The benchmark starts its own executable, which here is the test's.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == childFlag {
		main()
	}
	m.Run()
}

func expect(t *testing.T, text string, patterns ...string) {
	t.Helper()
	squeezed := regexp.MustCompile(` +`).ReplaceAllString(text, " ")
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(squeezed) {
			t.Errorf("nothing matches %s in\n%s", pattern, text)
		}
	}
}

func TestRun(t *testing.T) {
	var out strings.Builder
	self := func(context.Context, string, string) (string, error) { return os.Executable() }
	args := []string{"-time", "1ms", "-rounds", "2", "unary/tiny/exp|log$/f32", "slice/tiny/dynamic", "softmax/^float32/decomposed/^8x64"}
	if err := run(t.Context(), args, &out, self); err != nil {
		t.Fatal(err, out.String())
	}
	expect(t, out.String(),
		`\| Unary/tiny/Log/f32 \| [\d.,]+ \| [\d.,]+ \| [\d.]+× \|`,
		`\| Slice/tiny/dynamic \| \S+ \| lacks \| \|`,
		`\| Softmax/Float32/Decomposed/8x64_axis1 \| [\d.,]+ \| [\d.,]+ \| [\d.]+× \|`,
		`\| all \| 4 \| 3 \|`)
}

func TestReadRows(t *testing.T) {
	got := maps.Collect(readRows("F", `BenchmarkF
BenchmarkF/a-2
BenchmarkF/a-2-8   	     100	      1250 ns/op	         1.250 µs/op
BenchmarkF/b
    x.go:1: no such op
--- SKIP: BenchmarkF/b
BenchmarkF/c
    x.go:2: building: kiln: bad shape
--- FAIL: BenchmarkF/c
--- FAIL: BenchmarkF
BenchmarkF/d
panic: oops
`, errors.New("exit status 2")))
	want := map[string]timing{
		"F/a-2": {nanoseconds: 1250},
		"F/b":   {word: lacks},
		"F/c":   {word: failed, cause: "kiln: bad shape"},
		"F/d":   {word: failed, cause: "the process died (exit status 2): oops"},
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func TestWrongResultsNeverCount(t *testing.T) {
	var out strings.Builder
	r := startReport(&out, "kiln")
	r.add("F", []*row{
		{"ahead", timing{nanoseconds: 1000}, timing{nanoseconds: 8000}},
		{"slower", timing{nanoseconds: 2000}, timing{nanoseconds: 1000}},
		{"bad", timing{word: wrong, cause: "it differs"}, timing{nanoseconds: 1000}},
	})
	if r.finish() == nil {
		t.Error("a wrong result from kiln is no error")
	}
	expect(t, out.String(), `behind.*\n.*\n\| slower \| 2\.00 \| 1\.00 \| 0\.50× \|\n\n`, `\| F \| 3 \| 2 \| 1 \| 2\.00× \|`, `- bad on kiln: it differs`)
}

func TestDifferencesShow(t *testing.T) {
	kiln, peer := must(compute.NewWithConfig("kiln")), must(compute.NewWithConfig("go"))
	for ours, theirs := range map[*[]float32]any{
		{1.001}: []float32{1}, {float32(math.NaN())}: []float32{1}, {1}: []float64{1}, {1}: []float32{1, 1},
	} {
		if agree(*ours, theirs) == nil {
			t.Errorf("%#v agrees with %#v", *ours, theirs)
		}
	}
	var differs program = func(g *graph) []value {
		if g.backend == kiln {
			return one(g.Abs(g.input(i32, 3)))
		}
		return one(g.Neg(g.input(i32, 3)))
	}
	if err := differs.compare(kiln, peer); err == nil || !strings.Contains(err.Error(), "differs") {
		t.Errorf("Abs beside Neg: %v", err)
	}
}

func TestBadArguments(t *testing.T) {
	for args, want := range map[string]string{
		"lstm":                   `no family matches "lstm".*Unary`,
		"unary/(":                "missing closing",
		"unary -rounds 3":        "flags come before",
		"-rounds 0":              "must be positive",
		"-cpuprofile x pad|iota": "one family",
	} {
		if _, err := parseArgs(strings.Fields(args)); err == nil {
			t.Errorf("%s is no error", args)
		} else {
			expect(t, err.Error(), want)
		}
	}
}
