package kiln_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	kiln "github.com/kiln/kiln/adapters/gorgonia"
)

func TestRandomNodesFollowTheirDistributions(t *testing.T) {
	const size = 10000
	// By the Dvoretzky–Kiefer–Wolfowitz inequality, a sound sample strays this far once in 10¹⁰.
	const tolerance = 0.035
	type node = func(g *G.ExprGraph, dtype tensor.Dtype, a, b float64, dims ...int) *G.Node
	for _, c := range []struct {
		node
		a, b float64
		cdf  func(float64) float64
	}{
		{G.UniformRandomNode, -1, 3, distuv.Uniform{Min: -1, Max: 3}.CDF},
		{G.GaussianRandomNode, 5, 2, distuv.Normal{Mu: 5, Sigma: 2}.CDF},
		{G.BinomialRandomNode, 1, 0.3, distuv.Binomial{N: 1, P: 0.3}.CDF},
		{G.BinomialRandomNode, 4, 0.8, distuv.Binomial{N: 4, P: 0.8}.CDF},
		{G.BinomialRandomNode, 100000, 0.25, distuv.Binomial{N: 100000, P: 0.25}.CDF},
	} {
		for _, dtype := range []tensor.Dtype{G.Float32, G.Float64} {
			t.Run(fmt.Sprint(dtype, c.a, c.b), func(t *testing.T) {
				g := G.NewGraph()
				draws, scalar := c.node(g, dtype, c.a, c.b, 100, size/100), c.node(g, dtype, c.a, c.b)
				machine := kiln.NewMachine(g)
				run(t, machine)
				first := elements(t, draws.Value())
				run(t, machine)
				if slices.Equal(first, elements(t, draws.Value())) || !scalar.Value().Shape().IsScalar() {
					t.Errorf("the second run drew the same, or %v is no scalar", scalar.Value())
				}
				slices.Sort(first)
				for i, x := range first {
					if isLast := i == size-1 || first[i+1] != x; isLast && !(math.Abs(c.cdf(x)-float64(i+1)/size) < tolerance) {
						t.Fatalf("%d of %d are at most %v, whose probability is %v", i+1, size, x, c.cdf(x))
					}
				}
			})
		}
	}
}
