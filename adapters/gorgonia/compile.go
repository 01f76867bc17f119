package kiln

import (
	"errors"
	"fmt"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/memory"
)

// compiler builds a program. Its errors travel in failed graph nodes, and the
// first of them ends up in err.
type compiler struct {
	*source
	settings settings
	program  *program
	frozen   nodeSet
	err      error

	graph      *graph.Graph
	outputs    []*graph.Node
	translated map[*gorgonia.Node]*graph.Node
	forms      map[*gorgonia.Node]*form
	inputs     map[*gorgonia.Node]*graph.Node // their parameters
	inputOf    map[*graph.Node]int
	outputOf   map[*gorgonia.Node]int
	changes    []change
	alarms     []*graph.Node
	invoked    map[*graph.Callee]bool         // the routines that any program can share
	runID      *graph.Node                    // their first operand
	seeds      map[*gorgonia.Node]*graph.Node // a dropout shares its own with its gradient
	statistics map[*gorgonia.BatchNormOp]moments
	customs    gorgonia.Nodes
	lastCall   *graph.Node // a result of the latest op that runs through Do
}

func newCompiler(s *source, options settings) *compiler {
	return &compiler{
		source: s, settings: options, program: &program{room: memory.Cap(options.backend.Memory)}, graph: graph.New(),
		translated: make(map[*gorgonia.Node]*graph.Node, len(s.nodes)), forms: make(map[*gorgonia.Node]*form, len(s.nodes)),
		inputs: map[*gorgonia.Node]*graph.Node{}, inputOf: map[*graph.Node]int{}, outputOf: map[*gorgonia.Node]int{},
		seeds: map[*gorgonia.Node]*graph.Node{}, statistics: map[*gorgonia.BatchNormOp]moments{},
		invoked: map[*graph.Callee]bool{},
	}
}

// compile returns the program that runs s, and then takes a step of the solver unless that is nil.
func compile(s *source, options settings, trainer *solver) (_ *program, err error) {
	defer catchFieldError(&err)
	c, trained := newCompiler(s, options), nodeSet{}
	if trainer != nil {
		trained = setOf(trainer.weights)
	}
	c.frozen = s.frozen(options)
	c.addCustomOps()
	kept := s.kept(options, trained)
	for _, n := range s.nodes {
		switch {
		case opName(n) == "readOp":
			c.addRead(n)
		case opName(n) == "letOp":
			c.addLet(n)
		case kept[n] && isComputed(n):
			c.addResult(n)
		}
	}
	c.addGradients(trainer, trained)
	if options.automatic {
		c.addDuals(kept)
	}
	if c.err == nil {
		c.addAlarms()
		c.addLog()
	}
	return c.finish()
}

func (c *compiler) finish() (_ *program, err error) {
	if c.err != nil {
		return nil, c.err
	}
	c.addUpdates()
	p := c.program
	p.inputs, p.outputs = make([]*backend.Buffer, len(p.readers)), make([]*backend.Buffer, len(c.outputs))
	if p.executable, err = c.executable(); err != nil {
		return nil, err
	}
	return p, nil
}

// fail blames n for an error, unless there has been one already.
func (c *compiler) fail(n *gorgonia.Node, err error) *graph.Node {
	if c.err == nil {
		c.err = fmt.Errorf("kiln: %s: %w", describe(n), err)
	}
	return graph.Errorf(opName(n), nil, "%w", err)
}

// value translates n and all that it depends on.
func (c *compiler) value(n *gorgonia.Node) *graph.Node {
	if c.translated[n] == nil {
		c.translated[n] = c.translate(n)
	}
	return c.translated[n]
}

func (c *compiler) translate(n *gorgonia.Node) *graph.Node {
	var args []*graph.Node
	for _, operand := range c.operands[n] {
		args = append(args, c.value(operand))
	}
	if bad := graph.Failed(args...); bad != nil {
		return bad
	}
	if c.translated[n] != nil { // on behalf of an Iop that it overwrites
		return c.translated[n]
	}
	f, err := formOf(n)
	if err != nil {
		return c.fail(n, err)
	}
	f.shape.Dims = c.trueDims(n, f.shape.Dims)
	c.forms[n] = f
	// Gorgonia does not tell (n) from (n, 1), nor a scalar from (1).
	value := graph.Reshape(call{c, n, n.Op(), f.shape, args}.apply(), f.shape.Dims...)
	if err := value.Err(); err != nil {
		return c.fail(n, err)
	}
	if value.Shape.DType != f.dtype {
		return c.fail(n, fmt.Errorf("it gives %v, and Gorgonia expects %v", value.Shape, f.shape))
	}
	return value
}

// input returns the parameter that holds the value bound to n.
func (c *compiler) input(n *gorgonia.Node) *graph.Node {
	c.inputs[n] = c.addInput(&reader{form: c.forms[n], name: describe(n), current: n.Value, frozen: c.frozen[n]})
	return c.inputs[n]
}

// parameter adds an input, for which every run asks for a value.
func (c *compiler) parameter(f *form, name string, current func() gorgonia.Value) *graph.Node {
	return c.addInput(&reader{form: f, name: name, current: current})
}

// ownTensor adds a parameter for a tensor that the program fills before each run.
func (c *compiler) ownTensor(name string, t *tensor.Dense, fill func(*tensor.Dense)) *graph.Node {
	f, err := newForm(t.Dtype(), t.Shape()...)
	if err != nil {
		return graph.Errorf(name, nil, "%w", err)
	}
	return c.parameter(f, name, func() gorgonia.Value {
		fill(t)
		return t
	})
}

func (c *compiler) addInput(r *reader) *graph.Node {
	add := c.graph.Parameter
	if r.frozen {
		add = c.graph.FrozenParameter
	}
	parameter := add(r.name, r.shape)
	c.inputOf[parameter], c.program.readers = len(c.program.readers), append(c.program.readers, r)
	return parameter
}

// output returns the position of the output that holds n's value.
func (c *compiler) output(n *gorgonia.Node) int {
	if _, found := c.outputOf[n]; !found {
		c.outputOf[n] = c.addOutput(c.value(n))
	}
	return c.outputOf[n]
}

func (c *compiler) addOutput(value *graph.Node) int {
	c.outputs = append(c.outputs, value)
	return len(c.outputs) - 1
}

// deliver hands an output to store after each run.
func (c *compiler) deliver(output int, store func(data []byte) error) {
	c.program.deliveries = append(c.program.deliveries, delivery{output, store})
}

func (c *compiler) addResult(n *gorgonia.Node) {
	output := c.output(n)
	c.program.results = append(c.program.results, result{c.forms[n], output, binding(n)})
}

func (c *compiler) addRead(statement *gorgonia.Node) {
	n, into := c.operands[statement][0], field[*gorgonia.Value](statement.Op(), "into")
	if into == nil {
		c.fail(statement, errors.New("it reads into a nil pointer"))
	}
	output := c.output(n)
	f := c.forms[n]
	c.deliver(output, func(data []byte) error {
		*into = f.store(*into, data)
		return nil
	})
}

func (c *compiler) addLet(statement *gorgonia.Node) {
	to, from := c.operands[statement][0], c.operands[statement][1]
	output := c.output(from)
	f, err := formOf(to)
	switch {
	case c.err != nil:
	case err != nil:
		c.fail(to, err)
	case !to.IsVar():
		c.fail(statement, errors.New("only an input can be set"))
	case to.Dtype() != from.Dtype() || !f.fits(c.forms[from].shape.Dims):
		c.fail(statement, fmt.Errorf("%v cannot be set to %v", f.shape, c.forms[from].shape))
	}
	c.deliver(output, func(data []byte) error { return gorgonia.UnsafeLet(to, f.store(to.Value(), data)) })
}
