package main

import (
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kiln/kiln/bench/internal/workload"
	"github.com/kiln/kiln/internal/microkernels/limits"
)

// The benchmark starts its own executable, which here is the test's.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == childFlag {
		main()
		return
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
	err := run(t.Context(), []string{
		"-engines", "backend,tape,onnx", "-python", filepath.Join(t.TempDir(), "no-python"),
		"-time", "1ms", "-rounds", "2", "-details", "mlp:f32:2,3,4", "gnn:f32:5,9,2",
	}, &out)
	if err != nil {
		t.Fatal(err)
	}
	expect(t, out.String(),
		`[1-9]\d* GFLOP/s`,
		`\| mlp:f32:2,3,4 \| [\d.,]+ \| [\d.,]+ \| absent \[1\] \|`,
		`\| gnn:f32:5,9,2 \| [\d.,]+ \| \[2\] \| absent \[1\] \|`,
		`\[1\] onnx: .*no-python`,
		`\[2\] tape: .*scatter_sum`,
		`backend × best peer \| [\d.]+× \(1 of 2\) \| [\d.]+× \(1 of 1\) \| \(0 of 1\) \|`,
		`\| small \| tape \|`)
}

func took(microseconds time.Duration, wrong bool) *trial {
	times := []time.Duration{microseconds * time.Microsecond}
	t := &trial{calls: times, firsts: times, wrong: wrong}
	if wrong {
		t.failure = "wrong result"
	}
	return t
}

func TestDrawIsRanked(t *testing.T) {
	chart := filepath.Join(t.TempDir(), "chart.svg")
	s, err := parseArgs([]string{"-draw", "3", "-engines", "ours,torch,xla", "-chart", chart})
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	r := startReport(&out, s, limits.Machine{Operations: 1e12, Bytes: 1e12})
	for i, own := range []time.Duration{250, 1000, 400} {
		p, err := workload.Parse(fmt.Sprint("mlp:f32:100,1000,100", i)) // 200 µs of arithmetic
		if err != nil {
			t.Fatal(err)
		}
		r.add(p, map[*engine]outcome{drawn: {took(own, false)}, s.engines[1]: {took(900, false)}, s.engines[2]: {took(800, false)}})
	}
	if err := r.finish(); err != nil {
		t.Fatal(err)
	}
	expect(t, out.String(), `1001 .* 0\.80× .*\n.*1002 .* 2\.00× .*\n.*1000 .* 3\.20× `,
		`ahead on 2 of 3 \(67%\), and its least ratio is 0\.80×`, `3 compute-bound draws reach 50%`)
	var picture struct {
		Texts []string `xml:"text"`
	}
	svg, err := os.ReadFile(chart)
	if err := errors.Join(err, xml.Unmarshal(svg, &picture)); err != nil {
		t.Fatal(err)
	}
	expect(t, strings.Join(picture.Texts, " "), `1000 3\.20× \S+1002 2\.00× \S+1001 0\.80×$`)
}

func TestWrongResultsNeverCount(t *testing.T) {
	s, err := parseArgs([]string{"-engines", "kiln,torch", "chain:f32:1,2", "chain:f32:1,3", "chain:f32:1,4"})
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	r := startReport(&out, s, limits.Machine{Operations: 1e9, Bytes: 1e9})
	kiln, torch := s.engines[0], s.engines[1]
	r.add(s.programs[0], map[*engine]outcome{kiln: {took(1000, false)}, torch: {took(3000, false), took(2000, false)}})
	r.add(s.programs[1], map[*engine]outcome{kiln: {took(10, false)}, torch: {took(80, false), took(1, true)}})
	r.add(s.programs[2], map[*engine]outcome{kiln: {took(1, true)}, torch: {took(50, false)}})
	if r.finish() == nil {
		t.Error("a wrong result from kiln is no error")
	}
	expect(t, out.String(),
		`1,2 \| 1,000 \| 2,000 \|.* 2\.00× `,
		`1,3 \| 10\.0 \| 80\.0 \[1\] \|.* 8\.00× `,
		`1,4 \| WRONG \[1\] \| 50\.0 \|`,
		`kiln × best peer \| 4\.00× \(2 of 3\)`)
}

func TestBadArguments(t *testing.T) {
	for args, want := range map[string]string{
		"-engines kiln,tvm":                 `unknown engine "tvm"(?s:.*)kiln-params`,
		"-options isa=z80":                  `bad value "z80"`,
		"-rounds 0":                         "must be positive",
		"-cpuprofile x -engines kiln mlp":   "one Go engine and one workload",
		"-cpuprofile x -engines onnx chain": "one Go engine and one workload",
		"mlp -rounds 3":                     "flags come before",
		"-draw 3 mlp":                       "no workloads",
		"-draw 3 -engines peers":            "needs one of kiln's engines",
		"gru":                               "unknown kind",
	} {
		if _, err := parseArgs(strings.Fields(args)); err == nil {
			t.Errorf("%s is no error", args)
		} else {
			expect(t, err.Error(), want)
		}
	}
}
