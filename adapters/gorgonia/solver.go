package kiln

// A compiled solver is a stock one whose step kiln takes. The settings and the
// moments stay in the stock solver, so its options, its own Step and other
// machines can all be mixed with it.

import (
	"errors"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/kiln/kiln/graphcompiler/graph"
)

// Train is Reset, RunAll and solver.Step(model) in one piece of code, in which
// gradients need never reach memory. It compiles the steps of Gorgonia's vanilla,
// momentum, RMSProp and Adam solvers, and calls the Step of any other. After an
// error in the run, the weights and the solver are as they were.
func (m *Machine) Train(stock gorgonia.Solver, model []gorgonia.ValueGrad) error {
	if m.err != nil {
		return m.err
	}
	if !m.trainer.is(stock, model) {
		m.trainer, m.training = newSolver(stock, model), nil
		if m.trainer != nil && !m.source.canTrain(m.trainer.weights) {
			m.trainer = nil
		}
	}
	if m.trainer != nil {
		return m.run(&m.training, m.trainer)
	}
	if err := m.run(&m.plain, nil); err != nil {
		return err
	}
	return m.Step(stock, model)
}

// Step is solver.Step(model), compiled for the solvers that Train compiles. It
// serves programs that add up or change the gradients before the step.
func (m *Machine) Step(stock gorgonia.Solver, model []gorgonia.ValueGrad) (err error) {
	switch {
	case m.err != nil:
		return m.err
	case stock == nil || slices.Contains(model, nil) || slices.Contains(model, gorgonia.ValueGrad((*gorgonia.Node)(nil))):
		return errors.New("kiln: the solver or one of its weights is nil")
	case !m.stepper.is(stock, model):
		m.stepper, m.stepping = newSolver(stock, model), nil
	}
	if m.stepper == nil {
		return stock.Step(model)
	}
	if m.stepping.outdated() {
		if m.stepping, err = compileStep(m.stepper, m.settings); err != nil {
			return err
		}
	}
	return m.stepping.run()
}

// solver is a stock solver and the weights that it trains.
type solver struct {
	stock   gorgonia.Solver
	rule    func(step) *graph.Node
	weights gorgonia.Nodes
}

// newSolver returns nil unless the solver has a rule, and the model is distinct inputs of a float type.
func newSolver(stock gorgonia.Solver, model []gorgonia.ValueGrad) *solver {
	s, seen := &solver{stock: stock, rule: ruleOf(stock)}, map[any]bool{}
	for _, weight := range model {
		n, _ := weight.(*gorgonia.Node)
		if n == nil || !n.IsVar() || !isFloat(n) {
			return nil
		}
		var identity any = n
		if n.Value() != nil {
			identity = n.Value().Uintptr()
		}
		if seen[identity] {
			return nil
		}
		seen[identity], s.weights = true, append(s.weights, n)
	}
	if s.rule == nil {
		return nil
	}
	return s
}

func (s *solver) is(stock gorgonia.Solver, model []gorgonia.ValueGrad) bool {
	return s != nil && s.stock == stock &&
		slices.EqualFunc(s.weights, model, func(n *gorgonia.Node, weight gorgonia.ValueGrad) bool { return weight == n })
}

// canTrain reports whether a run computes the gradients of these weights, and sets none of them.
func (s *source) canTrain(weights gorgonia.Nodes) bool {
	trained := setOf(weights)
	return !slices.ContainsFunc(weights, func(n *gorgonia.Node) bool { return !s.isWeight(n) }) &&
		!slices.ContainsFunc(s.nodes, func(n *gorgonia.Node) bool { return opName(n) == "letOp" && trained[s.operands[n][0]] })
}

// compileStep returns the program of a step on the gradients that the weights have.
func compileStep(s *solver, options settings) (_ *program, err error) {
	defer catchFieldError(&err)
	c := newCompiler(&source{}, options)
	steps := newSteps(c, s)
	for _, weight := range s.weights {
		if c.value(weight).Err() != nil {
			break
		}
		current := func() gorgonia.Value {
			gradient, _ := weight.Grad() // the reader reports that there is none
			return gradient
		}
		steps.add(weight, c.parameter(c.forms[weight], "the gradient of "+describe(weight), current))
		c.program.effects = append(c.program.effects, func() { gorgonia.ZeroValue(current()) })
	}
	return c.finish()
}
