package backend

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/memory"
)

// call is a compiled While, If or routine. Its buffers are its results, and then its operands.
type call struct {
	kind    graph.Kind
	results int
	bodies  []*program
	routine *graph.Routine
	// swapped is the state that a While cannot update in place. It alternates
	// between its result and a spare, which the first spares bytes of memory hold.
	swapped []int
	spares  int
}

// call compiles a call, and adds it to a program.
func (c *compiler) call(p *program, source *plan.Call) error {
	k := &call{kind: source.Kind, results: len(source.Results), routine: source.Callee.Routine}
	var parts []plan.Part
	for _, v := range slices.Concat(source.Results, source.Args) {
		parts = append(parts, v.Whole())
	}
	s, err := c.bind(p, parts)
	if err != nil {
		return err
	}
	if k.routine != nil {
		s.tasks, s.cycles = k.routine.Tasks, k.routine.Cycles
	}
	for _, f := range source.Callee.Bodies {
		body, err := c.compile(withConstants(f, source.Args), c.evaluate)
		if err != nil {
			return fmt.Errorf("%v: %w", k.kind, err)
		}
		k.bodies = append(k.bodies, body)
		for i, v := range source.Results {
			if k.kind == graph.KindWhile && v.Size > 0 && !body.updatesInPlace(i) {
				k.swapped, k.spares = append(k.swapped, i), k.spares+memory.Align(v.Size*v.DType.Size())
			}
		}
		p.nested = max(p.nested, k.spares+body.memory())
	}
	p.add(phase{steps: []step{s}, call: k}, c.threads)
	return nil
}

// withConstants builds into a body those of its last operands that are constants,
// so that it can fold and pack them.
func withConstants(body graph.Function, operands []*plan.Value) graph.Function {
	g, args := graph.New(), slices.Clone(body.Graph.Parameters())
	for i, arg := range args {
		args[i] = g.Parameter(arg.Name, arg.Shape)
		if at := i - len(args) + len(operands); at >= 0 && operands[at].Literal != nil && operands[at].DType == arg.Shape.DType {
			args[i] = graph.Reshape(g.Constant(operands[at].Literal), arg.Shape.Dims...)
		}
	}
	return graph.Function{Graph: g, Outputs: g.Call(body, args...)}
}

// activation is the state of one run of a call.
type activation struct {
	*call
	step
	data   [][]byte // of its buffers
	frames []*frame // of its bodies
}

func newActivation(c *call, s step) *activation {
	a := &activation{call: c, step: s, data: make([][]byte, s.end-s.first)}
	inputs := len(a.data)
	if c.kind == graph.KindIf {
		inputs -= c.results + 1
	}
	for _, body := range c.bodies {
		a.frames = append(a.frames, newFrame(body, inputs, c.results))
	}
	return a
}

func (f *frame) call(a *activation) error {
	for i := range a.data {
		a.data[i] = f.bytes(&f.buffers[a.first+i])
	}
	switch block := f.block[f.arena:]; a.kind {
	case graph.KindWhile:
		return a.loop(block)
	case graph.KindIf:
		body := a.frames[0]
		if a.data[a.results][0] == 0 {
			body = a.frames[1]
		}
		copy(body.outputs, a.data)
		copy(body.inputs, a.data[a.results+1:])
		return body.run(block)
	}
	f.current = a
	f.job.Run(f.phase.units, f.phase.seats)
	if err := f.failure.Swap(nil); err != nil {
		return *err
	}
	return nil
}

func (a *activation) loop(block []byte) error {
	body := a.frames[0]
	copy(body.inputs, a.data)
	copy(body.outputs, a.data)
	for _, i := range a.swapped {
		size := len(a.data[i])
		body.outputs[i], block = block[:size:size], block[memory.Align(size):]
	}
	for body.inputs[0][0] != 0 {
		if err := body.run(block); err != nil {
			return err
		}
		for _, i := range a.swapped {
			body.inputs[i], body.outputs[i] = body.outputs[i], body.inputs[i]
		}
	}
	for _, i := range a.swapped {
		if &body.inputs[i][0] != &a.data[i][0] {
			copy(a.data[i], body.inputs[i])
		}
	}
	return nil
}

func (f *frame) runRoutine(first, end int) {
	a := f.current
	for task := first; task < end && f.failure.Load() == nil; task++ {
		if err := a.routine.Run(a.data[:a.results:a.results], a.data[a.results:], task); err != nil {
			named := fmt.Errorf("%s: %w", a.routine.Name, err)
			f.failure.CompareAndSwap(nil, &named)
		}
	}
}
