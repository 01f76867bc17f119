package backend

import (
	"context"
	"fmt"
	"slices"

	"github.com/kiln/kiln/internal/memory"
)

// RunUpdating is RunInto whose outputs may be inputs too, as the weights of a
// training step are. The run sees the old values throughout. An output is written
// straight over its input where that is safe, and is copied there afterwards
// otherwise. A nil output is replaced by a new buffer.
//
// If a routine fails, only what depends on its results is sure to be unchanged.
func (e *Executable) RunUpdating(outputs, inputs []*Buffer) error {
	return e.RunUpdatingContext(context.Background(), outputs, inputs)
}

// RunUpdatingContext is RunUpdating that stops as RunContext does. The outputs are then arbitrary.
func (e *Executable) RunUpdatingContext(ctx context.Context, outputs, inputs []*Buffer) error {
	r, err := e.start(ctx, inputs)
	if err != nil {
		return err
	}
	defer r.end(inputs)
	for i, shape := range e.outputs[:min(len(outputs), len(e.outputs))] {
		if outputs[i] == nil {
			if outputs[i], err = newBuffer(shape, r.room); err != nil {
				return err
			}
		}
	}
	if err := e.accept(r, outputs); err != nil {
		return err
	}
	defer unpin(outputs)
	if err = r.stage(outputs, inputs); err == nil {
		err = r.finish(ctx)
	}
	for _, s := range r.staged {
		if err == nil {
			memory.Copy(outputs[s.output].data, s.Bytes)
		}
		s.Put()
	}
	clear(r.staged)
	return err
}

// staging is memory that stands in for an output during a run.
type staging struct {
	output int
	*memory.Block
}

// updates is the working memory of stage.
type updates struct {
	standsFor []int // for each output, the buffer whose overlaps count: itself or its donor
	staged    []staging
}

// stage gives other memory to the outputs that cannot be written where they lie.
func (r *run) stage(outputs, inputs []*Buffer) error {
	r.standsFor, r.staged = r.standsFor[:0], r.staged[:0]
	for i, b := range outputs {
		r.standsFor = append(r.standsFor, i)
		at := slices.IndexFunc(r.donors[i], func(d int) bool { return inputs[d] == b })
		if at >= 0 && !slices.Contains(outputs[:i], b) {
			r.standsFor[i], r.outputs[i] = len(outputs)+r.donors[i][at], nil
		}
	}
	shared := r.find(r.outputs, r.inputs)
	for i, b := range outputs {
		if r.outputs[i] = b.data; shared[r.standsFor[i]] {
			block, err := r.room.Get(len(b.data))
			if err != nil {
				return fmt.Errorf("kiln: a copy of output %d (%v): %w", i, b.shape, err)
			}
			r.outputs[i], r.staged = block.Bytes, append(r.staged, staging{i, block})
		}
	}
	return nil
}
