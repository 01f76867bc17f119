package kiln

import (
	"fmt"
	"slices"
	"sync"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/kiln/kiln/graphcompiler/graph"
)

// addGradients hands each weight's gradient to the weight, or to the solver if it is trained.
func (c *compiler) addGradients(trainer *solver, trained nodeSet) {
	weights := slices.DeleteFunc(slices.Clone(c.nodes), func(n *gorgonia.Node) bool { return !c.isWeight(n) })
	var steps *steps
	if trainer != nil {
		steps = newSteps(c, trainer)
		c.translateReaders(trained)
	}
	for _, weight := range weights {
		switch gradient := c.gradient(weight); {
		case c.err != nil:
			return
		case trained[weight]:
			steps.train(weight, gradient)
		case c.settings.bindsDual(weight):
			sum := c.accumulated(weight)
			c.update(sum, graph.Add(sum, gradient))
		default:
			c.addLastGradient(weight)
		}
	}
}

// isWeight reports whether n is an input whose gradient a run computes.
func (s *source) isWeight(n *gorgonia.Node) bool { return n.IsVar() && s.has(s.derivs[n]) }

// gradient returns that of one run, in the weight's shape.
func (c *compiler) gradient(weight *gorgonia.Node) *graph.Node {
	adopt(weight.Value())
	gradient := graph.Reshape(c.value(c.derivs[weight]), c.value(weight).Shape.Dims...)
	if err := gradient.Err(); err != nil {
		return c.fail(weight, fmt.Errorf("its gradient has another shape: %w", err))
	}
	return gradient
}

// accumulated returns the parameter that holds the sum of a weight's gradients so far.
func (c *compiler) accumulated(weight *gorgonia.Node) *graph.Node {
	// The weight's own parameter comes first, so its value has been checked by now.
	bound := binding(weight)
	return c.parameter(c.forms[weight], "the gradient of "+describe(weight), func() gorgonia.Value { return ownGradient(bound) })
}

// addLastGradient makes Grad give the gradient of the last run, safe for a solver to overwrite.
// A dual is made only where the value of the gradient's node will not do, because
// a tape machine that ran the graph later would leave its gradient stale.
func (c *compiler) addLastGradient(weight *gorgonia.Node) {
	deriv, bound, f := c.derivs[weight], binding(weight), c.forms[weight]
	shared := slices.ContainsFunc(deriv.DerivOf(), func(n *gorgonia.Node) bool { return n != weight && n.IsVar() })
	needsOwn := shared || !isComputed(deriv) || !c.forms[deriv].shape.Equal(f.shape)
	c.deliver(c.output(deriv), func(data []byte) error {
		if dualOf(*bound) != nil || needsOwn {
			own := f.store(ownGradient(bound), data)
			dualOf(*bound).gradient = own
		}
		return nil
	})
}

var adoption sync.Mutex // machines on several goroutines may share a weight

// adopt gives a weight the engine that its gradient has, as the tape machine does.
func adopt(weight gorgonia.Value) {
	adoption.Lock()
	defer adoption.Unlock()
	if t, isTensor := weight.(*tensor.Dense); isTensor && t != nil && t.Engine() == (tensor.StdEng{}) {
		tensor.WithEngine(gorgonia.StandardEngine{})(t)
	}
}

// ownGradient returns the gradient in a weight's dual, which starts at zero.
func ownGradient(bound *gorgonia.Value) gorgonia.Value {
	if dualOf(*bound) == nil {
		*bound = newDual(*bound, nil)
	}
	d := dualOf(*bound)
	if d.gradient == nil {
		d.gradient = zerosLike(d.value)
	}
	return d.gradient
}

// zerosLike returns a tensor for a tensor and a scalar for a scalar, as the solvers need.
func zerosLike(v gorgonia.Value) gorgonia.Value {
	if _, isScalar := v.(gorgonia.Scalar); isScalar {
		return elementTypes[v.Dtype()].scalar(make([]byte, v.MemSize()))
	}
	return newTensor(v.Dtype(), v.Shape())
}
