package backend

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/kiln/kiln/internal/microkernels/targets"
	"github.com/kiln/kiln/internal/team"
)

// OptionsVariable names the environment variable that holds default options.
const OptionsVariable = "KILN_OPTIONS"

const maxThreads = team.MaxSeats

// Options say how graphs are compiled and run. A field that is zero takes its
// value from KILN_OPTIONS, or else the default. A path of "off" overrides one from there.
type Options struct {
	// Threads is the most goroutines that work on one run. GOMAXPROCS is both its
	// default and its cap.
	Threads int
	// ISA caps the instruction set: "portable", "avx2", "avxvnni", "avx512",
	// "avx512vnni", "avx512bf16", "amx" or "amxfp16"; on Arm, "neon", "neondot", "neonfhm",
	// "neoni8mm" or "neonbf16". kiln uses the best one that the CPU has, up to this.
	ISA string
	// Fusion is "on", the default; "off", which gives every op a kernel of its own; or
	// "vertical", which fuses only ops that feed each other, and runs one kernel at a time.
	// Those two are slower, and serve to check or to measure what fusion does.
	Fusion string
	// Frozen is "off", the default, or "on": a promise that no weight is changed
	// in place once it has been run with. Compile then takes every parameter as a
	// graph.FrozenParameter. The hosts do so only with those that are weights.
	Frozen string
	// Weights is "off", the default, or "bf16", "int8" or "int4": the format to
	// which the constant and frozen weights of products are compressed.
	Weights string
	// Math is "off", the default, or "bf16" or "int8": the format to which those
	// products also narrow their activations. Weights are then at least as narrow.
	Math string
	// Winograd is "on", the default, or "off", which sums every convolution directly.
	Winograd string
	// Spill is "auto", the default, "on" or "off". It says whether a host's adapter calls Spill
	// on the constants that it must keep: "auto" does if the model is compressed.
	Spill string
	// Edges is "auto", the default, "push", "pull" or "blocked": how a scatter of rows
	// meets its edges. The last two sort them, which is done once only if they are constant or frozen.
	Edges string
	// Frontier is "auto", the default, "list" or "bitmap": how a loop over a graph holds its active vertices.
	Frontier string
	// Memory caps kiln's share of the process, as Usage.Bytes counts it. A compilation or a run that would
	// take it further is refused. By default only the machine's memory, or the container's, limits it.
	Memory int
	// Pool is the most bytes of released buffers and arenas that wait to be reused: by default a quarter of the
	// machine's. Kernels is how many are kept for later compilations: by default 1,024. Both are
	// for the whole process, and the latest compilation that sets one decides.
	Pool, Kernels int
	// Executables is how many a host's adapter keeps for later calls: by default 64.
	Executables int
	// Schedules is the path of a file of schedules, which take the place of the cost model's.
	// "random" or "random:7" gives every group a random legal one, to check that results do not depend on it.
	Schedules string
	// Tune is the path of such a file that Compile also adds to: it searches for the
	// fastest schedule of each group that has none yet for this machine. The first run does so for traversals.
	Tune string
	// Budget is about the longest that one compilation searches. The default is 10 seconds.
	Budget time.Duration
	// Explain is the path of a folder, in which Compile writes a page about each executable.
	Explain string
	// Verbose is "on" or "off", the default. It logs the target and each kernel through log/slog.
	Verbose string
}

// ParseOptions reads options written as in "threads=2,isa=avx2".
func ParseOptions(text string) (Options, error) {
	var o Options
	table := o.table()
	for field := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(field) == "" {
			continue
		}
		name, value, _ := strings.Cut(field, "=")
		name = strings.TrimSpace(name)
		i := slices.IndexFunc(table, func(row option) bool { return row.name == name })
		if i < 0 {
			var all []string
			for _, row := range table {
				all = append(all, row.name+"="+row.pattern)
			}
			return Options{}, fmt.Errorf("kiln: unknown option %q; the options are %s", name, strings.Join(all, ", "))
		}
		if err := table[i].set(strings.TrimSpace(value)); err != nil {
			return Options{}, err
		}
	}
	return o, nil
}

// Resolve returns the options that take effect on this machine. Every field is set,
// but for those from Schedules on, which are off unless they are given.
func (o Options) Resolve() (Options, error) {
	environment, err := ParseOptions(os.Getenv(OptionsVariable))
	if err != nil {
		return Options{}, fmt.Errorf("%w (in %s)", err, OptionsVariable)
	}
	defaults := environment.table()
	for i, row := range o.table() {
		if text := cmp.Or(row.text(), defaults[i].text(), row.fallback); text != "" {
			if err := row.set(text); err != nil {
				return Options{}, err
			}
		}
	}
	o.Threads = min(o.Threads, runtime.GOMAXPROCS(0))
	o.ISA = targets.Best(o.ISA).Description().Name
	o.Weights = weightFormats[max(slices.Index(weightFormats, o.Weights), slices.Index(weightFormats, o.Math))]
	return o, nil
}

// String writes the options that are set, as ParseOptions reads them.
func (o Options) String() string {
	var fields []string
	for _, row := range o.table() {
		if text := row.text(); text != "" {
			fields = append(fields, row.name+"="+text)
		}
	}
	return strings.Join(fields, ",")
}
