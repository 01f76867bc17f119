package backend

import (
	"context"
	"fmt"
	"slices"

	"github.com/kiln/kiln/internal/memory"
)

// run is the state of one run of an executable.
type run struct {
	of *Executable
	*frame
	overlaps
	updates
}

// start returns a run of the form of e that suits some inputs, which stay pinned until it ends.
func (e *Executable) start(ctx context.Context, inputs []*Buffer) (r *run, err error) {
	if err := e.pin(ctx, inputs); err != nil {
		return nil, err
	}
	if e.survey != nil {
		e, err = e.survey.settle(ctx, inputs)
	}
	if err == nil {
		r, err = e.pruned(inputs).newRun(inputs)
	}
	if err != nil {
		unpin(inputs)
	}
	return r, err
}

// pin checks that a run may start, and pins its inputs.
func (e *Executable) pin(ctx context.Context, inputs []*Buffer) error {
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("kiln: %w", err)
	}
	if len(inputs) != len(e.inputs) {
		return fmt.Errorf("kiln: the graph has %d parameters, and the run has %d inputs", len(e.inputs), len(inputs))
	}
	if i, err := pin(inputs, e.inputs); err != nil {
		return fmt.Errorf("kiln: input %d (%q): %w", i, e.names[i], err)
	}
	return nil
}

// newRun returns a run that has some pinned inputs.
func (e *Executable) newRun(inputs []*Buffer) (*run, error) {
	r, _ := e.runs.Get().(*run)
	if r == nil {
		r = &run{frame: newFrame(e.program, len(e.inputs), len(e.outputs), make([][]byte, len(e.derived)))}
		for slot, literal := range e.derived {
			if literal != nil {
				r.derived[slot] = memory.Borrow(literal.Storage()) // e is referenced until the run ends
			}
		}
	}
	r.of = e
	for i, b := range inputs {
		r.inputs[i] = b.data
	}
	for _, k := range e.derivers {
		if err := k.fill(r.derived, inputs); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// end unpins a run's inputs, and keeps its state for the next one.
func (r *run) end(inputs []*Buffer) {
	e := r.of
	r.letGo()
	for _, k := range e.derivers {
		for _, slot := range k.slots {
			r.derived[slot] = nil
		}
	}
	r.of = nil // a pool outlives its last use by two collections
	e.runs.Put(r)
	unpin(inputs)
}

// donate hands the memory of donated inputs to the outputs that can be written over them.
func (r *run) donate(outputs, inputs []*Buffer, donated []bool) {
	var taken []bool // only memory that has been wrapped can overlap; a buffer that is given twice has two pins
	if slices.ContainsFunc(inputs, func(b *Buffer) bool { return b.block == nil }) {
		taken = r.find(r.inputs)
	}
	for i, donors := range r.donors {
		for _, d := range donors {
			if outputs[i] == nil && donated[d] && (taken == nil || !taken[d]) {
				outputs[i] = inputs[d].surrender()
			}
		}
	}
}

// complete makes the outputs that have no donor, and gives all to a run.
func (e *Executable) complete(r *run, outputs []*Buffer) (err error) {
	for i, shape := range e.outputs {
		if outputs[i] == nil {
			if outputs[i], err = newBuffer(shape, r.room); err != nil {
				return err
			}
		}
		outputs[i].shape, r.outputs[i] = shape, outputs[i].data
	}
	return nil
}

// accept checks and pins the outputs, and gives them to a run.
func (e *Executable) accept(r *run, outputs []*Buffer) error {
	if len(outputs) != len(e.outputs) {
		return fmt.Errorf("kiln: the graph has %d outputs, and the run has buffers for %d", len(e.outputs), len(outputs))
	}
	if i, err := pin(outputs, e.outputs); err != nil {
		return fmt.Errorf("kiln: output %d: %w", i, err)
	}
	for i, b := range outputs {
		r.outputs[i] = b.data
		b.forget()
	}
	return nil
}
