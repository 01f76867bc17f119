package kiln

import (
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/kiln/kiln/backend"
)

// program is a compiled graph, and its ties to Gorgonia's nodes.
type program struct {
	executable *backend.Executable

	fetchers []func() (*backend.Buffer, error) // one for each input
	inputs   []*backend.Buffer
	outputs  []*backend.Buffer

	changes    []func() bool // each reports whether something that was compiled in has changed
	alarms     []alarm
	deliveries []delivery
	results    []result
	uncompiled gorgonia.Nodes
}

// alarm is a boolean output that makes the run fail.
type alarm struct {
	output int
	err    error
}

// delivery copies an output into a value that outlives the run.
type delivery struct {
	output int
	store  func(data []byte) error
}

// result is an output that becomes the value of a node.
type result struct {
	*form
	output  int
	binding *gorgonia.Value
}

func (p *program) outdated() bool {
	return slices.ContainsFunc(p.changes, func(changed func() bool) bool { return changed() })
}

func (p *program) run() (err error) {
	for i, fetch := range p.fetchers {
		if p.inputs[i], err = fetch(); err != nil {
			return err
		}
	}
	for i, shape := range p.executable.Outputs() {
		if p.outputs[i] == nil {
			if p.outputs[i], err = backend.NewBuffer(shape); err != nil {
				return err
			}
		}
	}
	if err := p.executable.RunInto(p.outputs, p.inputs); err != nil {
		return err
	}
	for _, a := range p.alarms {
		if p.outputs[a.output].Bytes()[0] != 0 {
			return a.err
		}
	}
	for _, d := range p.deliveries {
		if err := d.store(p.outputs[d.output].Bytes()); err != nil {
			return err
		}
	}
	for _, r := range p.results {
		*r.binding = r.value(p.outputs[r.output].Bytes())
		if r.shape.Rank() > 0 { // the tensor is the user's to keep
			p.outputs[r.output] = nil
		}
	}
	return nil
}
