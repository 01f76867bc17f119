package gomlx

import (
	"cmp"
	"slices"
)

// A function is cut into stages wherever a size depends on data, as a stage can
// be compiled only once all its sizes are known. Most functions are one stage.
//
// Each step gets the lowest level that its operands allow. Level 0 is the
// function's inputs. The steps of an odd level are one stage, which is compiled.
// Even levels hold the direct steps, each a stage by itself.

// program is a function that has returned, without the steps that it does not need.
type program struct {
	parameters, captured []*tensor
	stages               []*stage // the last is compiled, and has the function's outputs
}

// stage is a part of a program.
type stage struct {
	steps           []*step
	inputs, outputs []*tensor
	fixed           []bool // for each input, whether its elements decide shapes
	last            []bool // for each input, whether no later stage needs it
	specialisations
}

func (p *program) outputs() []*tensor { return p.stages[len(p.stages)-1].outputs }

func (f *function) level(t *tensor) int {
	switch {
	case t != nil && t.literal != nil:
		return 1
	case t == nil || t.function != f || t.step == nil:
		return 0
	}
	return t.step.level
}

func (f *function) highestLevel(tensors []*tensor) (level int) {
	for _, t := range tensors {
		level = max(level, f.level(t))
	}
	return level
}

func (f *function) levelFor(s *step) int {
	level := f.highestLevel(s.operands)
	if s.direct != nil {
		return (level | 1) + 1
	}
	for _, t := range s.fixed {
		if t.origin == fromData {
			level = max(level, f.level(t)+1)
		}
	}
	return level | 1
}

// plan cuts out the stages that the outputs need, from the last to the first.
func (f *function) plan(outputs []*tensor) *program {
	p, top := &program{parameters: f.parameters}, f.highestLevel(outputs)|1
	wanted, seen := map[int][]*tensor{top: outputs}, map[*tensor]bool{}
	for level := top; level > 0; level-- {
		for _, s := range f.stagesFor(level, wanted[level]) {
			if top == 1 { // Execute can then pass its inputs straight on
				s.inputs = union(f.parameters, s.inputs)
			}
			for _, t := range s.inputs {
				s.last = append(s.last, !seen[t])
				if !seen[t] {
					seen[t], wanted[f.level(t)] = true, append(wanted[f.level(t)], t)
				}
			}
			s.findFixed()
			p.stages = append(p.stages, s)
		}
	}
	slices.Reverse(p.stages)
	p.captured = slices.DeleteFunc(wanted[0], func(t *tensor) bool { return t.function == f })
	return p
}

// stagesFor returns the stages of a level that compute some tensors.
func (f *function) stagesFor(level int, outputs []*tensor) (stages []*stage) {
	if level%2 == 1 {
		if outputs == nil {
			return nil
		}
		return []*stage{f.compiledStage(level, outputs)}
	}
	for _, t := range outputs {
		if !slices.ContainsFunc(stages, func(s *stage) bool { return s.steps[0] == t.step }) {
			stages = append(stages, &stage{steps: []*step{t.step}, inputs: t.step.operands, outputs: t.step.results})
		}
	}
	return stages
}

func (f *function) compiledStage(level int, outputs []*tensor) *stage {
	s, seen := &stage{outputs: outputs}, map[*tensor]bool{nil: true}
	for pending := slices.Clone(outputs); len(pending) > 0; {
		t := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		switch {
		case seen[t] || t.literal != nil:
		// What follows from constants is repeated in each stage, where it stays a constant.
		case f.level(t) == level || t.function == f && t.origin == fromConstants:
			s.steps, pending = append(s.steps, t.step), append(pending, t.step.operands...)
			for _, result := range t.step.results {
				seen[result] = true
			}
		default:
			s.inputs, seen[t] = append(s.inputs, t), true
		}
	}
	slices.SortFunc(s.steps, func(a, b *step) int { return cmp.Compare(a.index, b.index) })
	return s
}

// findFixed traces the sizes that the steps need back to the inputs.
func (s *stage) findFixed() {
	fixed := map[*tensor]bool{}
	for _, step := range slices.Backward(s.steps) {
		needed := step.fixed
		if !step.measures && slices.ContainsFunc(step.results, func(t *tensor) bool { return fixed[t] }) {
			needed = step.operands
		}
		for _, t := range needed {
			fixed[t] = true
		}
	}
	for _, t := range s.inputs {
		s.fixed = append(s.fixed, fixed[t])
	}
}

// union returns the tensors of some lists in order, each once.
func union(lists ...[]*tensor) (all []*tensor) {
	seen := map[*tensor]bool{}
	for _, t := range slices.Concat(lists...) {
		if !seen[t] {
			seen[t], all = true, append(all, t)
		}
	}
	return all
}
