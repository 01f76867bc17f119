package kiln

// A compiled solver is a stock one whose step kiln takes. The settings and the
// moments stay in the stock solver, so its options, its own Step and other
// machines can all be mixed with it.

import (
	"errors"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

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

// translateReaders translates what the gradients compute from the weights. A
// weight can be overwritten in place only after all of its readers.
func (c *compiler) translateReaders(weights nodeSet) {
	needed := nodeSet{}
	for weight := range weights {
		needed[c.derivs[weight]] = true
	}
	for _, n := range slices.Backward(c.nodes) {
		for _, operand := range c.operands[n] {
			needed[operand] = needed[operand] || needed[n]
		}
	}
	for _, n := range c.nodes {
		if needed[n] && slices.ContainsFunc(c.operands[n], func(x *gorgonia.Node) bool { return weights[c.beforeReshapes(x)] }) {
			c.value(n)
		}
	}
}

// steps adds a solver's steps to a program.
type steps struct {
	*compiler
	*solver
	position map[*gorgonia.Node]int // in the model
	tables   map[tensor.Dtype]*coefficients
}

func newSteps(c *compiler, s *solver) *steps {
	position := map[*gorgonia.Node]int{}
	for i, weight := range s.weights {
		position[weight] = i
	}
	if adam, counts := s.stock.(*gorgonia.AdamSolver); counts {
		taken := address[int](adam, "iter")
		c.program.effects = append(c.program.effects, func() { *taken++ })
	}
	return &steps{c, s, position, map[tensor.Dtype]*coefficients{}}
}

// train is add within a run. A gradient that earlier runs left counts as it would for the stock solver.
func (s *steps) train(weight *gorgonia.Node, gradient *graph.Node) {
	bound := binding(weight)
	if watch(s.compiler, func() bool { return dualOf(*bound) != nil }) {
		if s.settings.bindsDual(weight) {
			gradient = graph.Add(s.accumulated(weight), gradient)
		}
		s.program.effects = append(s.program.effects, func() { gorgonia.ZeroValue(ownGradient(bound)) })
	}
	s.add(weight, gradient)
}

func (s *steps) add(weight *gorgonia.Node, gradient *graph.Node) {
	scalar := len(weight.Shape()) == 0 && watch(s.compiler, func() bool {
		_, isScalar := weight.Value().(gorgonia.Scalar)
		return isScalar
	})
	w := s.inputs[weight]
	s.update(w, s.rule(step{s, weight, w, gradient, scalar}))
}

// step is the making of one weight's next value.
type step struct {
	*steps
	weight      *gorgonia.Node
	w, gradient *graph.Node
	scalar      bool // the stock solvers have other rules for a scalar than for a tensor
}

// moment returns the parameter for the solver's first or second moment of the weight. They start at zero.
func (s step) moment(second bool) *graph.Node {
	all, i, count := momentsOf(s.stock), s.position[s.weight], len(s.weights)
	weight := s.weight
	return s.parameter(s.forms[weight], fmt.Sprint("the solver's state for ", describe(weight)), func() gorgonia.Value {
		if len(*all) < count {
			*all = append(*all, make([]*dual, count-len(*all))...)
		}
		if (*all)[i] == nil {
			(*all)[i] = &dual{}
		}
		moment := &(*all)[i].value
		if second {
			moment = &(*all)[i].gradient
		}
		if *moment == nil {
			*moment = zerosLike(weight.Value())
		}
		return *moment
	})
}

// coefficients are the numbers that a rule works out from the solver's settings.
// They are one parameter, so that changing a setting compiles nothing.
type coefficients struct {
	vector   *graph.Node
	names    []string
	formulas []func() float64
}

const maxCoefficients = 16

// coefficient returns a scalar of the weight's type, which each run computes afresh.
func (s step) coefficient(name string, formula func() float64) *graph.Node {
	dtype := s.weight.Dtype()
	table := s.tables[dtype]
	if table == nil {
		table = &coefficients{}
		table.vector = s.ownTensor("the solver's settings", newTensor(dtype, []int{maxCoefficients}), table.fill)
		s.tables[dtype] = table
	}
	i := slices.Index(table.names, name)
	if i < 0 {
		i, table.names, table.formulas = len(table.names), append(table.names, name), append(table.formulas, formula)
	}
	return graph.Reshape(graph.Slice(table.vector, []int{i}, []int{i + 1}, nil))
}

func (c *coefficients) fill(t *tensor.Dense) {
	single := t.Dtype() == tensor.Float32
	for i, formula := range c.formulas {
		if single {
			t.SetF32(i, float32(formula()))
		} else {
			t.SetF64(i, formula())
		}
	}
}
