package main

import (
	"math"
	"strings"
	"testing"

	"github.com/knights-analytics/hugot"
	"github.com/knights-analytics/hugot/backends"
	"github.com/knights-analytics/hugot/pipelines"

	"github.com/kiln/kiln/internal/models/recorded"
)

// onKiln loads a pipeline, and fails unless kiln runs it with its weights packed.
func onKiln[P backends.Pipeline](t *testing.T, model string, options ...backends.PipelineOption[P]) P {
	session, err := hugot.NewGoSession(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Destroy() })
	pipeline, err := load(t.Context(), session, model, options...)
	if err != nil {
		t.Fatal(err)
	}
	if b := pipeline.GetModel().GoMLXModel.Backend; b.Name() != "kiln" || !strings.Contains(b.Description(), "frozen=on") {
		t.Fatalf("the backend is %s", b.Description())
	}
	return pipeline
}

func checkEmbedding(t *testing.T, want recorded.Values, model string) {
	got, err := onKiln(t, model, pipelines.WithNormalization()).RunPipeline(t.Context(), want.Texts)
	if err != nil {
		t.Fatal(err)
	}
	want.CheckVectors(t, got.Embeddings, 0.99999)
}

func checkReranking(t *testing.T, want recorded.Values, model string) {
	got, err := onKiln(t, model, pipelines.WithBatchSize(2)).RunPipeline(t.Context(), want.Texts[0], want.Texts)
	if err != nil || len(got.Results) != len(want.Scores) {
		t.Fatalf("the ranking is %v: %v", got, err)
	}
	for _, r := range got.Results {
		sigmoid := 1 / (1 + math.Exp(-float64(want.Scores[r.Index])))
		if !(math.Abs(float64(r.Score)/sigmoid-1) < 1e-4) {
			t.Errorf("%q scores %v, want %v", r.Document, r.Score, sigmoid)
		}
	}
}

func TestTinyPipelinesMatchThePeers(t *testing.T) {
	checkEmbedding(t, recorded.Read(t, "tiny"), recorded.Path("encoder"))
	checkReranking(t, recorded.Read(t, "tiny"), recorded.Path("reranker"))
}

func TestTheOptionsComeFromTheEnvironment(t *testing.T) {
	t.Setenv("KILN_OPTIONS", "threads=1,frozen=off")
	var out strings.Builder
	err := run(t.Context(), &out, recorded.Path("encoder"), recorded.Path("reranker"))
	if err != nil || strings.Count(out.String(), "on kiln (threads=1") != 2 || strings.Contains(out.String(), "frozen=on") {
		t.Errorf("it prints %q: %v", out.String(), err)
	}
}
