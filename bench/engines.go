package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kiln/kiln/bench/internal/engines"
)

// host is the kind of process that an engine runs in.
type host int

const (
	plainGo host = iota
	simdGo       // built with GOEXPERIMENT=simd
	python
)

// engine is a column of the table.
type engine struct {
	name, about string
	peer        bool
	host        host
	// variants are the ways to run it, of which the fastest right one counts. Each
	// is a key of goVariants or of VARIANTS in peers/main.py.
	variants []string
}

const torchCompile, onnxFlash = "torch-compile", "onnx-flash"

var allEngines = []*engine{
	{"kiln", "kiln through GoMLX, with constant weights", false, plainGo, []string{"kiln"}},
	{"kiln-params", "the same, with weights as parameters", false, plainGo, []string{"kiln-params"}},
	{"backend", "kiln with no host, with constant weights", false, plainGo, []string{"backend"}},
	{"backend-params", "the same, with weights as parameters", false, plainGo, []string{"backend-params"}},
	{"kiln-gorgonia", "kiln through Gorgonia, with frozen weights or the compiled solver", false, plainGo, []string{"kiln-gorgonia"}},
	{"kiln-gorgonia-stock", "the same, with neither", false, plainGo, []string{"kiln-gorgonia-stock"}},
	{"tape", "Gorgonia's tape machine", true, plainGo, []string{"tape"}},
	{"gomlx", "GoMLX's Go backend", true, simdGo, []string{"gomlx"}},
	{"gomlx-plain", "the same, built without GOEXPERIMENT=simd", true, plainGo, []string{"gomlx"}},
	{"torch", "PyTorch, the better of eager and torch.compile", true, python, []string{"torch-eager", torchCompile}},
	{"onnx", "ONNX Runtime, with the better of its two attention ops", true, python, []string{"onnx", onnxFlash}},
	{"onednn", "oneDNN's primitives", true, python, []string{"onednn"}},
	{"ggml", "llama.cpp's kernels", true, python, []string{"ggml"}},
	{"xla", "XLA through JAX, the better of constant weights and parameters", true, python, []string{"xla", "xla-params"}},
}

var goVariants = map[string]engines.Engine{
	"kiln":                engines.KilnGoMLX(engines.Constants),
	"kiln-params":         engines.KilnGoMLX(engines.Parameters),
	"backend":             engines.Backend(engines.Constants),
	"backend-params":      engines.Backend(engines.Parameters),
	"kiln-gorgonia":       engines.KilnGorgonia,
	"kiln-gorgonia-stock": engines.KilnGorgoniaStock,
	"tape":                engines.Tape,
	"gomlx":               engines.GoMLX,
}

// selectEngines reads a list of engines and groups, and keeps the order of allEngines.
func selectEngines(list string) ([]*engine, error) {
	names := strings.Split(list, ",")
	for _, name := range names {
		if !slices.ContainsFunc(allEngines, func(e *engine) bool { return e.answersTo(name) }) {
			return nil, fmt.Errorf("unknown engine %q; the engines are\n%s", name, strings.TrimSuffix(engineUsage(), "\n"))
		}
	}
	return slices.DeleteFunc(slices.Clone(allEngines), func(e *engine) bool {
		return !slices.ContainsFunc(names, e.answersTo)
	}), nil
}

func (e *engine) answersTo(name string) bool {
	return name == e.name || name == "all" || name == "peers" && e.peer || name == "ours" && !e.peer
}

func engineUsage() string {
	var text strings.Builder
	for _, e := range allEngines {
		fmt.Fprintf(&text, "  %-20s %s\n", e.name, e.about)
	}
	return text.String() + "The groups are ours, peers and all.\n"
}
