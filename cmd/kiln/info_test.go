package main

import (
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/microkernels/targets"
)

func TestInfoSaysWhyATargetIsChosen(t *testing.T) {
	t.Setenv("KILN_OPTIONS", "isa=portable")
	var out strings.Builder
	if err := run([]string{"info"}, &out); err != nil {
		t.Fatal(err)
	}
	parts := []string{targets.CPU(), "target portable", "portable chosen"}
	for _, name := range targets.NamesOf(targets.Variants())[1:] {
		parts = append(parts, name+" it runs here, but is above the limit that the isa option sets")
	}
	for _, part := range parts {
		if !strings.Contains(words(out.String()), part) {
			t.Errorf("there is no %q in\n%s", part, &out)
		}
	}
}
