package conformance_test

import (
	"io"
	"log"
	"os"
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/conformance"
)

// A page prints and times every kernel, so it meets each kind of term, loop and schedule.
func TestEveryFamilyCanBeExplained(t *testing.T) {
	const mostCost, eachFamily = 30_000, 3
	defer log.SetOutput(log.Writer())
	log.SetOutput(io.Discard)
	folder := t.TempDir()
	t.Setenv(backend.OptionsVariable, "verbose,explain="+folder)
	families := map[string][]conformance.Case{}
	for _, c := range conformance.Cases() {
		families[c.Family()] = append(families[c.Family()], c)
	}
	for _, cases := range families {
		for i := 0; i < len(cases); i += len(cases)/eachFamily + 1 {
			if c := cases[i]; c.Cost() <= mostCost {
				if err := c.Check(conformance.Single, "")[0]; err != nil {
					t.Errorf("%s: %v", c.Name, err)
				}
			}
		}
	}
	if pages, err := os.ReadDir(folder); len(pages) < len(families)/2 {
		t.Errorf("%d families made %d pages: %v", len(families), len(pages), err)
	}
}
