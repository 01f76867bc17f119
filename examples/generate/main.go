// Command generate streams text from a language model of Llama's architecture.
//
//	generate [-model name] [-backend kiln:weights=int8] [-temperature t] [-raw] [prompt...]
//
// The default model is HuggingFaceTB/SmolLM2-135M-Instruct on the Hugging Face hub. Any
// safetensors checkpoint whose model_type is llama loads, in one file or in shards, with
// plain or llama3 RoPE. Only SmolLM2 and a small random model have been run. The prompt
// becomes a user's turn if the model's chat template is ChatML or Llama 3's, unless -raw is given.
//
// By default weights keep their stored type, bf16 for SmolLM2, and arithmetic is in f32, as
// is the cache of keys and values. Each call donates the cache, so kiln updates it in place,
// and attention skips the places that are still empty. A prompt is read 256 tokens at a time.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"github.com/gomlx/compute"

	_ "github.com/kiln/kiln/adapters/gomlx"
	"github.com/kiln/kiln/internal/models/llama"
)

type config struct {
	model, backend, prompt string
	raw                    bool
	tokens                 int
	temperature            float64
	seed                   uint64
}

func main() {
	var c config
	flag.StringVar(&c.model, "model", llama.SmolLM2, "a folder, or a name on the Hugging Face hub")
	flag.StringVar(&c.backend, "backend", "kiln", "GoMLX's backend and its options, such as kiln:weights=int8")
	flag.BoolVar(&c.raw, "raw", false, "continue the prompt as it is, and not as a turn of a chat")
	flag.IntVar(&c.tokens, "tokens", 200, "the most tokens to generate")
	flag.Float64Var(&c.temperature, "temperature", 0, "0 always takes the likeliest token")
	flag.Uint64Var(&c.seed, "seed", 1, "of the sampling")
	flag.Parse()
	c.prompt = cmp.Or(strings.Join(flag.Args(), " "), "Why is the sky blue?")
	if err := run(os.Stdout, os.Stderr, c); err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

func run(out, log io.Writer, c config) error {
	if c.tokens < 1 || !(c.temperature >= 0) {
		return errors.New("-tokens must be at least 1, and -temperature at least 0")
	}
	backend, err := compute.NewWithConfig(c.backend)
	if err != nil {
		return err
	}
	model, err := llama.Load(backend, c.model)
	if err != nil {
		return err
	}
	if !c.raw {
		c.prompt = asChat(c.prompt, model.Tokenizer.Config().ChatTemplate)
	}
	prompt := model.Tokenizer.Encode(c.prompt)
	sequence, err := model.NewSequence(len(prompt) + c.tokens)
	if err != nil {
		return fmt.Errorf("a prompt of %d tokens, and %d more: %w", len(prompt), c.tokens, err)
	}
	random, text := rand.New(rand.NewPCG(c.seed, 0)), stream{out: out, decode: model.Tokenizer.Decode}
	times := []time.Time{time.Now()}
	for next := prompt; len(times) <= c.tokens; {
		logits, err := sequence.Next(next...)
		if err != nil {
			return err
		}
		next, times = []int{sample(logits, c.temperature, random)}, append(times, time.Now())
		if model.Ends(next[0]) {
			break
		}
		text.add(next[0])
	}
	text.end()
	fmt.Fprintf(log, "\n%s\nprompt: %d tokens in %v, compilation included\n", backend.Description(), len(prompt), times[1].Sub(times[0]).Round(time.Millisecond))
	if warm := times[min(2, len(times)-1):]; len(warm) > 1 { // the second call compiles too
		fmt.Fprintf(log, "decoding: %.0f tokens a second\n", float64(len(warm)-1)/warm[len(warm)-1].Sub(warm[0]).Seconds())
	}
	return nil
}

// asChat makes a prompt the user's turn, in ChatML or in Llama 3's format, if the model's template is one of those.
func asChat(prompt, template string) string {
	switch {
	case strings.Contains(template, "<|im_start|>"):
		return "<|im_start|>user\n" + prompt + "<|im_end|>\n<|im_start|>assistant\n"
	case strings.Contains(template, "<|start_header_id|>"):
		return "<|start_header_id|>user<|end_header_id|>\n\n" + prompt + "<|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\n"
	}
	return prompt
}

// sample draws from the softmax of logits ÷ temperature, by taking the greatest after adding Gumbel noise.
func sample(logits []float32, temperature float64, random *rand.Rand) (token int) {
	best := math.Inf(-1)
	for i, logit := range logits {
		score := float64(logit)
		if temperature > 0 {
			score -= temperature * math.Log(random.ExpFloat64())
		}
		if score > best {
			token, best = i, score
		}
	}
	return token
}
