// Command ops times each family of ops alone, on kiln and on GoMLX's Go backend,
// and prints a table in Markdown. docs/benchmark.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/gomlx/compute"
	_ "github.com/gomlx/compute/gobackend" // registers "go"

	_ "github.com/kiln/kiln/adapters/gomlx" // registers "kiln"
	"github.com/kiln/kiln/bench/internal/process"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout, process.BuildWithSIMD)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "ops:", err)
		os.Exit(1)
	}
}

// settings are what the command line asks for.
type settings struct {
	selections []selection
	duration   time.Duration
	rounds     int
	options    string
	profile    string
}

// selection is a family, and a pattern for the rest of its rows' names.
type selection struct {
	family
	pattern string
}

func run(ctx context.Context, args []string, out io.Writer, buildPeer func(ctx context.Context, command, dir string) (string, error)) error {
	if len(args) > 0 && args[0] == childFlag {
		return child(args[1:])
	}
	s, err := parseArgs(args)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "kiln-ops-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	ours, peer := &side{config: "kiln:" + s.options, profile: s.profile}, &side{config: "go"}
	for _, side := range []*side{ours, peer} {
		if side.backend, err = compute.NewWithConfig(side.config); err != nil {
			return err
		}
		defer side.backend.Finalize()
	}
	if ours.program, err = os.Executable(); err != nil {
		return err
	}
	if peer.program, err = buildPeer(ctx, "bench/ops", dir); err != nil {
		return err
	}
	report := startReport(out, ours.backend.Description())
	for _, chosen := range s.selections {
		rows := s.measure(ctx, chosen, ours, peer)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		report.add(chosen.name, rows)
	}
	return report.finish()
}

// measure times the chosen rows on both sides in turn, and compares their results.
func (s *settings) measure(ctx context.Context, chosen selection, ours, peer *side) (rows []*row) {
	named := func(name string) *row {
		i := slices.IndexFunc(rows, func(r *row) bool { return r.name == name })
		if i < 0 {
			i, rows = len(rows), append(rows, &row{name: name})
		}
		return rows[i]
	}
	// Or else the runtime would do it in the background, while a child is timed.
	debug.FreeOSMemory()
	for range s.rounds {
		for name, t := range ours.time(ctx, chosen, s.duration) {
			named(name).ours.keepBest(t)
		}
		for name, t := range peer.time(ctx, chosen, s.duration) {
			named(name).peer.keepBest(t)
		}
	}
	for name, p := range chosen.programs() {
		for _, r := range rows {
			if r.name == chosen.name+"/"+name && r.ratio() > 0 {
				if err := p.compare(ours.backend, peer.backend); err != nil {
					r.ours = timing{word: wrong, cause: process.Cause(err.Error())}
				}
			}
		}
	}
	return rows
}

func parseArgs(args []string) (*settings, error) {
	s := &settings{}
	flags := flag.NewFlagSet("ops", flag.ExitOnError)
	flags.Usage = func() {
		fmt.Fprintf(flags.Output(), "Usage: go run ./bench/ops [flags] [pattern...]\n\n"+
			"A pattern has a regular expression for each part of a row's name, such as unary/large/exp.\n"+
			"The first part is the whole name of a family: %s.\n\nFlags:\n", familyNames())
		flags.PrintDefaults()
	}
	flags.DurationVar(&s.duration, "time", 50*time.Millisecond, "how long to time each row for")
	flags.IntVar(&s.rounds, "rounds", 1, "run the backends in turn this many times, and take the least")
	flags.StringVar(&s.options, "options", "", "kiln's options, such as isa=avx2,threads=1")
	flags.StringVar(&s.profile, "cpuprofile", "", "write a profile of kiln's rows to `file`; takes one family")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	patterns := flags.Args()
	if len(patterns) == 0 {
		patterns = []string{".*"}
	}
	for _, pattern := range patterns {
		chosen, err := selectRows(pattern)
		if err != nil {
			return nil, err
		}
		s.selections = append(s.selections, chosen...)
	}
	switch {
	case s.rounds < 1 || s.duration <= 0:
		return nil, errors.New("-rounds and -time must be positive")
	case s.profile != "" && len(s.selections) != 1:
		return nil, errors.New("-cpuprofile takes one family")
	}
	return s, nil
}

func selectRows(pattern string) (chosen []selection, err error) {
	if strings.HasPrefix(pattern, "-") {
		return nil, errors.New("flags come before the patterns")
	}
	if _, err := matches(pattern, ""); err != nil {
		return nil, err
	}
	first, rest, _ := strings.Cut(pattern, "/")
	for _, f := range families {
		if ok, _ := matches("^("+first+")$", f.name); ok {
			chosen = append(chosen, selection{f, rest})
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no family matches %q; the families are %s", first, familyNames())
	}
	return chosen, nil
}
