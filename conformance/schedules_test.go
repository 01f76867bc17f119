package conformance

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/internal/microkernels/targets"
)

// TestRandomSchedules takes a sample. For all cases, set KILN_OPTIONS=schedules=random:N and run the others.
func TestRandomSchedules(t *testing.T) {
	var cases []Case
	for i, c := range Cases() {
		if i%29 == 0 || i%7 == 0 && slices.Contains([]string{"dot", "band", "words", "traversal", "segments"}, c.Family()) {
			cases = append(cases, c)
		}
	}
	for seed := range uint64(30) {
		cases = append(cases, Random(seed))
	}
	isas := targets.NamesOf(targets.Variants())
	for i, c := range cases {
		t.Setenv(backend.OptionsVariable, fmt.Sprint("schedules=random:", i))
		if err := errors.Join(c.Check(Single, isas[i%len(isas)])...); err != nil {
			t.Errorf("with schedules=random:%d: %v", i, err)
		}
	}
}
