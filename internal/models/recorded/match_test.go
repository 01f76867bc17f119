package recorded_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/gomlx/compute"

	_ "github.com/kiln/kiln/adapters/gomlx"
	"github.com/kiln/kiln/internal/models/encoder"
	"github.com/kiln/kiln/internal/models/llama"
	"github.com/kiln/kiln/internal/models/recorded"
)

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

func kiln(options string) compute.Backend { return must(compute.NewWithConfig("kiln:" + options)) }

func TestTinyEncoderMatchesONNXRuntime(t *testing.T) {
	checkEncoder(t, recorded.Read(t, "tiny"), recorded.Path("encoder"), "", 0.99999)
}

func TestTinyLlamaMatchesTransformers(t *testing.T) {
	for _, options := range []string{"", "isa=avx2"} {
		checkLlama(t, recorded.Read(t, "tiny"), recorded.Path("llama"), options)
	}
}

// checkEncoder embeds the texts as one padded batch, where the peer took each alone.
func checkEncoder(t *testing.T, want recorded.Values, name, options string, cosine float64) {
	model := must(encoder.Load(kiln(options), name, ""))
	want.CheckVectors(t, must(model.Embed(want.Texts)), cosine)
}

func checkLlama(t *testing.T, want recorded.Values, name, options string) {
	model := must(llama.Load(kiln(options), name))
	for i, text := range want.Texts {
		if got := model.Tokenizer.Encode(text); !slices.Equal(got, want.Tokens[i]) || model.Tokenizer.Decode(got) != text {
			t.Errorf("%q has the tokens %v, which read %q; want %v", text, got, model.Tokenizer.Decode(got), want.Tokens[i])
		}
	}
	prompt := model.Tokenizer.Encode(want.Prompt)
	sequence := must(model.NewSequence(len(prompt) + len(want.Greedy)))
	logits := must(sequence.Next(prompt...))
	for i, x := range want.Logits {
		if !(math.Abs(float64(logits[i]-x)) < 2e-4) {
			t.Fatalf("logit %d is %v, want %v", i, logits[i], x)
		}
	}
	for i, token := range want.Greedy {
		if got := likeliest(logits); got != token {
			t.Fatalf("token %d is %d, want %d", i, got, token)
		}
		logits = must(sequence.Next(token))
	}
	if _, err := sequence.Next(1); err == nil {
		t.Error("a full sequence took another token")
	}
}

func likeliest(logits []float32) int { return slices.Index(logits, slices.Max(logits)) }

func TestALongPromptGivesWhatSingleTokensGive(t *testing.T) {
	model := must(llama.Load(kiln(""), recorded.Path("llama")))
	tokens := model.Tokenizer.Encode(strings.Repeat("Why is it?", 60))[:300] // more than one call reads
	single, visited := must(model.NewSequence(len(tokens))), 0
	err := must(model.NewSequence(len(tokens))).Each(tokens, func(logits []float32) {
		for i, want := range must(single.Next(tokens[visited])) {
			if !(math.Abs(float64(logits[i]-want)) < 1e-4) {
				t.Fatalf("after token %d, logit %d is %v, and %v a token at a time", visited, i, logits[i], want)
			}
		}
		visited++
	})
	if err != nil || visited != len(tokens) {
		t.Errorf("visited %d of %d tokens: %v", visited, len(tokens), err)
	}
}

func TestEmptyAndOverlongTextsEmbed(t *testing.T) {
	model := must(encoder.Load(kiln(""), recorded.Path("encoder"), ""))
	vectors := must(model.Embed([]string{strings.Repeat("in, ", 100_000), "", strings.Repeat("in, ", 63)}))
	if !slices.Equal(vectors[0], vectors[2]) || !(slices.Max(vectors[1]) > 0) {
		t.Errorf("the overlong text, the empty one and the start of the first give %v", vectors)
	}
}
