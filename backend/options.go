package backend

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/kiln/kiln/internal/microkernels/targets"
	"github.com/kiln/kiln/internal/team"
)

// OptionsVariable names the environment variable that holds default options.
const OptionsVariable = "KILN_OPTIONS"

const maxThreads = team.MaxSeats

// Options say how graphs are compiled and run. A field that is zero takes its
// value from KILN_OPTIONS, or else the default.
type Options struct {
	// Threads is the most goroutines that work on one run. GOMAXPROCS is both its
	// default and its cap.
	Threads int
	// ISA caps the instruction set: "portable", "avx2", "avxvnni", "avx512",
	// "avx512vnni", "avx512bf16", "amx" or "amxfp16". kiln uses the best one that the CPU has,
	// up to this.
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
}

// ParseOptions reads options written as in "threads=2,isa=avx2".
func ParseOptions(text string) (Options, error) {
	var o Options
	for field := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(field) == "" {
			continue
		}
		name, value, _ := strings.Cut(field, "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		var err error
		switch name {
		case "threads":
			o.Threads, err = parseThreads(value)
		case "isa":
			o.ISA, err = value, checkChoice(name, value, targets.Names())
		case "fusion":
			o.Fusion, err = value, checkChoice(name, value, []string{"on", "off", "vertical"})
		case "winograd":
			o.Winograd, err = value, checkChoice(name, value, switches)
		case "frozen":
			o.Frozen = cmp.Or(value, "on")
			err = checkChoice(name, o.Frozen, switches)
		case "weights":
			o.Weights, err = value, checkChoice(name, value, weightFormats)
		case "math":
			o.Math, err = value, checkChoice(name, value, mathFormats)
		case "spill":
			o.Spill, err = value, checkChoice(name, value, []string{"auto", "on", "off"})
		case "edges":
			o.Edges, err = value, checkChoice(name, value, []string{"auto", "push", "pull", "blocked"})
		case "frontier":
			o.Frontier, err = value, checkChoice(name, value, []string{"auto", "list", "bitmap"})
		default:
			err = fmt.Errorf("kiln: unknown option %q; the options are threads=1…%d, isa=%s, fusion=on|off|vertical, frozen=on|off, winograd=on|off, edges=auto|push|pull|blocked, frontier=auto|list|bitmap, weights=%s, math=%s and spill=auto|on|off",
				name, maxThreads, strings.Join(targets.Names(), "|"), strings.Join(weightFormats, "|"), strings.Join(mathFormats, "|"))
		}
		if err != nil {
			return Options{}, err
		}
	}
	return o, nil
}

func parseThreads(value string) (int, error) {
	n, err := strconv.Atoi(value)
	if err != nil || n < 1 || n > maxThreads {
		return 0, fmt.Errorf("kiln: bad value %q for option threads; it takes a number from 1 to %d", value, maxThreads)
	}
	return n, nil
}

var (
	switches      = []string{"on", "off"}
	weightFormats = []string{"off", "bf16", "int8", "int4"} // ever narrower
	mathFormats   = weightFormats[:3]
)

func checkChoice(option, value string, choices []string) error {
	if !slices.Contains(choices, value) {
		return fmt.Errorf("kiln: bad value %q for option %s; it takes one of %s", value, option, strings.Join(choices, ", "))
	}
	return nil
}

// Resolve returns the options that take effect on this machine, with every
// field set.
func (o Options) Resolve() (Options, error) {
	defaults, err := ParseOptions(os.Getenv(OptionsVariable))
	if err != nil {
		return Options{}, fmt.Errorf("%w (in %s)", err, OptionsVariable)
	}
	if _, err := ParseOptions(o.String()); err != nil {
		return Options{}, err
	}
	weights, math := cmp.Or(o.Weights, defaults.Weights, "off"), cmp.Or(o.Math, defaults.Math, "off")
	return Options{
		Threads:  min(cmp.Or(o.Threads, defaults.Threads, maxThreads), runtime.GOMAXPROCS(0)),
		ISA:      targets.Best(cmp.Or(o.ISA, defaults.ISA)).Description().Name,
		Fusion:   cmp.Or(o.Fusion, defaults.Fusion, "on"),
		Frozen:   cmp.Or(o.Frozen, defaults.Frozen, "off"),
		Weights:  weightFormats[max(slices.Index(weightFormats, weights), slices.Index(weightFormats, math))],
		Math:     math,
		Winograd: cmp.Or(o.Winograd, defaults.Winograd, "on"),
		Spill:    cmp.Or(o.Spill, defaults.Spill, "auto"),
		Edges:    cmp.Or(o.Edges, defaults.Edges, "auto"),
		Frontier: cmp.Or(o.Frontier, defaults.Frontier, "auto"),
	}, nil
}

// String writes the options that are set, as ParseOptions reads them.
func (o Options) String() string {
	var fields []string
	if o.Threads != 0 {
		fields = append(fields, fmt.Sprint("threads=", o.Threads))
	}
	for _, field := range [][2]string{{"isa", o.ISA}, {"fusion", o.Fusion}, {"frozen", o.Frozen}, {"weights", o.Weights}, {"math", o.Math}, {"winograd", o.Winograd}, {"spill", o.Spill},
		{"edges", o.Edges}, {"frontier", o.Frontier}} {
		if field[1] != "" {
			fields = append(fields, field[0]+"="+field[1])
		}
	}
	return strings.Join(fields, ",")
}
