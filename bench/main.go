// Command bench times kiln beside its peers and the machine's limits, checks every
// result, and prints a table in Markdown. docs/benchmark.md gives the method.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/bench/internal/workload"
	"github.com/kiln/kiln/internal/microkernels/limits"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// settings are what the command line asks for.
type settings struct {
	programs     []*workload.Program
	engines      []*engine
	duration     time.Duration
	rounds       int
	options      backend.Options
	python       string
	libraries    string
	torchCompile bool
	details      bool
	profile      string
	chart        string
	routes       map[*workload.Program][]string // in a draw, the variant of kiln that each program goes through
}

func run(ctx context.Context, args []string, out io.Writer) error {
	if len(args) > 0 && args[0] == childFlag {
		return child(args[1:])
	}
	s, err := parseArgs(args)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "kiln-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	r := newRunner(ctx, s, dir)
	defer r.stop()
	machine, err := limits.Measure()
	if err != nil {
		return fmt.Errorf("measuring the machine: %w", err)
	}
	report := startReport(out, s, machine)
	for _, p := range s.programs {
		outcomes, err := r.measure(p)
		if err != nil {
			return err
		}
		report.add(p, outcomes)
	}
	return report.finish()
}

func parseArgs(args []string) (*settings, error) {
	s := &settings{}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.Usage = func() {
		fmt.Fprintf(flags.Output(), "Usage: go run ./bench [flags] [kind[:precision[:sizes]]...]\n\n"+
			"The kinds and their sizes:\n%s\nThe engines:\n%s\nFlags:\n", workload.Usage(), engineUsage())
		flags.PrintDefaults()
	}
	names := flags.String("engines", "", "the engines to run, with commas between them (default all, or in a draw "+drawEngines+")")
	draws := flags.Int("draw", 0, "run this many random workloads, each through one of kiln's engines, and rank them")
	seed := flags.Uint64("seed", 1, "what a draw starts from")
	flags.StringVar(&s.chart, "chart", "", "draw the ratios to the best peer in an SVG `file`")
	options := flags.String("options", "", "kiln's options, such as isa=avx2,threads=1")
	flags.DurationVar(&s.duration, "time", time.Second, "how long to time warm calls for")
	flags.IntVar(&s.rounds, "rounds", 1, "run the engines in turn this many times, and take the median")
	flags.StringVar(&s.python, "python", "python3", "the Python that has the peers")
	flags.StringVar(&s.libraries, "libraries", "", "the `folders` that hold oneDNN and ggml, listed as in PATH")
	flags.BoolVar(&s.torchCompile, "torch-compile", true, "also try torch.compile, which is slow to start")
	flags.BoolVar(&s.details, "details", false, "also print each engine's first call, peak memory and error")
	flags.StringVar(&s.profile, "cpuprofile", "", "write a profile of the warm calls to `file`; takes one Go engine and one workload")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(flags.Args(), func(arg string) bool { return strings.HasPrefix(arg, "-") }) {
		return nil, errors.New("flags come before the workloads")
	}
	var err error
	if s.programs, err = workload.Select(flags.Args()); err != nil {
		return nil, err
	}
	if *draws < 0 || *draws > 0 && flags.NArg() > 0 {
		return nil, errors.New("-draw takes a positive count, and no workloads")
	}
	usual := "all"
	if *draws > 0 {
		usual = drawEngines
	}
	if s.engines, err = selectEngines(cmp.Or(*names, usual)); err != nil {
		return nil, err
	}
	if *draws > 0 {
		if err := s.draw(*draws, *seed); err != nil {
			return nil, err
		}
	}
	if s.options, err = backend.ParseOptions(*options); err != nil {
		return nil, err
	}
	if s.options, err = s.options.Resolve(); err != nil {
		return nil, err
	}
	if s.rounds < 1 || s.duration <= 0 {
		return nil, errors.New("-rounds and -time must be positive")
	}
	if s.profile != "" {
		if len(s.engines) != 1 || len(s.programs) != 1 || s.engines[0].host == python {
			return nil, errors.New("-cpuprofile takes one Go engine and one workload")
		}
	}
	return s, nil
}
