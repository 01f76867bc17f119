package conformance_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/conformance"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/microkernels/targets"
	"github.com/kiln/kiln/internal/x86sim"
)

// The last three differ from the first only in dots of narrow types.
var simulated = []target.Target{x86sim.AVX2, x86sim.AVX512BF16, x86sim.AVXVNNI, x86sim.AVX512, x86sim.AMX}

var native = targets.NamesOf(targets.Variants())

func init() {
	for _, t := range simulated {
		targets.Register(t)
	}
}

func TestSimulatedCases(t *testing.T) {
	const maxCost, graphs = 500_000, 100
	cases := conformance.Cases()
	for seed := range uint64(graphs) {
		cases = append(cases, conformance.Random(1<<32+seed))
	}
	for i, c := range cases {
		if c.Cost() > maxCost {
			continue
		}
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			isas := targets.NamesOf(simulated)
			if c.Family() != "words" {
				isas = isas[:2]
				if i%4 != 0 { // the CPU itself runs every case on the sets that it has
					isas = slices.DeleteFunc(isas, func(isa string) bool { return slices.Contains(native, strings.TrimPrefix(isa, "sim-")) })
				}
			}
			if len(isas) == 0 {
				return
			}
			if err := errors.Join(c.Check(conformance.Single, isas...)...); err != nil {
				t.Error(err)
			}
		})
	}
}
