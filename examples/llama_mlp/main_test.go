package main

import (
	"io"
	"strings"
	"testing"

	"github.com/gomlx/compute"
)

func TestBlockIsRight(t *testing.T) {
	for _, name := range []string{"kiln", "go"} {
		for _, parameters := range []bool{false, true} {
			backend, err := compute.NewWithConfig(name)
			if err != nil {
				t.Fatal(err)
			}
			measurements, err := measure(backend, randomBlock(72, 200), config{tokens: 13, parameters: parameters})
			if err != nil || len(measurements) != 2 {
				t.Fatalf("%s: got %v, %v", name, measurements, err)
			}
			for _, m := range measurements {
				if !(m.worstError < 2e-6) {
					t.Errorf("%s, %d tokens, parameters=%v: the error is %g", name, m.tokens, parameters, m.worstError)
				}
			}
		}
	}
}

func TestPrecisionsTradeError(t *testing.T) {
	for options, bounds := range map[string][2]float64{"weights=bf16": {1e-4, 4e-3}, "math=int8": {1e-3, 3e-2}, "weights=int4": {1e-2, 0.2}} {
		backends, err := openBackends([]string{options})
		if err != nil {
			t.Fatal(err)
		}
		measurements, err := measure(backends[1], randomBlock(128, 256), config{tokens: 1})
		if err != nil || !(bounds[0] < measurements[0].worstError && measurements[0].worstError < bounds[1]) {
			t.Errorf("%s: got %+v and %v, want an error within %v", options, measurements, err, bounds)
		}
	}
	if _, err := openBackends([]string{"weights=int3"}); err == nil || !strings.Contains(err.Error(), "int4") {
		t.Errorf("a bad precision gives the error %v", err)
	}
}

func TestReport(t *testing.T) {
	var out strings.Builder
	if err := run(&out, config{hidden: 8, intermediate: 24, tokens: 3, precisions: "f32 math=int8"}); err != nil {
		t.Fatal(err)
	}
	words := strings.Join(strings.Fields(out.String()), " ")
	for _, row := range []string{" 1 Go backend ", " 1 kiln f32 ", " 3 Go backend ", " 3 kiln math=int8 "} {
		if !strings.Contains(words, row) {
			t.Errorf("no row %q in\n%s", row, &out)
		}
	}
	if err := run(io.Discard, config{hidden: 8, tokens: 3}); err == nil {
		t.Error("a width of 0 was accepted")
	}
}
