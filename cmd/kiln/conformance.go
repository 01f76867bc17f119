package main

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/kiln/kiln/conformance"
	"github.com/kiln/kiln/internal/guard"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/targets"
)

// check is a run of the conformance suite.
type check struct {
	filter       *regexp.Regexp
	targets      []string
	seed, graphs uint64
	part, parts  int
	cost         int
	effort       conformance.Effort
}

func parseCheck(args []string) (*check, error) {
	available := targets.NamesOf(targets.Variants())
	c := &check{filter: regexp.MustCompile(""), effort: conformance.Full}
	flags := flag.NewFlagSet("kiln conformance", flag.ContinueOnError)
	flags.TextVar(c.filter, "run", c.filter, "run only the cases whose names, such as add/edges/f32, match this `regexp`")
	flags.Uint64Var(&c.seed, "seed", 0, "the seed of the first random graph")
	flags.Uint64Var(&c.graphs, "graphs", 1000, "the number of random graphs")
	flags.IntVar(&c.cost, "cost", 0, "leave out the cases that take more than `n` operations on elements")
	names := flags.String("targets", strings.Join(available, ","), "a `list` of the targets to check")
	part := flags.String("part", "1/1", "`i/n` runs only every nth of those cases, from the ith on")
	emulated := flags.Bool("emulated", false, "leave room after each buffer, for an emulator that reads masked lanes, as QEMU 7 does")
	quick := flags.Bool("quick", false, "compile two variants of each case, and not all of them")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if flags.NArg() > 0 {
		return nil, errUsage
	}
	if _, err := fmt.Sscanf(*part+"\n", "%d/%d\n", &c.part, &c.parts); err != nil || c.part < 1 || c.part > c.parts {
		return nil, fmt.Errorf("bad part %q; the second of three is 2/3", *part)
	}
	if *emulated {
		guard.Margin = memory.Alignment
	}
	if *quick {
		c.effort = conformance.Quick
	}
	c.targets = strings.Split(*names, ",")
	for _, name := range c.targets {
		if !slices.Contains(available, name) {
			return nil, fmt.Errorf("this machine cannot run the target %q; it runs %s", name, strings.Join(available, ", "))
		}
	}
	return c, nil
}

// run prints each failure as it is found, and then the table.
func (c *check) run(out io.Writer) error {
	var (
		workers                errgroup.Group
		mutex                  sync.Mutex
		matched, total, failed int
	)
	fmt.Fprintf(out, "Checking %s on %d threads.\n\n", strings.Join(c.targets, ", "), runtime.GOMAXPROCS(0))
	workers.SetLimit(runtime.GOMAXPROCS(0))
	results := newTable(c.targets)
	checkOne := func(next conformance.Case) error {
		failures := next.Check(c.effort, c.targets...)
		mutex.Lock()
		defer mutex.Unlock()
		results.record(next, failures)
		err := cmp.Or(failures...)
		if err != nil {
			failed++
			fmt.Fprintf(out, "FAIL %v\n\n", err)
		}
		return err
	}
	submit := func(next conformance.Case) {
		if !c.filter.MatchString(next.Name) || c.cost > 0 && next.Cost() > c.cost {
			return
		}
		if matched++; matched%c.parts == c.part%c.parts {
			total++
			mutex.Lock()
			results.addRow(next.Family())
			mutex.Unlock()
			workers.Go(func() error { return checkOne(next) })
		}
	}
	for _, next := range conformance.Cases() {
		submit(next)
	}
	for i := range c.graphs {
		submit(conformance.Random(c.seed + i))
	}
	anyFailure := workers.Wait()
	if total == 0 {
		return fmt.Errorf("no case matches %q", c.filter)
	}
	fmt.Fprintf(out, "%v\n%d of %d cases pass\n", results, total-failed, total)
	if anyFailure != nil {
		return fmt.Errorf("%d cases fail", failed)
	}
	return nil
}
