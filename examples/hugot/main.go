// Command hugot runs and times hugot's embedding and reranking pipelines on kiln.
// If a cross-encoder has no ONNX file, export one:
//
//	python bench/peers/record.py export cross-encoder/ms-marco-MiniLM-L6-v2 /tmp/reranker
//	go -C examples/hugot run . -reranker /tmp/reranker
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/gobackend"
	"github.com/knights-analytics/hugot"
	"github.com/knights-analytics/hugot/backends"
	"github.com/knights-analytics/hugot/pipelines"

	_ "github.com/kiln/kiln/adapters/gomlx/hugot" // This is all that it takes.
)

const (
	miniLM  = "Xenova/all-MiniLM-L6-v2"
	msMarco = "cross-encoder/ms-marco-MiniLM-L6-v2"
	query   = "How do I make bread rise?"
)

var documents = []string{
	"The night train to Vienna leaves from platform nine.",
	"Bread rises when you leave the dough somewhere warm, until the yeast has doubled it.",
	"A cast-iron pan should be dried and oiled after every wash.",
	"Take a CPU profile before you try to optimise any code.",
}

func main() {
	encoder := flag.String("encoder", miniLM, "a folder, or a name on the Hugging Face hub")
	reranker := flag.String("reranker", msMarco, "likewise")
	stock := flag.Bool("stock", false, "run on GoMLX's Go backend, to compare")
	flag.Parse()
	if *stock {
		compute.Register("go", gobackend.New)
	}
	if err := run(context.Background(), os.Stdout, *encoder, *reranker); err != nil {
		fmt.Fprintln(os.Stderr, "hugot:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, encoder, reranker string) (err error) {
	session, err := hugot.NewGoSession(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, session.Destroy()) }()

	embedder, err := load(ctx, session, encoder, pipelines.WithNormalization())
	if err != nil {
		return err
	}
	if _, err := timed(out, "embedding", embedder, func() (any, error) { return embedder.RunPipeline(ctx, documents) }); err != nil {
		return err
	}
	ranker, err := load(ctx, session, reranker, pipelines.WithBatchSize(32), pipelines.WithSortResults())
	if err != nil {
		return err
	}
	ranking, err := timed(out, "reranking", ranker, func() (*pipelines.CrossEncoderOutput, error) { return ranker.RunPipeline(ctx, query, documents) })
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "\n%s\n", query)
	for _, r := range ranking.Results {
		fmt.Fprintf(out, "  %.5f  %s\n", r.Score, r.Document)
	}
	return nil
}

// load makes a pipeline of a model, which it downloads unless it is a folder.
func load[P backends.Pipeline](ctx context.Context, session *hugot.Session, model string, options ...backends.PipelineOption[P]) (pipeline P, err error) {
	config := backends.PipelineConfig[P]{Name: model, ModelPath: model, Options: options}
	if _, missing := os.Stat(model); missing != nil {
		if config.ModelPath, err = os.MkdirTemp("", "kiln-hugot-"); err != nil {
			return pipeline, err
		}
		defer os.RemoveAll(config.ModelPath) // The hub's cache keeps the files.
		download := hugot.NewDownloadOptions()
		download.OnnxFilePath, download.MaxRetries = "onnx/model.onnx", 1
		config.ModelPath, err = hugot.DownloadModel(ctx, model, config.ModelPath, download)
	}
	if err == nil {
		pipeline, err = hugot.NewPipeline(session, config)
	}
	if err != nil {
		err = fmt.Errorf("model %q: %w", model, err)
	}
	return pipeline, err
}

// timed prints how long the first call takes, and the median of those after it.
func timed[T any](out io.Writer, name string, pipeline backends.Pipeline, call func() (T, error)) (result T, err error) {
	times := make([]time.Duration, 21)
	for i := range times {
		start := time.Now()
		if result, err = call(); err != nil {
			return result, err
		}
		times[i] = time.Since(start).Round(10 * time.Microsecond)
	}
	fmt.Fprintf(out, "%s %d texts: %v at first, then %v, on %s\n", name, len(documents),
		times[0], slices.Sorted(slices.Values(times))[len(times)/2], pipeline.GetModel().GoMLXModel.Backend.Description())
	return result, nil
}
