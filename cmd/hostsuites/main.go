package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "hostsuites:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	flags := flag.NewFlagSet("hostsuites", flag.ExitOnError)
	flags.Usage = func() {
		fmt.Fprint(flags.Output(), "Usage: go run ./cmd/hostsuites [flags] [package...]\n\n"+
			"A package is written without "+hostPrefix+", as in gomlx/core/graph or gomlx/ml/...\n"+
			"Gorgonia's are written in full: "+gorgonia+"\n\nFlags:\n")
		flags.PrintDefaults()
	}
	pattern := flags.String("run", "", "run only the packages' tests that match, as go test does")
	verbose := flags.Bool("v", false, "print every case's result and time")
	baseline := flags.Bool("go", false, "run on GoMLX's Go backend instead, to compare")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if slices.ContainsFunc(flags.Args(), func(arg string) bool { return strings.HasPrefix(arg, "-") }) {
		return errors.New("flags come before the packages")
	}
	chosen := suites
	if flags.NArg() > 0 {
		s := suite{skip: skipped, backend: "kiln"}
		if strings.HasPrefix(flags.Arg(0), gorgonia) {
			s = gorgoniaSuite
		}
		s.name, s.packages, s.run, s.passes = strings.Join(flags.Args(), " "), flags.Args(), *pattern, 0
		chosen = []suite{s}
	} else if *pattern != "" {
		return errors.New("-run needs packages")
	}
	w, err := newWorkspace(ctx, *baseline)
	if err != nil {
		return err
	}
	defer w.remove()
	var failures error
	for _, s := range chosen {
		if *baseline {
			if s.backend == "" {
				continue // it would take XLA, or is Gorgonia's
			}
			s.backend = "go"
		}
		t, err := w.test(ctx, s)
		if err != nil {
			return err
		}
		t.print(out, s.name, *verbose)
		if !*baseline {
			failures = errors.Join(failures, t.check(s))
		}
	}
	return failures
}
