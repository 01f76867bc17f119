package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kiln/kiln/bench/internal/table"
	"github.com/kiln/kiln/internal/models/llama"
	"github.com/kiln/kiln/internal/models/source"
)

// rivals gives, for the bits of a weight, llama.cpp's type and kiln's options. llama.cpp
// rounds the activations to the weights' precision, as the last of the options does.
var rivals = map[string]struct {
	kind    string
	options []string
}{
	"16": {"BF16", []string{"", "math=bf16"}},
	"8":  {"Q8_0", []string{"weights=int8", "weights=int8,math=int8"}},
	"4":  {"Q4_0", []string{"weights=int4", "weights=int4,math=int8"}},
}

// generation is the seconds that a prompt takes, and all of the decoding steps.
type generation struct{ Prompt, Steps float64 }

func (b *bench) generate() error {
	var config map[string]any
	files, err := source.Open(b.llama)
	if err == nil {
		err = files.ReadJSON("config.json", &config)
	}
	if err != nil {
		return fmt.Errorf("model %q: %w", b.llama, err)
	}
	t := table.Start(b.out, 24, 6, "tokens a second", "llama.cpp's type", fmt.Sprint("prompt of ", b.prompt), "llama.cpp", "speed",
		fmt.Sprint("decoding ", b.steps), "llama.cpp", "speed")
	for bits := range strings.SplitSeq(b.bits, ",") {
		rival, ok := rivals[bits]
		if !ok {
			return fmt.Errorf("bad -bits %q; they may be 16, 8 or 4", bits)
		}
		var peer generation
		b.ask("generate", map[string]any{"Config": config, "Type": rival.kind, "Prompt": b.prompt, "Steps": b.steps}, &peer)
		for _, options := range rival.options {
			ours, err := b.timeGeneration(options)
			if err != nil {
				return err
			}
			t.Row(slices.Concat([]string{cmp.Or(options, "the default"), rival.kind},
				rates(b.prompt, ours.Prompt, peer.Prompt), rates(b.steps, ours.Steps, peer.Steps))...)
		}
	}
	return nil
}

func rates(tokens int, ours, theirs float64) []string {
	return []string{figure("%.0f", float64(tokens)/ours), figure("%.0f", float64(tokens)/theirs), figure("%.2f×", theirs/ours)}
}

// timeGeneration does as llama-bench does: it reads a prompt, and decodes from an empty cache.
func (b *bench) timeGeneration(options string) (g generation, err error) {
	model, err := b.loadLlama(options)
	if err != nil {
		return g, err
	}
	if g.Prompt, err = b.seconds(func() error { return read(model, b.prompt, b.prompt) }); err == nil {
		g.Steps, err = b.seconds(func() error { return read(model, b.steps, 1) })
	}
	return g, err
}

func read(model *llama.Model, tokens, perCall int) error {
	sequence, err := model.NewSequence(tokens)
	for part := range slices.Chunk(someTokens(tokens, 0), perCall) {
		if err == nil {
			_, err = sequence.Next(part...)
		}
	}
	return err
}
