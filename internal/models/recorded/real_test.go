//go:build models

package recorded_test

import (
	"testing"

	"github.com/kiln/kiln/internal/models/encoder"
	"github.com/kiln/kiln/internal/models/llama"
	"github.com/kiln/kiln/internal/models/recorded"
)

func TestMiniLMMatchesONNXRuntime(t *testing.T) {
	for options, cosine := range map[string]float64{"": 0.99999, "isa=avx2": 0.99999, "math=bf16": 0.9999, "math=int8": 0.98} {
		t.Run(options, func(t *testing.T) { checkEncoder(t, recorded.Read(t, "real"), encoder.MiniLM, options, cosine) })
	}
}

func TestSmolLM2MatchesTransformers(t *testing.T) {
	checkLlama(t, recorded.Read(t, "real"), llama.SmolLM2, "")
}
