// Command llama_mlp runs the MLP block of a Llama layer through GoMLX, on GoMLX's Go
// backend and on kiln in several precisions, and prints the speed, memory and error of each.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/gomlx/compute"
	_ "github.com/gomlx/compute/gobackend"
	"github.com/gomlx/gomlx/core/tensors"
	"github.com/gomlx/gomlx/ml/model"

	_ "github.com/kiln/kiln/adapters/gomlx"
)

type config struct {
	hidden, intermediate, tokens int
	model, precisions            string
	layer                        int
	parameters                   bool
	duration                     time.Duration
}

func main() {
	var c config
	flag.IntVar(&c.hidden, "hidden", 2048, "width of the model")
	flag.IntVar(&c.intermediate, "intermediate", 5632, "width inside the block")
	flag.StringVar(&c.model, "model", "", "read the block from a safetensors file, a folder, or a model on the Hugging Face hub")
	flag.IntVar(&c.layer, "layer", 0, "which of the model's layers")
	flag.StringVar(&c.precisions, "precision", "f32 weights=bf16 weights=int8 weights=int4 math=bf16 math=int8 weights=int4,math=int8",
		"f32, or kiln's options; a row for each, with spaces between them")
	flag.IntVar(&c.tokens, "tokens", 128, "tokens in the run with many")
	flag.BoolVar(&c.parameters, "parameters", false, "pass the weights on every call, as in training, and not as constants")
	flag.DurationVar(&c.duration, "time", time.Second/2, "how long to time each row")
	flag.Parse()
	if err := run(os.Stdout, c); err != nil {
		fmt.Fprintln(os.Stderr, "llama_mlp:", err)
		os.Exit(1)
	}
}

func run(out io.Writer, c config) error {
	if min(c.hidden, c.intermediate, c.tokens) < 1 {
		return errors.New("-hidden, -intermediate and -tokens must be at least 1")
	}
	names := append([]string{"Go backend"}, strings.Fields(c.precisions)...)
	backends, err := openBackends(names[1:])
	if err != nil {
		return err
	}
	var b *block
	if c.model == "" {
		b = randomBlock(c.hidden, c.intermediate)
	} else if b, err = loadBlock(c.model, c.layer); err != nil {
		return err
	}
	fmt.Fprintf(out, "Llama MLP block, hidden %d, intermediate %d, on %s\n\n", b.hidden, b.intermediate, backends[1].DeviceDescription(0))
	results := make([][]measurement, len(backends))
	for i, backend := range backends {
		if results[i], err = measure(backend, b, c); err != nil {
			return fmt.Errorf("%s: %w", names[i], err)
		}
	}

	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "tokens\t\tfirst call\twarm call\tspeed\tmemory\terror\t")
	for row, baseline := range results[0] {
		for i, name := range names {
			if i > 0 {
				name = "kiln " + name
			}
			m := results[i][row]
			fmt.Fprintf(table, "%d\t%s\t%.1f ms\t%.3f ms\t%.2fx\t%.1f MB\t%.1e\t\n", m.tokens, name, 1e3*m.first.Seconds(), 1e3*m.warm.Seconds(),
				baseline.warm.Seconds()/m.warm.Seconds(), float64(m.memory)/1e6, m.worstError)
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	fmt.Fprintln(out, "\nMemory is what the block keeps resident between calls (on Linux). The error is the largest")
	fmt.Fprintln(out, "difference from float64 arithmetic over the largest magnitude, in the first and the last token.")
	if !builtWithSIMD() {
		fmt.Fprintln(out, "The Go backend was built without GOEXPERIMENT=simd, which makes it 9 to 15 times slower.")
		fmt.Fprintln(out, "For a fair comparison: GOEXPERIMENT=simd go run ./examples/llama_mlp")
	}
	return nil
}

// openBackends returns the Go backend, and then kiln in each precision.
func openBackends(precisions []string) ([]compute.Backend, error) {
	if len(precisions) == 0 {
		return nil, errors.New("-precision is empty")
	}
	peer, err := compute.NewWithConfig("go")
	backends := []compute.Backend{peer}
	for _, options := range precisions {
		if options == "f32" {
			options = "weights=off,math=off"
		}
		kiln, failure := compute.NewWithConfig("kiln:" + options)
		backends, err = append(backends, kiln), errors.Join(err, failure)
	}
	return backends, err
}

// residentBytes returns the process's memory once its garbage has gone, or 0 except on Linux.
func residentBytes() int {
	for range 4 { // pools and cleanups take a few collections to empty
		time.Sleep(time.Millisecond)
		debug.FreeOSMemory()
	}
	var all, resident int
	if text, err := os.ReadFile("/proc/self/statm"); err == nil {
		_, _ = fmt.Sscan(string(text), &all, &resident)
	}
	return resident * os.Getpagesize()
}

func builtWithSIMD() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.ContainsFunc(info.Settings, func(s debug.BuildSetting) bool {
		return s.Key == "GOEXPERIMENT" && slices.Contains(strings.Split(s.Value, ","), "simd")
	})
}

type measurement struct {
	tokens, memory int
	first, warm    time.Duration // the first call compiles, and warm is a median
	worstError     float64
}

// measure runs the block for one token and for many.
func measure(backend compute.Backend, b *block, c config) ([]measurement, error) {
	before := residentBytes()
	exec, err := model.NewExec(backend, b.store(), forward)
	if err != nil {
		return nil, err
	}
	defer exec.Finalize()
	if !c.parameters {
		exec.DonateStore()
	}
	var measurements []measurement
	for _, tokens := range slices.Compact([]int{1, c.tokens}) {
		input := normal(5, tokens*b.hidden, 1)
		output, times, err := timeCalls(exec, tensors.FromFlatDataAndDimensions(input, tokens, b.hidden), c.duration)
		if err != nil {
			return nil, err
		}
		warm := slices.Sorted(slices.Values(times[1:]))
		m := measurement{tokens: tokens, memory: max(residentBytes()-before, 0), first: times[0], warm: warm[len(warm)/2]}
		var largest float64
		for _, start := range []int{0, len(input) - b.hidden} {
			for i, want := range b.exact(input[start:][:b.hidden]) {
				m.worstError, largest = max(m.worstError, math.Abs(float64(output[start+i])-want)), max(largest, math.Abs(want))
			}
		}
		m.worstError /= largest
		measurements = append(measurements, m)
	}
	return measurements, nil
}

// timeCalls makes a first call, and then one or more warm ones until they have
// taken the duration. It returns the last output and every call's time.
func timeCalls(exec *model.Exec, input *tensors.Tensor, duration time.Duration) (output []float32, times []time.Duration, err error) {
	output = make([]float32, input.Size())
	var total time.Duration
	for len(times) < 2 || total-times[0] < duration {
		start := time.Now()
		result, err := exec.Call1(input)
		if err != nil {
			return nil, nil, err
		}
		if err := errors.Join(tensors.ConstFlatData(result, func(flat []float32) { copy(output, flat) }), result.FinalizeAll()); err != nil {
			return nil, nil, err
		}
		times = append(times, time.Since(start))
		total += times[len(times)-1]
	}
	return output, times, nil
}
