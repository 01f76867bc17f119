// Command llama_mlp runs the MLP block of a Llama layer through GoMLX, on kiln
// and on GoMLX's Go backend, and prints the speed and the error of each.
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
	parameters                   bool
	duration                     time.Duration
}

func main() {
	var c config
	flag.IntVar(&c.hidden, "hidden", 2048, "width of the model")
	flag.IntVar(&c.intermediate, "intermediate", 5632, "width inside the block")
	flag.IntVar(&c.tokens, "tokens", 128, "tokens in the run with many")
	flag.BoolVar(&c.parameters, "parameters", false, "pass the weights on every call, as in training, and not as constants")
	flag.DurationVar(&c.duration, "time", time.Second, "how long to time each row")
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
	kiln, err := compute.NewWithConfig("kiln")
	if err != nil {
		return err
	}
	peer, err := compute.NewWithConfig("go")
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Llama MLP block, float32, hidden %d, intermediate %d, on %s\n\n", c.hidden, c.intermediate, kiln.Description())
	b := randomBlock(c.hidden, c.intermediate)
	ours, err := measure(kiln, b, c)
	if err != nil {
		return err
	}
	theirs, err := measure(peer, b, c)
	if err != nil {
		return err
	}

	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "tokens\tbackend\tfirst call\twarm call\tGFLOP/s\tspeed\terror\t")
	for i, baseline := range theirs {
		for _, m := range []measurement{baseline, ours[i]} {
			flops := 6 * float64(m.tokens*c.hidden*c.intermediate)
			fmt.Fprintf(table, "%d\t%s\t%.1f ms\t%.3f ms\t%.1f\t%.2fx\t%.1e\t\n", m.tokens, m.backend, 1e3*m.first.Seconds(), 1e3*m.warm.Seconds(),
				flops/1e9/m.warm.Seconds(), baseline.warm.Seconds()/m.warm.Seconds(), m.worstError)
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	fmt.Fprintln(out, "\nThe error is the largest difference from float64 arithmetic, over the first and the last token.")
	if !builtWithSIMD() {
		fmt.Fprintln(out, "The Go backend was built without GOEXPERIMENT=simd, which makes it 9 to 15 times slower.")
		fmt.Fprintln(out, "For a fair comparison: GOEXPERIMENT=simd go run ./examples/llama_mlp")
	}
	return nil
}

func builtWithSIMD() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.ContainsFunc(info.Settings, func(s debug.BuildSetting) bool {
		return s.Key == "GOEXPERIMENT" && slices.Contains(strings.Split(s.Value, ","), "simd")
	})
}

type measurement struct {
	backend     string
	tokens      int
	first, warm time.Duration // the first call compiles, and warm is a median
	worstError  float64
}

// measure runs the block for one token and for many.
func measure(backend compute.Backend, b *block, c config) ([]measurement, error) {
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
		m := measurement{backend: backend.Name(), tokens: tokens, first: times[0], warm: warm[len(warm)/2]}
		for _, start := range []int{0, len(input) - b.hidden} {
			for i, want := range b.exact(input[start:][:b.hidden]) {
				m.worstError = max(m.worstError, math.Abs(float64(output[start+i])-want))
			}
		}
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
