package kiln

import (
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/internal/memory"
)

// program is a compiled graph, and its ties to Gorgonia's nodes.
type program struct {
	executable *backend.Executable
	room       memory.Cap

	readers []*reader // one for each input
	inputs  []*backend.Buffer
	outputs []*backend.Buffer

	changes    []func() bool // each reports whether something that was compiled in has changed
	alarms     []alarm
	updates    []update
	deliveries []delivery
	results    []result
	effects    []func() // come last
	routines   routines
	uncompiled gorgonia.Nodes
}

// alarm is a boolean output that makes the run fail.
type alarm struct {
	output int
	err    error
}

// update is an output that is written over an input.
type update struct{ input, output int }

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

// largeResult is the size in bytes from which a result gets a new buffer for each
// run. A smaller one is quicker to copy.
const largeResult = 16 << 10

func (r result) newBuffer(room memory.Cap) (*backend.Buffer, error) {
	data, err := room.NewResult(r.shape.Bytes())
	if err != nil {
		return nil, err
	}
	return r.wrap(data, r.shape.Dims)
}

// outdated reports whether p is nil, or has to be compiled again.
func (p *program) outdated() bool {
	return p == nil || slices.ContainsFunc(p.changes, func(changed func() bool) bool { return changed() })
}

func (p *program) run() (err error) {
	for i, r := range p.readers {
		if p.inputs[i], err = r.read(); err != nil {
			return err
		}
	}
	for _, u := range p.updates {
		p.outputs[u.output] = p.inputs[u.input]
	}
	for _, r := range p.results {
		if r.shape.Bytes() >= largeResult && p.outputs[r.output] == nil {
			if p.outputs[r.output], err = r.newBuffer(p.room); err != nil {
				return fmt.Errorf("kiln: a result of %v: %w", r.shape, err)
			}
		}
	}
	if err := p.execute(); err != nil {
		return err
	}
	for _, a := range p.alarms {
		if p.outputs[a.output].Bytes()[0] != 0 {
			return a.err
		}
	}
	return p.publish()
}

func (p *program) execute() error {
	if p.routines.list != nil {
		running.Store(p.routines.id, p.routines.list)
		defer running.Delete(p.routines.id)
	}
	return p.executable.RunUpdating(p.outputs, p.inputs)
}

// publish hands the outputs to Gorgonia.
func (p *program) publish() error {
	for _, u := range p.updates {
		p.readers[u.input].writeBack()
	}
	for _, d := range p.deliveries {
		if err := d.store(p.outputs[d.output].Bytes()); err != nil {
			return err
		}
	}
	for _, r := range p.results { // each is the user's to keep
		data := p.outputs[r.output].Bytes()
		if len(data) >= largeResult {
			p.outputs[r.output] = nil
		} else if r.shape.Rank() > 0 {
			data = slices.Clone(data)
		}
		*r.binding = r.value(data)
	}
	for _, effect := range p.effects {
		effect()
	}
	return nil
}
