package backend

import (
	"context"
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
