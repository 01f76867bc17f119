//go:build models

package main

import (
	"cmp"
	"os"
	"testing"

	"github.com/gomlx/go-huggingface/hub"

	"github.com/kiln/kiln/internal/models/recorded"
)

func TestMiniLMMatchesONNXRuntime(t *testing.T) { checkEmbedding(t, recorded.Read(t, "real"), miniLM) }

func TestMSMarcoMatchesTransformers(t *testing.T) {
	folder := os.Getenv("KILN_TEST_RERANKER")
	if folder == "" && !hub.New(msMarco).HasFile("onnx/model.onnx") {
		t.Skip("the hub gives no ONNX file; export one with bench/peers/record.py, and set KILN_TEST_RERANKER to its folder")
	}
	checkReranking(t, recorded.Read(t, "real"), cmp.Or(folder, msMarco))
}
