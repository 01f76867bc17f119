package kiln

import (
	"fmt"
	"slices"
	"sync"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/kiln/kiln/graphcompiler/graph"
)

// dual is the pair of a value and its gradient that Gorgonia may bind to a node.
// Grad returns its gradient if there is one, and the value of the node's Deriv otherwise.
type dual interface{ SetDeriv(gorgonia.Value) error }

// addGradient makes Grad right for a weight, and safe for a solver to overwrite.
func (c *compiler) addGradient(weight *gorgonia.Node) {
	deriv, bound := weight.Deriv(), binding(weight)
	shape := c.value(weight).Shape
	gradient := graph.Reshape(c.value(deriv), shape.Dims...)
	if err := gradient.Err(); err != nil {
		c.fail(weight, fmt.Errorf("its gradient has another shape: %w", err))
	}
	if c.err != nil {
		return
	}
	adopt(weight.Value())
	f := c.forms[weight]
	store := func(data []byte) error {
		own := ownGradient(weight, bound)
		if stored := f.store(own, data); stored != own {
			return (*bound).(dual).SetDeriv(stored)
		}
		return nil
	}
	if c.settings.bindsDual(weight) {
		// The weight's own parameter comes first, so its value has been checked by now.
		sum := c.parameter(f, "the gradient of "+describe(weight), func() gorgonia.Value { return ownGradient(weight, bound) })
		c.deliver(c.addOutput(graph.Add(sum, gradient)), store)
		return
	}
	// A dual is made only where deriv's value will not do, because a tape machine
	// that ran the graph later would leave its gradient stale.
	shared := slices.ContainsFunc(deriv.DerivOf(), func(n *gorgonia.Node) bool { return n != weight && n.IsVar() })
	needsOwn := shared || !isComputed(deriv) || !c.forms[deriv].shape.Equal(shape)
	c.deliver(c.output(deriv), func(data []byte) error {
		if _, hasOwn := (*bound).(dual); hasOwn || needsOwn {
			return store(data)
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
func ownGradient(weight *gorgonia.Node, bound *gorgonia.Value) gorgonia.Value {
	if _, isDual := (*bound).(dual); isDual {
		if gradient, err := weight.Grad(); err == nil && gradient != nil {
			return gradient
		}
	}
	gradient := zerosLike(weight.Value())
	gorgonia.WithGrad(gradient)(weight)
	return gradient
}

// zerosLike returns a tensor for a tensor and a scalar for a scalar, as the solvers need.
func zerosLike(v gorgonia.Value) gorgonia.Value {
	if _, isScalar := v.(gorgonia.Scalar); isScalar {
		return elementTypes[v.Dtype()].scalar(make([]byte, v.MemSize()))
	}
	return newTensor(v.Dtype(), v.Shape())
}
