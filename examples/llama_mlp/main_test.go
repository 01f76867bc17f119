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
				if !(m.worstError < 1e-5) {
					t.Errorf("%s, %d tokens, parameters=%v: the error is %g", name, m.tokens, parameters, m.worstError)
				}
			}
		}
	}
}

func TestReport(t *testing.T) {
	var out strings.Builder
	if err := run(&out, config{hidden: 8, intermediate: 24, tokens: 3}); err != nil {
		t.Fatal(err)
	}
	words := strings.Join(strings.Fields(out.String()), " ")
	for _, row := range []string{" 1 Go Backend ", " 1 kiln ", " 3 Go Backend ", " 3 kiln "} {
		if !strings.Contains(words, row) {
			t.Errorf("no row %q in\n%s", row, &out)
		}
	}
	if err := run(io.Discard, config{hidden: 8, tokens: 3}); err == nil {
		t.Error("a width of 0 was accepted")
	}
}
