// Command hostsuites runs the tests of GoMLX and onnx-gomlx on kiln, from the module
// cache, and holds them to pinned counts. docs/host-suites.md gives the method.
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
			"A package is written without "+hostPrefix+", as in gomlx/core/graph or gomlx/ml/...\n\nFlags:\n")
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
		chosen = []suite{{name: strings.Join(flags.Args(), " "), packages: flags.Args(), run: *pattern, skip: skipped, backend: "kiln"}}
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
				continue // it would take XLA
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
