//go:build !race

// Under the race detector, pools drop what they are given.

package kiln_test

import (
	"testing"

	G "gorgonia.org/gorgonia"

	kiln "github.com/kiln/kiln/adapters/gorgonia"
)

func TestWarmRunAllocatesOnlyItsResult(t *testing.T) {
	m := newMLP(G.Float32)
	machine := kiln.NewMachine(m.g.SubgraphRoots(m.prediction))
	const buffer, header = 4, 3
	if got := testing.AllocsPerRun(100, func() { run(t, machine) }); got > buffer+header {
		t.Errorf("%v allocations", got)
	}
}
