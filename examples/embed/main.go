// Command embed searches a list of texts by meaning. It embeds each line of a file, and
// prints those nearest to a query.
//
//	embed [-model name] [-onnx file] [-texts file] [-backend kiln:weights=int8] [query...]
//
// The default model is Xenova/all-MiniLM-L6-v2 on the Hugging Face hub, and any BERT-like
// ONNX model will do. A folder needs config.json, tokenizer.json, tokenizer_config.json,
// and onnx/model.onnx or model.onnx. A missing model, a truncated file or an unsupported
// architecture is an error that names it.
//
// An embedding is the mean of the tokens' states, scaled to length 1. A text is cut to the
// model's positions, 512 for MiniLM.
package main

import (
	"cmp"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gomlx/compute"
	"gonum.org/v1/gonum/blas/blas32"

	_ "github.com/kiln/kiln/adapters/gomlx"
	"github.com/kiln/kiln/internal/models/encoder"
	"github.com/kiln/kiln/internal/models/source"
)

//go:embed texts.txt
var sampleTexts string

type config struct {
	model, file, backend, texts string
	top                         int
	queries                     []string
}

func main() {
	var c config
	flag.StringVar(&c.model, "model", encoder.MiniLM, "a folder, or a name on the Hugging Face hub")
	flag.StringVar(&c.file, "onnx", "", "the model's ONNX file (default onnx/model.onnx or model.onnx)")
	flag.StringVar(&c.backend, "backend", "kiln:spill=on", "GoMLX's backend and its options, such as kiln:math=int8")
	flag.StringVar(&c.texts, "texts", "", "a file to search, with a text on each line (default a few samples)")
	flag.IntVar(&c.top, "top", 3, "how many texts to show for a query")
	flag.Parse()
	if c.queries = flag.Args(); len(c.queries) == 0 {
		c.queries = []string{"How do I make bread rise?", "a program that runs too slowly"}
	}
	if err := run(os.Stdout, c); err != nil {
		fmt.Fprintln(os.Stderr, "embed:", err)
		os.Exit(1)
	}
}

func run(out io.Writer, c config) error {
	if c.top < 1 {
		return errors.New("-top must be at least 1")
	}
	texts, err := readTexts(c.texts)
	if err != nil {
		return err
	}
	backend, err := compute.NewWithConfig(c.backend)
	if err != nil {
		return err
	}
	model, err := encoder.Load(backend, c.model, c.file)
	if err != nil {
		return err
	}
	start := time.Now()
	vectors, err := model.Embed(slices.Concat(texts, c.queries))
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Embedded %d texts in %v, compilation included, on %s\n", len(vectors), time.Since(start).Round(time.Millisecond), backend.Description())
	for i, query := range c.queries {
		fmt.Fprintf(out, "\n%s\n", query)
		for _, m := range search(vectors[:len(texts)], vectors[len(texts)+i])[:min(c.top, len(texts))] {
			fmt.Fprintf(out, "  %6.3f  %s\n", m.cosine, texts[m.index])
		}
	}
	return nil
}

// readTexts returns the lines of a file that are not blank.
func readTexts(file string) (texts []string, err error) {
	all := sampleTexts
	if file != "" {
		if all, err = source.ReadText(file); err != nil {
			return nil, err
		}
	}
	for line := range strings.Lines(all) {
		if line = strings.TrimSpace(line); line != "" {
			texts = append(texts, line)
		}
	}
	if len(texts) == 0 {
		return nil, fmt.Errorf("%s has no text", file)
	}
	return texts, nil
}

type match struct {
	index  int
	cosine float32
}

// search ranks vectors of length 1, the nearest first.
func search(vectors [][]float32, query []float32) []match {
	matches := make([]match, len(vectors))
	for i, v := range vectors {
		matches[i] = match{i, blas32.Implementation().Sdot(len(v), v, 1, query, 1)}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(b.cosine, a.cosine) })
	return matches
}
