package kiln

// Gorgonia seeds its generators from the clock, so no program can depend on their
// streams. kiln draws in the compiled code, from a new seed on each run.

import (
	"math/rand/v2"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
)

// The kinds of randomOp.
const (
	uniform = iota
	gaussian
	binomial
)

func random(c call) *graph.Node {
	a, b := field[float64](c.op, "a"), field[float64](c.op, "b")
	switch kind := field[byte](c.op, "which"); kind {
	case uniform:
		return nn.Uniform(c.seed(c.node), c.shape, a, b)
	case gaussian:
		return nn.Normal(c.seed(c.node), c.shape, a, b)
	case binomial:
		return nn.Binomial(c.seed(c.node), c.shape, int64(a), b)
	default:
		return graph.Errorf("random", nil, "kind %d is not supported", kind)
	}
}

// dropout applies to x the mask of a dropoutOp.
func dropout(c call, forward *gorgonia.Node, x *graph.Node) *graph.Node {
	rate, training := field[float64](forward.Op(), "probability"), address[bool](forward.Op(), "isTraining")
	if !watch(c.compiler, func() bool { return *training }) || rate == 0 {
		return x
	}
	return nn.Dropout(x, nn.Uniform(c.seed(forward), c.shape, 0, 1), rate)
}

// seed returns the state of n's generator.
func (c *compiler) seed(n *gorgonia.Node) *graph.Node {
	if c.seeds[n] == nil {
		c.seeds[n] = c.ownTensor("the seed of "+describe(n), newTensor(tensor.Uint64, []int{2}), func(state *tensor.Dense) { state.Uint64s()[0] = rand.Uint64() })
	}
	return c.seeds[n]
}
