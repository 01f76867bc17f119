package conformance_test

import (
	"errors"
	"testing"

	"github.com/kiln/kiln/conformance"
	"github.com/kiln/kiln/internal/microkernels/targets"
	"github.com/kiln/kiln/internal/x86sim"
)

func init() {
	targets.Register(x86sim.AVX2)
	targets.Register(x86sim.AVX512)
}

func TestSimulatedCases(t *testing.T) {
	const maxCost, graphs = 500_000, 100
	cases := conformance.Cases()
	for seed := range uint64(graphs) {
		cases = append(cases, conformance.Random(1<<32+seed))
	}
	for _, c := range cases {
		if c.Cost() > maxCost {
			continue
		}
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			if err := errors.Join(c.Check(conformance.Single, x86sim.AVX2.Description().Name, x86sim.AVX512.Description().Name)...); err != nil {
				t.Error(err)
			}
		})
	}
}
