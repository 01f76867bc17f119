package main

import (
	"io"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/kiln/kiln/internal/models/recorded"
	"github.com/kiln/kiln/internal/models/source"
)

func tinyTokenizer(t *testing.T) source.Tokenizer {
	files, err := source.Open(recorded.Path("llama"))
	if err != nil {
		t.Fatal(err)
	}
	tokenizer, err := files.Tokenizer()
	if err != nil {
		t.Fatal(err)
	}
	return tokenizer
}

func TestItPrintsTheGreedyText(t *testing.T) {
	want := recorded.Read(t, "tiny")
	var out strings.Builder
	if err := run(&out, io.Discard, config{model: recorded.Path("llama"), backend: "kiln", prompt: want.Prompt, tokens: len(want.Greedy)}); err != nil {
		t.Fatal(err)
	}
	if text := tinyTokenizer(t).Decode(want.Greedy) + "\n"; out.String() != text {
		t.Errorf("it prints %q, want %q", out.String(), text)
	}
}

func TestAStreamPrintsWholeCharacters(t *testing.T) {
	const text = "Ωμέγα 🦊"
	var out strings.Builder
	tokenizer := tinyTokenizer(t)
	s := stream{out: &out, decode: tokenizer.Decode}
	for _, token := range tokenizer.Encode(text) {
		if s.add(token); !utf8.ValidString(out.String()) {
			t.Fatalf("it has printed %q", out.String())
		}
	}
	if out.String() != text {
		t.Errorf("it prints %q, want %q", out.String(), text)
	}
}

func TestSamplesFollowTheSoftmax(t *testing.T) {
	const draws = 10_000
	random, second := rand.New(rand.NewPCG(1, 2)), 0
	for range draws {
		second += sample([]float32{0, float32(2 * math.Log(3))}, 2, random)
	}
	if share := float64(second) / draws; math.Abs(share-0.75) > 0.02 {
		t.Errorf("a token three times as likely as the other is %.3f of the draws", share)
	}
}
