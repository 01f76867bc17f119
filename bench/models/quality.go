package main

import (
	"cmp"
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kiln/kiln/bench/internal/table"
	"github.com/kiln/kiln/internal/models/source"
)

// precisions starts with the one that the others are compared with.
var precisions = []string{"", "weights=bf16", "math=bf16", "weights=int8", "weights=int8,math=int8", "weights=int4", "weights=int4,math=int8"}

// quality embeds a text's first long paragraphs, and predicts a few prompts' worth of their tokens.
func (b *bench) quality() error {
	const mostEmbedded, windows = 64, 4
	paragraphs, err := b.paragraphs()
	if err != nil {
		return err
	}
	paragraphs = paragraphs[:min(len(paragraphs), mostEmbedded)]
	var exactVectors [][]float32
	var exact prediction
	t := table.Start(b.out, 24, 7, "precision", "mean cosine", "least cosine", "perplexity", "same likeliest token")
	for i, options := range precisions {
		model, err := b.loadEncoder(options)
		if err != nil {
			return err
		}
		vectors, err := model.Embed(paragraphs)
		if err != nil {
			return err
		}
		p, err := b.predict(options, strings.Join(paragraphs, "\n\n"), windows)
		if err != nil {
			return err
		}
		if i == 0 {
			exactVectors, exact = vectors, p
		}
		same := 0.0
		for j, token := range p.likeliest {
			if token == exact.likeliest[j] {
				same++
			}
		}
		mean, least := cosines(exactVectors, vectors)
		count := float64(len(p.likeliest))
		t.Row(cmp.Or(options, "the default"), fmt.Sprintf("%.6f", mean), fmt.Sprintf("%.6f", least),
			fmt.Sprintf("%.2f", math.Exp(p.surprise/count)), fmt.Sprintf("%.1f%%", 100*same/count))
	}
	return nil
}

// paragraphs returns those of the text that are more than a heading, each on one line.
func (b *bench) paragraphs() (long []string, err error) {
	const leastWords = 20
	file := b.text
	if file == "" {
		root, err := exec.Command("go", "env", "GOROOT").Output()
		if err != nil {
			return nil, fmt.Errorf("finding Go's sources: %w; give -text", err)
		}
		file = filepath.Join(strings.TrimSpace(string(root)), "src", "testdata", "Isaac.Newton-Opticks.txt")
	}
	text, err := source.ReadText(file)
	if err != nil {
		return nil, err
	}
	for paragraph := range strings.SplitSeq(text, "\n\n") {
		if words := strings.Fields(paragraph); len(words) >= leastWords {
			long = append(long, strings.Join(words, " "))
		}
	}
	if len(long) == 0 {
		return nil, fmt.Errorf("%s has no paragraph of %d words", file, leastWords)
	}
	return long, nil
}

type prediction struct {
	surprise  float64 // the sum of −log p of the true tokens
	likeliest []int
}

// predict starts afresh at each window of a prompt's length.
func (b *bench) predict(options, text string, windows int) (p prediction, err error) {
	model, err := b.loadLlama(options)
	if err != nil {
		return p, err
	}
	tokens := model.Tokenizer.Encode(text)
	for window := range slices.Chunk(tokens[:min(len(tokens)-1, windows*b.prompt)], b.prompt) {
		sequence, err := model.NewSequence(len(window))
		if err != nil {
			return p, err
		}
		err = sequence.Each(window, func(logits []float32) {
			peak, total := slices.Max(logits), 0.0
			for _, logit := range logits {
				total += math.Exp(float64(logit - peak))
			}
			p.likeliest = append(p.likeliest, slices.Index(logits, peak))
			p.surprise += math.Log(total) + float64(peak-logits[tokens[len(p.likeliest)]])
		})
		if err != nil {
			return p, err
		}
	}
	return p, nil
}
