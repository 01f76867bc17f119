package kiln

// What a solver's step needs apart from its rule: its order in the program, its
// moments and its settings.

import (
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/kiln/kiln/graphcompiler/graph"
)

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
	return s.parameter(s.forms[weight], "the solver's state for "+describe(weight), func() gorgonia.Value {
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
