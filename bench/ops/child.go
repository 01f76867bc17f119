package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gomlx/compute"

	"github.com/kiln/kiln/bench/internal/process"
)

// GoMLX's families are Go benchmarks, which tell their times only by printing them.
// So a child process runs one family on one backend, and the parent reads its output.
const (
	childFlag  = "-child"
	namePrefix = "Benchmark"
)

// child takes a backend's config, a family, a file for a profile or "", and flags
// of package testing. It ends the process.
func child(args []string) error {
	i := slices.IndexFunc(families, func(f family) bool { return len(args) > 3 && f.name == args[1] })
	if i < 0 {
		return errors.New(childFlag + " is for the benchmark's own use")
	}
	backend, err := compute.NewWithConfig(args[0])
	if err != nil {
		return err
	}
	os.Args = append([]string{os.Args[0]}, args[3:]...)
	testing.Main(matches, nil, []testing.InternalBenchmark{{Name: namePrefix + args[1], F: func(b *testing.B) {
		if err := process.Profiled(args[2], func() error { families[i].benchmark(b, backend); return nil }); err != nil {
			b.Fatal(err)
		}
	}}}, nil)
	return nil
}

func matches(pattern, name string) (bool, error) { return regexp.MatchString("(?i)"+pattern, name) }

// side is one of the two backends, and the way to start its children.
type side struct {
	backend                  compute.Backend
	program, config, profile string
}

// time runs a child, and returns its rows by name.
func (s *side) time(ctx context.Context, chosen selection, each time.Duration) iter.Seq2[string, timing] {
	output, err := exec.CommandContext(ctx, s.program, childFlag, s.config, chosen.name, s.profile,
		"-test.v", "-test.bench=./("+strings.ReplaceAll(chosen.pattern, "/", ")/(")+")", fmt.Sprint("-test.benchtime=", each)).CombinedOutput()
	return readRows(chosen.name, string(output), err)
}

var (
	startLine  = regexp.MustCompile(`^` + namePrefix + `(\S+)$`)
	timeLine   = regexp.MustCompile(`\s([\d.]+) ns/op`)
	logLine    = regexp.MustCompile(`^(?:\s+\w+\.go:\d+: |panic: |fatal error: )(.*)`)
	statusLine = regexp.MustCompile(`^\s*--- (SKIP|FAIL): ` + namePrefix + `(\S+)`)
)

// readRows reads the verbose output of a family's benchmark, which ended with the given error.
func readRows(family, output string, exit error) iter.Seq2[string, timing] {
	return func(yield func(string, timing) bool) {
		name, cause := family, ""
		for _, line := range strings.Split(output, "\n") {
			var t timing
			if m := startLine.FindStringSubmatch(line); m != nil {
				name, cause = m[1], ""
			} else if m := timeLine.FindStringSubmatch(line); m != nil {
				t.nanoseconds, _ = strconv.ParseFloat(m[1], 64)
			} else if m := logLine.FindStringSubmatch(line); m != nil && cause == "" {
				cause = process.Cause(m[1])
			} else if m := statusLine.FindStringSubmatch(line); m != nil && m[2] == name {
				t = timing{word: lacks}
				if m[1] == "FAIL" {
					t = timing{word: failed, cause: cause}
				}
			} else if line == "PASS" || line == "FAIL" {
				return
			}
			if t != (timing{}) && !yield(name, t) {
				return
			}
		}
		yield(name, timing{word: failed, cause: fmt.Sprintf("the process died (%v): %s", exit, cause)})
	}
}
