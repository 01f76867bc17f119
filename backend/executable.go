package backend

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/memory"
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
	survey          *survey  // set if the first run is to tune traversals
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

// RunContext is Run that stops soon after ctx is done, even within a While, and returns an error
// that wraps ctx.Err(). It waits only for the tasks in hand, and for the packing of frozen weights.
func (e *Executable) RunContext(ctx context.Context, inputs ...*Buffer) ([]*Buffer, error) {
	return e.RunDonatingContext(ctx, inputs, nil)
}

// RunDonating is Run that may write outputs over the inputs for which donated is
// true, so that an update of a large tensor costs only what it changes. Those
// inputs are released, unless they are refused before the run starts.
func (e *Executable) RunDonating(inputs []*Buffer, donated []bool) ([]*Buffer, error) {
	return e.RunDonatingContext(context.Background(), inputs, donated)
}

// RunDonatingContext is RunDonating that stops as RunContext does.
func (e *Executable) RunDonatingContext(ctx context.Context, inputs []*Buffer, donated []bool) ([]*Buffer, error) {
	if len(donated) != 0 && len(donated) != len(inputs) {
		return nil, fmt.Errorf("kiln: the run has %d inputs and %d donation flags", len(inputs), len(donated))
	}
	r, err := e.start(ctx, inputs)
	if err != nil {
		return nil, err
	}
	defer r.end(inputs)
	outputs := make([]*Buffer, len(e.outputs))
	if slices.Contains(donated, true) {
		r.donate(outputs, inputs, donated)
	}
	if err = e.complete(r, outputs); err == nil {
		err = r.finish(ctx)
	}
	for i, given := range donated {
		if given {
			inputs[i].Release()
		}
	}
	if err == nil {
		return outputs, nil
	}
	for _, b := range outputs {
		if b != nil {
			b.Release()
		}
	}
	return nil, err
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

// RunInto writes the outputs to buffers that overlap neither each other nor an
// input. Once warm, it allocates nothing.
func (e *Executable) RunInto(outputs, inputs []*Buffer) error {
	return e.RunIntoContext(context.Background(), outputs, inputs)
}

// RunIntoContext is RunInto that stops as RunContext does. The outputs are then arbitrary.
func (e *Executable) RunIntoContext(ctx context.Context, outputs, inputs []*Buffer) error {
	r, err := e.start(ctx, inputs)
	if err != nil {
		return err
	}
	defer r.end(inputs)
	if err := e.accept(r, outputs); err != nil {
		return err
	}
	defer unpin(outputs)
	if i := slices.Index(r.find(r.outputs, r.inputs)[:len(outputs)], true); i >= 0 {
		return fmt.Errorf("kiln: output %d (%v) overlaps another buffer of the run", i, e.outputs[i])
	}
	return r.finish(ctx)
}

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
