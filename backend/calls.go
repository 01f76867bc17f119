package backend

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/layouts"
)

// call is a compiled While, If or routine. Its buffers are its results, and then its operands.
type call struct {
	kind    graph.Kind
	results int
	bodies  []body
	routine *graph.Routine
}

// body is a While's step or an If's branch.
type body struct {
	*program
	// swapped are the results that are also inputs, and cannot be updated in place.
	// Each has a spare, at the start of the call's memory.
	swapped []int
}

// call compiles a call, and adds it to a program.
func (c *compiler) call(p *program, source *plan.Call) error {
	k := &call{kind: source.Kind, results: len(source.Results), routine: source.Callee.Routine}
	var parts []plan.Part
	for _, v := range slices.Concat(source.Results, source.Args) {
		if v.Literal != nil && v.Size > 1 && buildsIn(source.Callee.Bodies) { // and may keep only a packed copy
			v = &plan.Value{Level: plan.Arena, DType: v.DType}
		}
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
		compiled, err := c.compile(c.scope.enter(f, source.Args))
		if err != nil {
			return fmt.Errorf("%v: %w", k.kind, err)
		}
		b, spares := body{program: compiled}, 0
		for i, v := range source.Results {
			input := i
			if k.kind == graph.KindIf {
				input = slices.Index(source.Args[1:], v)
			}
			if input >= 0 && v.Size > 0 && !slices.Contains(b.donors[i], input) {
				b.swapped, spares = append(b.swapped, i), spares+memory.Align(v.Size*v.DType.Size())
			}
		}
		k.bodies, p.nested = append(k.bodies, b), max(p.nested, spares+b.memory())
	}
	p.add(phase{steps: []step{s}, call: k}, c.threads)
	return nil
}

// buildsIn reports whether a call has bodies that take in all its constant operands. Complex ones arrive as their parts.
func buildsIn(bodies []graph.Function) bool {
	return len(bodies) > 0 && !slices.ContainsFunc(bodies[0].Graph.Parameters(), func(n *graph.Node) bool { return n.Shape.DType.Is(layouts.Complex) })
}

// enter returns a body and its scope. Those of its last operands that are constants
// are built in, and frozen ones stay frozen, so that it can compress and pack them.
func (s *scope) enter(body graph.Function, operands []*plan.Value) (graph.Function, *scope) {
	g, args := graph.New(), slices.Clone(body.Graph.Parameters())
	definitions := make([]*graph.Node, len(args))
	for i, arg := range args {
		operand, parameter := &plan.Value{}, g.Parameter
		if at := i - len(args) + len(operands); at >= 0 {
			operand = operands[at]
		}
		if operand.Frozen {
			parameter, definitions[i] = g.FrozenParameter, s.definitions[operand.At]
		}
		if args[i] = parameter(arg.Name, arg.Shape); operand.Literal != nil && operand.DType == arg.Shape.DType {
			args[i] = graph.Reshape(g.Constant(operand.Literal), arg.Shape.Dims...)
		}
	}
	return graph.Function{Graph: g, Outputs: g.Call(body, args...)}, s.newScope(definitions)
}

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
