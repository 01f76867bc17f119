package backend

import (
	"fmt"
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
				b.swapped, spares = append(b.swapped, i), spares+memory.Align(v.Bytes())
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
