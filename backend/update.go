package backend

import (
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
	r, err := e.start(inputs)
	if err != nil {
		return err
	}
	defer e.runs.Put(r)
	for i, shape := range e.outputs[:min(len(outputs), len(e.outputs))] {
		if outputs[i] == nil {
			outputs[i] = newBuffer(shape)
		}
	}
	if err := e.accept(r, outputs); err != nil {
		return err
	}
	staged := r.stage(outputs, inputs)
	err = r.finish()
	for _, s := range staged {
		if err == nil {
			copy(outputs[s.output].data, s.Bytes)
		}
		s.Put()
	}
	return err
}

// accept checks the outputs, and gives them to a run.
func (e *Executable) accept(r *run, outputs []*Buffer) error {
	if len(outputs) != len(e.outputs) {
		return fmt.Errorf("kiln: the graph has %d outputs, and the run has buffers for %d", len(e.outputs), len(outputs))
	}
	for i, b := range outputs {
		if err := b.checkShape(e.outputs[i]); err != nil {
			return fmt.Errorf("kiln: output %d: %w", i, err)
		}
		r.outputs[i] = b.data
		b.forget()
	}
	return nil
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
func (r *run) stage(outputs, inputs []*Buffer) []staging {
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
			block := memory.Get(len(b.data))
			r.outputs[i], r.staged = block.Bytes, append(r.staged, staging{i, block})
		}
	}
	return r.staged
}
