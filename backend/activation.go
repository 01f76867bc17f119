package backend

import (
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/memory"
)

// activation is the state of one run of a call.
type activation struct {
	*call
	step
	data   [][]byte // of its buffers
	frames []*frame // of its bodies
}

func newActivation(c *call, s step, derived [][]byte) *activation {
	a := &activation{call: c, step: s, data: make([][]byte, s.end-s.first)}
	inputs := len(a.data)
	if c.kind == graph.KindIf {
		inputs -= c.results + 1
	}
	for _, b := range c.bodies {
		a.frames = append(a.frames, newFrame(b.program, inputs, c.results, derived))
	}
	return a
}

func (f *frame) call(a *activation) error {
	for i := range a.data {
		b := &f.buffers[a.first+i]
		if a.data[i] = f.bytes(b); a.routine != nil && b.level == plan.Constant { // a routine may keep the slice
			a.data[i] = b.literal.Bytes()[b.first:b.end:b.end]
		}
	}
	for _, body := range a.frames {
		body.done = f.done
	}
	switch block := f.block[f.arena:]; a.kind {
	case graph.KindWhile:
		return a.loop(block)
	case graph.KindIf:
		return a.branch(block)
	}
	f.current = a
	f.job.Run(f.phase.units, f.phase.seats)
	if err := f.failure.Swap(nil); err != nil {
		return *err
	}
	return nil
}

// enter gives a body its inputs and outputs, and returns the memory that its spares leave.
func (a *activation) enter(which int, inputs [][]byte, block []byte) (body *frame, swapped []int, rest []byte) {
	body, swapped = a.frames[which], a.bodies[which].swapped
	copy(body.inputs, inputs)
	copy(body.outputs, a.data)
	for _, i := range swapped {
		size := len(a.data[i])
		body.outputs[i], block = block[:size:size], block[memory.Align(size):]
	}
	return body, swapped, block
}

func (a *activation) branch(block []byte) error {
	which := 0
	if a.data[a.results][0] == 0 {
		which = 1
	}
	body, swapped, block := a.enter(which, a.data[a.results+1:], block)
	if err := body.run(block); err != nil {
		return err
	}
	for _, i := range swapped {
		memory.Copy(a.data[i], body.outputs[i])
	}
	return nil
}

// loop has the swapped state alternate between its result and its spare.
func (a *activation) loop(block []byte) error {
	body, swapped, block := a.enter(0, a.data, block)
	for body.inputs[0][0] != 0 {
		if body.stopped() { // it may have no phase
			return errStopped
		}
		if err := body.run(block); err != nil {
			return err
		}
		for _, i := range swapped {
			body.inputs[i], body.outputs[i] = body.outputs[i], body.inputs[i]
		}
	}
	for _, i := range swapped {
		if &body.inputs[i][0] != &a.data[i][0] {
			memory.Copy(a.data[i], body.inputs[i])
		}
	}
	return nil
}

func (f *frame) runRoutine(first, end int) {
	a := f.current
	fail := func(err error) {
		named := fmt.Errorf("%s: %w", a.routine.Name, err)
		f.failure.CompareAndSwap(nil, &named)
	}
	defer func() { // on a worker, no caller could recover
		if fault := recover(); fault != nil {
			fail(panicked(fault))
		}
	}()
	for task := first; task < end && f.failure.Load() == nil && !f.stopped(); task++ {
		if err := a.routine.Run(a.data[:a.results:a.results], a.data[a.results:], task); err != nil {
			fail(err)
		}
	}
}

func panicked(fault any) error {
	if err, _ := fault.(error); errors.Is(err, ErrOutOfMemory) {
		return err
	}
	return fmt.Errorf("panic: %v\n%s", fault, debug.Stack())
}
