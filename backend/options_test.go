package backend_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/kiln/kiln/backend"
)

func TestParseOptions(t *testing.T) {
	for text, want := range map[string]backend.Options{
		"":                               {},
		"threads=2,isa=avx2":             {Threads: 2, ISA: "avx2"},
		"weights=int4,math=int8":         {Weights: "int4", Math: "int8"},
		"verbose,tune=a b=c,budget=90s":  {Verbose: "on", Tune: "a b=c", Budget: 90 * time.Second},
		" isa = portable , ":             {ISA: "portable"},
		"threads=1,threads=3,isa=avx512": {Threads: 3, ISA: "avx512"},
	} {
		got, err := backend.ParseOptions(text)
		if err != nil || got != want {
			t.Errorf("%q gives %+v, %v", text, got, err)
		}
		if again := must(backend.ParseOptions(got.String())); again != got {
			t.Errorf("%+v prints as %q", got, got)
		}
	}
}

func TestBadOptionsListTheValidOnes(t *testing.T) {
	for text, words := range map[string][]string{
		"thread=2":     {`"thread"`, "threads=", "isa=portable|avx2|avxvnni|avx512|avx512vnni|avx512bf16"},
		"weights=int3": {`"int3"`, "off, bf16, int8, int4"},
		"math=int4":    {`"int4"`, "math", "off, bf16, int8"},
		"tune":         {"tune", "a file's path"},
		"budget=10":    {`"10"`, "30s"},
		"threads":      {"threads", "1 to 1024"},
		"threads=0":    {`"0"`, "1 to 1024"},
		"threads=two":  {`"two"`, "1 to 1024"},
		"isa=sse":      {`"sse"`, "portable, avx2, avxvnni, avx512"},
	} {
		_, err := backend.ParseOptions(text)
		wantError(t, err, words...)
	}
	_, err := backend.Options{Threads: -1}.Resolve()
	wantError(t, err, `"-1"`)
	_, err = backend.Options{ISA: "mmx"}.Resolve()
	wantError(t, err, `"mmx"`, "avx2")
}

func TestTheEnvironmentGivesDefaults(t *testing.T) {
	t.Setenv(backend.OptionsVariable, "threads=1,isa=portable")
	if got := must(backend.Options{}.Resolve()); got != (backend.Options{Threads: 1, ISA: "portable", Fusion: "on", Frozen: "off", Weights: "off", Math: "off", Winograd: "on", Spill: "auto", Edges: "auto", Frontier: "auto"}) {
		t.Errorf("got %+v", got)
	}
	got := must(backend.Options{Threads: 1000, ISA: "avx2"}.Resolve())
	if got.Threads != runtime.GOMAXPROCS(0) || got.ISA == "avx512" {
		t.Errorf("threads=1000,isa=avx2 resolves to %+v", got)
	}
	t.Setenv(backend.OptionsVariable, "fast=yes")
	_, err := backend.Options{}.Resolve()
	wantError(t, err, `"fast"`, "KILN_OPTIONS")
}
