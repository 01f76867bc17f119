// Package recorded holds, for tests, tiny random models, and what transformers and
// ONNX Runtime compute from those and from real ones. bench/peers/record.py wrote them.
package recorded

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// Values are the peers' results, in float32 arithmetic.
type Values struct {
	Texts   []string
	Vectors [][]float32 // the encoder's embedding of each text
	Scores  []float32   // the reranker's logit for each text, with the first as the query
	Tokens  [][]int     // the language model's tokens for each text

	Prompt string
	Logits []float32 // the first few of those that follow the prompt
	Greedy []int     // the likeliest tokens, one after another
}

// Path returns where the model "llama", "encoder" or "reranker" lies.
func Path(name string) string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "testdata", name)
}

// Read returns the values for the "tiny" models or the "real" ones.
func Read(t testing.TB, models string) (v Values) {
	text, err := os.ReadFile(Path(models + ".json"))
	if err == nil {
		err = json.Unmarshal(text, &v)
	}
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// CheckVectors fails unless each embedding has length 1, and at least some cosine with the recorded one.
func (v Values) CheckVectors(t testing.TB, got [][]float32, least float64) {
	t.Helper()
	for i, want := range v.Vectors {
		var cosine, square float64
		for j, x := range got[i] {
			cosine, square = cosine+float64(x)*float64(want[j]), square+float64(x)*float64(x)
		}
		if !(cosine >= least && math.Abs(square-1) < 1e-5) {
			t.Errorf("%q: the cosine is %.7f, and the length %.7f", v.Texts[i], cosine, math.Sqrt(square))
		}
	}
}
