package kiln

// The steps of the stock solvers, oddities included: weights have been trained with them.

import (
	"math"

	"gorgonia.org/gorgonia"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/layouts"
)

// ruleOf returns nil for a solver that kiln does not compile.
func ruleOf(solver gorgonia.Solver) func(step) *graph.Node {
	switch solver.(type) {
	case *gorgonia.VanillaSolver:
		return step.vanilla
	case *gorgonia.Momentum:
		return step.momentum
	case *gorgonia.RMSPropSolver:
		return step.rmsProp
	case *gorgonia.AdamSolver:
		return step.adam
	}
	return nil
}

func (s step) vanilla() *graph.Node { return s.descend(s.prepared(s.w)) }

func (s step) descend(direction *graph.Node) *graph.Node {
	return graph.Sub(s.w, graph.Mul(direction, s.setting("eta")))
}

// momentum regularises a tensor's velocity in place of its weights, and forgets a scalar's velocity.
func (s step) momentum() *graph.Node {
	if s.scalar {
		return s.vanilla()
	}
	old := s.moment(false)
	velocity := graph.Sub(graph.Mul(old, s.setting("momentum")), graph.Mul(s.prepared(old), s.setting("eta")))
	s.update(old, velocity)
	return graph.Add(s.w, velocity)
}

// rmsProp averages the gradient's square before clipping, clips no scalar, and
// decays the weights whatever the learning rate.
func (s step) rmsProp() *graph.Node {
	g, share := s.gradient, s.derived("share", "decay", func(decay float64) float64 { return 1 - decay })
	power := s.average(false, graph.Mul(g, g), s.setting("decay"), share)
	if !s.scalar && s.uses("useClip") {
		g = s.clip(g, "clip", unchanged)
	}
	next := s.descend(graph.Mul(g, nn.Rsqrt(graph.Add(power, s.setting("eps")))))
	if s.uses("useL2Reg") {
		next = graph.Sub(next, graph.Mul(s.w, s.setting("l2reg")))
	}
	return next
}

func (s step) adam() *graph.Node {
	taken, single := address[int](s.stock, "iter"), s.w.Shape.DType == layouts.Float32
	unbiased := func(second bool, x *graph.Node, beta string) *graph.Node {
		share := s.derived("share of "+beta, beta, func(beta float64) float64 {
			if single {
				beta = float64(float32(beta))
			}
			return 1 - beta
		})
		correction := s.derived("correction of "+beta, beta, func(beta float64) float64 { return 1 / (1 - math.Pow(beta, float64(*taken+1))) })
		return graph.Mul(s.average(second, x, s.setting(beta), share), correction)
	}
	g := s.prepared(s.w)
	mean, power := unbiased(false, g, "beta1"), unbiased(true, graph.Mul(g, g), "beta2")
	return s.descend(graph.Div(mean, graph.Add(graph.Apply(graph.OpSqrt, power), s.setting("eps"))))
}

// average returns the next value of a moment that is a moving average of x.
func (s step) average(second bool, x, decay, share *graph.Node) *graph.Node {
	old := s.moment(second)
	next := graph.Add(graph.Mul(old, decay), graph.Mul(x, share))
	s.update(old, next)
	return next
}

// prepared returns the gradient with the penalties on x, divided by the batch size and clipped.
func (s step) prepared(x *graph.Node) *graph.Node {
	g := s.gradient
	if s.uses("useL1Reg") {
		sign := graph.Apply(graph.OpSign, x)
		if s.scalar { // whose sign is never 0
			sign = graph.Select(graph.Apply(graph.OpLess, x, graph.ScalarLike(x, 0)), sign, graph.ScalarLike(x, 1))
		}
		g = graph.Add(g, graph.Mul(sign, s.setting("l1reg")))
	}
	if s.uses("useL2Reg") {
		g = graph.Add(g, graph.Mul(x, s.setting("l2reg")))
	}
	g = graph.Mul(g, s.derived("scale", "batch", func(batch float64) float64 { return 1 / max(batch, 1) }))
	switch {
	case !s.uses("useClip"):
		return g
	case s.scalar:
		return s.clip(g, "clip", unchanged)
	}
	return s.clip(g, "limit", func(limit float64) float64 {
		if limit > 0 {
			return limit
		}
		return math.Inf(1)
	})
}

// clip limits x by a formula of the solver's setting.
func (s step) clip(x *graph.Node, name string, limit func(float64) float64) *graph.Node {
	return nn.Clamp(x, s.derived("least "+name, "clip", func(clip float64) float64 { return -limit(clip) }), s.derived(name, "clip", limit))
}

func unchanged(x float64) float64 { return x }

// uses returns one of the solver's switches.
func (s step) uses(name string) bool {
	on := address[bool](s.stock, name)
	return watch(s.compiler, func() bool { return *on })
}

// setting returns one of the solver's numbers.
func (s step) setting(name string) *graph.Node { return s.derived(name, name, unchanged) }

func (s step) derived(name, setting string, formula func(float64) float64) *graph.Node {
	value := address[float64](s.stock, setting)
	return s.coefficient(name, func() float64 { return formula(*value) })
}
