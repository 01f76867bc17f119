package kiln_test

import (
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	kiln "github.com/kiln/kiln/adapters/gorgonia"
)

func TestFrozenWeightsAreCompressedAsEachMachineAsks(t *testing.T) {
	const size, nearlyOne = 64, 1 + 1.0/1024 // which is 1 in bf16
	matrix := func() *tensor.Dense {
		return tensor.New(tensor.WithShape(size, size), tensor.WithBacking(slices.Repeat([]float64{nearlyOne}, size*size)))
	}
	weights := matrix()
	for options, want := range map[string]float64{"": size * nearlyOne * nearlyOne, "weights=bf16": size * nearlyOne, "math=bf16": size} {
		g := G.NewGraph()
		w, x := G.NodeFromAny(g, weights, G.WithName("w")), G.NodeFromAny(g, matrix(), G.WithName("x"))
		products := G.Nodes{must(G.Mul(x, w)), must(G.Mul(w, x))}
		run(t, kiln.NewMachine(g, kiln.Frozen(w), kiln.WithOptions(options)))
		for _, y := range products {
			if got := y.Value().Data().([]float64)[0]; got != want {
				t.Errorf("with %q, %v is %v, and should be %v", options, y, got, want)
			}
		}
	}
}
