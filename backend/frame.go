package backend

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sort"
	"sync/atomic"
	"unsafe"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/team"
)

// frame is the state of one run of a program.
type frame struct {
	*program
	inputs, outputs [][]byte
	derived         [][]byte // shared with the frames of its calls
	block           []byte
	done            <-chan struct{} // closed if the run is to stop

	job         *team.Job
	trial       team.Trial
	phase       *phase
	hub         bool             // the phase has a long segment
	addresses   []unsafe.Pointer // of the program's buffers
	calls       map[*call]*activation
	activations []*activation // the same, in order
	current     *activation
	failure     atomic.Pointer[error] // of a routine
}

func newFrame(p *program, inputs, outputs int, derived [][]byte) *frame {
	f := &frame{program: p, inputs: make([][]byte, inputs), outputs: make([][]byte, outputs), derived: derived,
		addresses: make([]unsafe.Pointer, len(p.buffers)), calls: map[*call]*activation{}}
	f.job, f.trial.Alone = team.NewJob(f, p.seats), &p.alone
	for _, ph := range p.phases {
		if ph.call != nil {
			f.calls[ph.call] = newActivation(ph.call, ph.steps[0], derived)
			f.activations = append(f.activations, f.calls[ph.call])
		}
	}
	return f
}

// bytes returns the memory of a buffer.
func (f *frame) bytes(b *binding) []byte {
	var data []byte
	switch b.level {
	case plan.Input:
		data = f.inputs[b.at]
	case plan.Output:
		data = f.outputs[b.at]
	case derivedLevel:
		data = f.derived[b.at]
	case plan.Constant:
		data = memory.Borrow(b.literal.Storage()) // which the frame keeps referenced
	default:
		data = f.block[b.at:]
	}
	return data[b.first:b.end:b.end]
}

func (p *program) runOnce(outputs, inputs [][]byte) error {
	f := newFrame(p, 0, 0, nil)
	f.outputs, f.inputs = outputs, inputs
	return errors.Unwrap(f.finish(context.Background()))
}

// finish is run with a block from the pool.
func (f *frame) finish(ctx context.Context) error {
	block, err := f.room.GetWorking(f.memory())
	if err != nil {
		return fmt.Errorf("kiln: %w", fmt.Errorf("the working memory: %w", err))
	}
	defer block.Put()
	f.done = ctx.Done()
	f.job.Begin()
	err = f.run(block.Bytes)
	runtime.KeepAlive(f)
	if err == nil {
		return nil
	}
	if errors.Is(err, errStopped) {
		err = ctx.Err()
	}
	return fmt.Errorf("kiln: %w", err)
}

// locate finds the address of each buffer, given a block of working memory.
func (f *frame) locate(block []byte) {
	f.block = block
	for i := range f.buffers {
		f.addresses[i] = unsafe.Pointer(unsafe.SliceData(f.bytes(&f.buffers[i])))
	}
}

// run computes f.outputs from f.inputs.
func (f *frame) run(block []byte) error {
	f.locate(block)
	if f.seats == 1 || f.cycles > shortCycles {
		return f.runPhases(f.seats)
	}
	seats := f.seats
	alone, start := f.trial.Begin()
	defer f.trial.End(f.job, start)
	if alone {
		seats = 1
	}
	return f.runPhases(seats)
}

func (f *frame) runPhases(seats int) error {
	for i := range f.phases {
		ph := &f.phases[i]
		f.phase = ph
		switch first := ph.steps[0].first; {
		case ph.call != nil:
			if err := f.call(f.calls[ph.call]); err != nil {
				return err
			}
		case !ph.copies || f.addresses[first] != f.addresses[first+1]:
			f.hub = ph.segments && f.hasHub(ph)
			f.job.Run(ph.units, min(ph.seats, seats))
		}
		if f.stopped() { // so some of the phase may have been left out
			return errStopped
		}
	}
	return nil
}

var errStopped = errors.New("stopped")

func (f *frame) stopped() bool {
	if f.done == nil {
		return false
	}
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}

// letGo forgets a run's memory, which a pooled frame would keep from the garbage collector.
func (f *frame) letGo() {
	clear(f.inputs)
	clear(f.outputs)
	clear(f.addresses)
	f.block = nil
	for _, a := range f.activations {
		clear(a.data)
		for _, body := range a.frames {
			body.letGo()
		}
	}
}

// Do runs one unit of the current phase.
func (f *frame) Do(seat, unit int) (cycles int) {
	lots := f.phase.lots
	s := &lots[sort.Search(len(lots)-1, func(i int) bool { return lots[i+1].firstUnit > unit })]
	first := s.firstTask + (unit-s.firstUnit)*s.grain
	end := min(first+s.grain, s.tasks)
	if cycles = (end - first) * s.cycles; s.kernel == nil {
		f.runRoutine(first, end)
		return cycles
	}
	buffers, scratch := f.addresses[s.first:s.end], unsafe.Pointer(&f.block[f.arena+seat*f.scratch])
	for ; first < end && !f.stopped(); first += s.stretch {
		if s.detached != nil && (f.hub || s.cycles > longCycles) {
			s.detached.RunDetached(buffers, scratch, first, min(first+s.stretch, end))
		} else {
			s.kernel.Run(buffers, scratch, first, min(first+s.stretch, end))
		}
	}
	return cycles
}
