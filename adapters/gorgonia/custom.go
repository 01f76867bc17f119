package kiln

// An op that kiln has no translation for either brings its own, or runs through
// its Do method between the compiled parts.

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// Translator is a custom op that kiln can compile and fuse.
type Translator interface {
	gorgonia.Op
	// Translate adds nodes to g that compute what Do does, with the functions of
	// packages graph and nn, and returns the result. If it returns nil, Do is used.
	Translate(g *graph.Graph, operands []*graph.Node) *graph.Node
}

// Uncompiled returns the nodes that run through their op's Do method, in the order
// in which they do. It is known once RunAll has compiled the graph.
func (m *Machine) Uncompiled() gorgonia.Nodes { return slices.Clone(m.uncompiled) }

func isCustom(n *gorgonia.Node) bool {
	return translations[opName(n)] == nil && opName(n) != "Iop" && !isStatement(n)
}

// addCustomOps makes every call of Do happen, in the order in which the nodes were
// made. An op may have effects, or leave state behind for its gradient op.
func (c *compiler) addCustomOps() {
	c.customs = slices.DeleteFunc(slices.Clone(c.nodes), func(n *gorgonia.Node) bool { return !isCustom(n) })
	slices.SortFunc(c.customs, func(a, b *gorgonia.Node) int { return cmp.Compare(a.ID(), b.ID()) })
	for _, n := range c.customs {
		c.value(n)
	}
	if c.lastCall != nil {
		c.addOutput(c.lastCall)
	}
}

// identity translates an Iop. It is Gorgonia's way for a gradient op to give a
// second result: the op takes the Iop as an operand, and overwrites it.
func identity(c call) *graph.Node {
	c.translated[c.node] = c.args[0]
	for _, n := range c.customs {
		if c.operands[n].Contains(c.node) {
			c.value(n)
		}
	}
	return c.translated[c.node]
}

func custom(c call) *graph.Node {
	if op, translates := c.op.(Translator); translates {
		var value *graph.Node
		if err := guard("Translate", func() error { value = op.Translate(c.graph, slices.Clone(c.args)); return nil }); err != nil {
			return c.fail(c.node, err)
		}
		if value != nil && value.Err() == nil && value.Graph() != c.graph {
			return c.fail(c.node, errors.New("its Translate method returned a node of another graph"))
		}
		if value != nil {
			return value
		}
	}
	// The first result only orders the calls.
	operands, routine := c.operands[c.node], graph.Routine{Name: "kiln: " + describe(c.node), Tasks: 1}
	routine.Results = []layouts.Shape{layouts.NewShape(layouts.Bool), c.shape}
	h := hostCall{op: c.op, isCTC: opName(c.node) == "ctcLossOp", results: []*form{c.forms[c.node]}}
	for i, operand := range operands {
		h.operands = append(h.operands, c.forms[operand])
		if opName(operand) == "Iop" {
			h.overwritten, h.results = append(h.overwritten, i), append(h.results, c.forms[operand])
			routine.Results = append(routine.Results, c.args[i].Shape)
		}
	}
	routine.Run = func(results, args [][]byte, _ int) error {
		results[0][0] = 1
		return guard("Do", func() error { return h.run(results[1:], args) })
	}
	args := c.args
	if c.lastCall != nil {
		args = append(args, c.lastCall)
	}
	results := c.invoke(routine, args...)
	for i, position := range h.overwritten {
		c.translated[operands[position]] = results[2+i]
	}
	c.lastCall, c.program.uncompiled = results[0], append(c.program.uncompiled, c.node)
	return results[1]
}

// guard turns a panic in one of an op's methods into an error.
func guard(method string, use func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("its %s method panicked: %v", method, cause)
		}
	}()
	return use()
}

// hostCall is one node's call of Do.
type hostCall struct {
	op                gorgonia.Op
	isCTC             bool
	operands, results []*form
	overwritten       []int // the operands that are results too, after Do's own
}

func (h hostCall) run(results, args [][]byte) error {
	// Ops overwrite, reshape and keep their operands, so each gets copies.
	operands := make([]gorgonia.Value, len(h.operands))
	for i, f := range h.operands {
		operands[i] = f.value(slices.Clone(args[i]))
	}
	if h.isCTC {
		if err := checkCTC(operands); err != nil {
			return err
		}
	}
	result, err := h.op.Do(slices.Clone(operands)...)
	if err != nil {
		return err
	}
	values := []gorgonia.Value{result}
	for _, i := range h.overwritten {
		values = append(values, operands[i])
	}
	for i, f := range h.results {
		from, err := f.locate(values[i])
		if err != nil {
			return fmt.Errorf("after its Do method: %w", err)
		}
		f.copy(place{data: results[i]}, from)
	}
	return nil
}
