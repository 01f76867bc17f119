package backend

import (
	"fmt"
	"slices"
	"sync"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// Executable is a compiled graph. Many goroutines may run one at once. Its code
// and constants are freed when it is no longer referenced.
type Executable struct {
	names           []string // of the inputs
	inputs, outputs []layouts.Shape
	stats           Stats
	schedules       Schedules
	program         *program
	derived         []*graph.Literal // those of the derived values that come from constants
	derivers        []*deriver
	pruning         *pruning // set if frozen weights with many zeros would run faster
	runs            sync.Pool
}

func newExecutable(f graph.Function) *Executable {
	e := &Executable{inputs: graph.Shapes(f.Graph.Parameters()), outputs: graph.Shapes(f.Outputs)}
	for _, n := range f.Graph.Parameters() {
		e.names = append(e.names, n.Name)
	}
	return e
}

// Inputs returns the shapes of the parameters, for reading only.
func (e *Executable) Inputs() []layouts.Shape { return e.inputs }

// Outputs returns the shapes of the outputs, for reading only.
func (e *Executable) Outputs() []layouts.Shape { return e.outputs }

// Stats describes the compilation.
func (e *Executable) Stats() Stats { return e.stats }

// Run returns new buffers with the outputs.
func (e *Executable) Run(inputs ...*Buffer) ([]*Buffer, error) { return e.RunDonating(inputs, nil) }

// RunDonating is Run that may write outputs over the inputs for which donated is
// true, so that an update of a large tensor costs only what it changes. Those
// inputs are released, unless they are refused before the run starts.
func (e *Executable) RunDonating(inputs []*Buffer, donated []bool) ([]*Buffer, error) {
	if len(donated) != 0 && len(donated) != len(inputs) {
		return nil, fmt.Errorf("kiln: the run has %d inputs and %d donation flags", len(inputs), len(donated))
	}
	e = e.suited(inputs)
	r, err := e.start(inputs)
	if err != nil {
		return nil, err
	}
	defer e.runs.Put(r)
	outputs := make([]*Buffer, len(e.outputs))
	if slices.Contains(donated, true) {
		r.donate(outputs, inputs, donated)
	}
	for i, shape := range e.outputs {
		if outputs[i] == nil {
			outputs[i] = newBuffer(shape)
		}
		outputs[i].shape, r.outputs[i] = shape, outputs[i].data
	}
	err = r.finish()
	for i, given := range donated {
		if given {
			inputs[i].Release()
		}
	}
	if err != nil {
		return nil, err
	}
	return outputs, nil
}

// RunInto writes the outputs to buffers that overlap neither each other nor an
// input. Once warm, it allocates nothing.
func (e *Executable) RunInto(outputs, inputs []*Buffer) error {
	e = e.suited(inputs)
	r, err := e.start(inputs)
	if err != nil {
		return err
	}
	defer e.runs.Put(r)
	if err := e.accept(r, outputs); err != nil {
		return err
	}
	if i := slices.Index(r.find(r.outputs, r.inputs)[:len(outputs)], true); i >= 0 {
		return fmt.Errorf("kiln: output %d (%v) overlaps another buffer of the run", i, e.outputs[i])
	}
	return r.finish()
}

// run is the state of one run of an executable.
type run struct {
	*frame
	overlaps
	updates
}

// start checks the inputs, and returns a run that has them.
func (e *Executable) start(inputs []*Buffer) (*run, error) {
	if len(inputs) != len(e.inputs) {
		return nil, fmt.Errorf("kiln: the graph has %d parameters, and the run has %d inputs", len(e.inputs), len(inputs))
	}
	r, _ := e.runs.Get().(*run)
	if r == nil {
		r = &run{frame: newFrame(e.program, len(e.inputs), len(e.outputs), make([][]byte, len(e.derived)))}
		for slot, literal := range e.derived {
			if literal != nil {
				r.derived[slot] = literal.Bytes()
			}
		}
	}
	for i, b := range inputs {
		if err := b.checkShape(e.inputs[i]); err != nil {
			return nil, fmt.Errorf("kiln: input %d (%q): %w", i, e.names[i], err)
		}
		r.inputs[i] = b.data
	}
	for _, k := range e.derivers {
		if err := k.fill(r.derived, inputs); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// donate hands the memory of donated inputs to the outputs that can be written over them.
func (r *run) donate(outputs, inputs []*Buffer, donated []bool) {
	taken := r.find(r.inputs)
	for i, donors := range r.donors {
		if at := slices.IndexFunc(donors, func(d int) bool { return donated[d] && !taken[d] }); at >= 0 {
			donor := inputs[donors[at]]
			outputs[i], taken[donors[at]] = &Buffer{data: donor.data, block: donor.block}, true
			*donor = Buffer{}
		}
	}
}
