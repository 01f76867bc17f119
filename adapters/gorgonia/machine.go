// Package kiln runs Gorgonia graphs as fused, generated code. NewMachine takes
// the place of gorgonia.NewTapeMachine:
//
//	machine := kiln.NewMachine(g, gorgonia.BindDualValues(weights...))
//
// The package translates an ExprGraph into a kiln graph, hands the values that
// are bound to its inputs to the compiled code where they lie, and binds the
// results to its nodes. docs/gorgonia.md says which nodes get a value.
package kiln

import (
	"errors"
	"fmt"

	"gorgonia.org/gorgonia"
)

// Machine runs one graph. Like the graph, it is for one goroutine at a time.
type Machine struct {
	settings settings
	source   *source
	err      error // why the machine can never run
	finished bool

	// Each is nil until a run compiles it.
	plain, training, stepping *program
	trainer, stepper          *solver // that the last two are for
	uncompiled                gorgonia.Nodes
}

var _ gorgonia.VM = (*Machine)(nil)

// NewMachine returns a machine for the nodes that g holds now. It takes
// Gorgonia's options, WithOptions and Frozen. The first RunAll compiles the graph,
// and reports whatever is wrong with it or with the options.
func NewMachine(g *gorgonia.ExprGraph, opts ...gorgonia.VMOpt) *Machine {
	m := &Machine{}
	m.err = m.configure(g, opts, false)
	return m
}

func (m *Machine) configure(g *gorgonia.ExprGraph, opts []gorgonia.VMOpt, forLisp bool) (err error) {
	defer catchFieldError(&err)
	if g == nil {
		return errors.New("kiln: the graph is nil")
	}
	if m.settings, err = readOptions(opts, forLisp); err != nil {
		return err
	}
	if m.settings.precompiled != nil {
		g = m.settings.precompiled
	}
	if len(g.AllNodes()) == 0 {
		return errors.New("kiln: the graph is empty")
	}
	m.source = newSource(g)
	if err := m.settings.chooseFrozen(m.source); err != nil {
		return err
	}
	if m.settings.automatic {
		if err := m.source.differentiate(m.settings); err != nil {
			return err
		}
	}
	return m.source.setTraining(!m.settings.eval)
}

// RunAll runs the graph. As on the tape machine, another call does nothing
// until Reset. After an error, no input or accumulated gradient has changed,
// and no other node has a value.
func (m *Machine) RunAll() error {
	if m.err != nil || m.finished {
		return m.err
	}
	return m.run(&m.plain, nil)
}

// run runs the graph with one of the machine's programs, which it compiles if need be.
func (m *Machine) run(p **program, trainer *solver) (err error) {
	m.finished = false
	m.source.takeSeeds()
	m.source.unbindResults()
	if (*p).outdated() {
		if *p, err = compile(m.source, m.settings, trainer); err != nil {
			return err
		}
		m.uncompiled = (*p).uncompiled
	}
	err = (*p).run()
	m.finished = err == nil
	return err
}

// Reset makes the machine ready for another run. Values stay bound until then.
func (m *Machine) Reset() { m.finished = false }

// Close lets go of the machine's working memory. Its code stays in a bounded cache.
func (m *Machine) Close() error {
	m.plain, m.training, m.stepping = nil, nil, nil
	return nil
}

// Let is gorgonia.Let for a node of this machine's graph.
func (m *Machine) Let(n *gorgonia.Node, value any) error {
	if err := m.check(n); err != nil {
		return err
	}
	return bind(gorgonia.Let, n, value)
}

// Set binds the value of from to the node to, without copying it.
func (m *Machine) Set(to, from *gorgonia.Node) error {
	if err := errors.Join(m.check(to), m.check(from)); err != nil {
		return err
	}
	if isStatement(to) {
		return fmt.Errorf("kiln: %s is a statement, and takes no value", describe(to))
	}
	if from.Value() == nil {
		return fmt.Errorf("kiln: %s has no value; if it was fused away, Read it", describe(from))
	}
	return bind(gorgonia.UnsafeLet, to, from.Value())
}

// bind makes an error that names the node of whatever let objects to.
func bind(let func(*gorgonia.Node, any) error, n *gorgonia.Node, value any) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("kiln: %s: %w", describe(n), err)
		}
	}()
	defer catchPanic(&err)
	return let(n, value)
}

func (m *Machine) check(n *gorgonia.Node) error {
	switch {
	case m.err != nil:
		return m.err
	case n == nil:
		return errors.New("kiln: the node is nil")
	case !m.source.has(n):
		return fmt.Errorf("kiln: %s is not in the machine's graph", describe(n))
	}
	return nil
}
