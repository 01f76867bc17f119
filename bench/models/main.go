// Command models times real models on kiln through GoMLX, beside ONNX Runtime and
// llama.cpp, and measures what each lower precision costs. It prints tables in Markdown,
// in which a peer that is missing leaves its cells blank.
//
//	pip install -r bench/peers/requirements.txt    # compiles llama.cpp for this CPU
//	go run ./bench/models serve embed generate quality
//
// The parts are:
//
//   - serve measures MiniLM's first answer, its peak memory, and the first call at each of 500
//     lengths, with spill=on unless KILN_OPTIONS is set. ONNX Runtime's memory leaves out
//     Python's own, and kiln's is the whole process.
//   - embed times warm calls at each of -shapes, beside ONNX Runtime in f32, with the least
//     cosine between the two. -onnx gives both another file.
//   - generate times a prompt, and decoding from an empty cache, as llama-bench does. llama.cpp
//     has random weights of the same shape and bits, and the better of flash attention and
//     none. It rounds activations as the option "math" does.
//   - quality makes the table in docs/precision.md.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gomlx/compute"

	_ "github.com/kiln/kiln/adapters/gomlx"
	"github.com/kiln/kiln/internal/models/encoder"
	"github.com/kiln/kiln/internal/models/llama"
)

type bench struct {
	out                    io.Writer
	encoder, onnx, llama   string
	python, peers, text    string
	shapes, bits           string
	lengths, prompt, steps int
	duration               time.Duration
}

type part struct {
	name string
	run  func(*bench) error
}

// parts run in this order, as the first reads the process's peak memory.
var parts = []part{{"serve", (*bench).serve}, {"embed", (*bench).embed}, {"generate", (*bench).generate}, {"quality", (*bench).quality}}

func main() {
	if err := run(os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "models:", err)
		os.Exit(1)
	}
}

func run(args []string, out io.Writer) error {
	b, flags := &bench{out: out}, flag.NewFlagSet("models", flag.ExitOnError)
	flags.Usage = func() {
		fmt.Fprintln(flags.Output(), "Usage: go run ./bench/models [flags] [serve] [embed] [generate] [quality]")
		flags.PrintDefaults()
	}
	flags.StringVar(&b.encoder, "encoder", encoder.MiniLM, "the ONNX encoder: a folder, or a name on the Hugging Face hub")
	flags.StringVar(&b.onnx, "onnx", "", "its ONNX file (default onnx/model.onnx or model.onnx)")
	flags.StringVar(&b.llama, "llama", llama.SmolLM2, "the language model: a folder or a name")
	flags.StringVar(&b.python, "python", "python3", "the Python that has the peers")
	flags.StringVar(&b.peers, "peers", "bench/peers", "the folder of the peers' scripts")
	flags.StringVar(&b.text, "text", "", "quality: a file of text (default Newton's Opticks, from Go's sources)")
	flags.StringVar(&b.shapes, "shapes", "1x16,1x128,32x128", "embed: batches and lengths")
	flags.StringVar(&b.bits, "bits", "16,8,4", "generate: bits of a weight")
	flags.IntVar(&b.lengths, "lengths", 500, "serve: how many lengths")
	flags.IntVar(&b.prompt, "prompt", 512, "generate and quality: tokens in a prompt")
	flags.IntVar(&b.steps, "steps", 128, "generate: tokens to decode")
	flags.DurationVar(&b.duration, "time", time.Second, "how long to time each figure")
	_ = flags.Parse(args) // which exits on an error
	if min(b.lengths, b.prompt, b.steps) < 2 {
		return errors.New("-lengths, -prompt and -steps must be at least 2")
	}
	for _, name := range flags.Args() {
		if !slices.ContainsFunc(parts, func(p part) bool { return p.name == name }) {
			return fmt.Errorf("unknown part %q; the parts are serve, embed, generate and quality", name)
		}
	}
	for _, p := range parts {
		if flags.NArg() == 0 || slices.Contains(flags.Args(), p.name) {
			if err := p.run(b); err != nil {
				return fmt.Errorf("%s: %w", p.name, err)
			}
		}
	}
	return nil
}

func (b *bench) loadEncoder(options string) (*encoder.Encoder, error) {
	backend, err := compute.NewWithConfig("kiln:" + options)
	if err != nil {
		return nil, err
	}
	return encoder.Load(backend, b.encoder, b.onnx)
}

func (b *bench) loadLlama(options string) (*llama.Model, error) {
	backend, err := compute.NewWithConfig("kiln:" + options)
	if err != nil {
		return nil, err
	}
	return llama.Load(backend, b.llama)
}

// ask runs a function of peers/models.py. If that fails it says why, and leaves the answer as it is.
func (b *bench) ask(function string, request map[string]any, answer any) {
	request["Seconds"] = b.duration.Seconds()
	text, err := json.Marshal(request)
	var log strings.Builder
	if err == nil {
		peer := exec.Command(b.python, filepath.Join(b.peers, "models.py"), function)
		peer.Stdin, peer.Stderr = bytes.NewReader(text), &log
		text, err = peer.Output()
	}
	if err == nil {
		err = json.Unmarshal(text, answer)
	}
	if err != nil {
		all := strings.TrimSpace(log.String())
		fmt.Fprintf(os.Stderr, "models: no figure from the peer: %v: %s\n", err, all[strings.LastIndex(all, "\n")+1:])
	}
}

// seconds warms up, and returns the median time of at least three calls.
func (b *bench) seconds(call func() error) (float64, error) {
	var times []float64
	err := call()
	for start := time.Now(); err == nil && (len(times) < 3 || time.Since(start) < b.duration); {
		before := time.Now()
		err = call()
		times = append(times, time.Since(before).Seconds())
	}
	if err != nil {
		return 0, err
	}
	return median(times), nil
}

func median(x []float64) float64 { return slices.Sorted(slices.Values(x))[len(x)/2] }

// figure is blank for what a missing peer leads to.
func figure(format string, x float64) string {
	if !(x > 0) || math.IsInf(x, 0) {
		return ""
	}
	return fmt.Sprintf(format, x)
}

// someTokens returns tokens that any model has.
func someTokens(count, seed int) []int {
	tokens := make([]int, count)
	for i := range tokens {
		tokens[i] = (seed*131 + i*i*7) % 256
	}
	return tokens
}
