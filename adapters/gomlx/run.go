package gomlx

import (
	"slices"

	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/internal/memory"
)

// This file runs a function that has several stages, or dynamic shapes.

// array is a tensor during a run.
type array struct {
	shape  shapes.Shape // static
	memory *backend.Buffer
	owned  bool // whoever is handed it may overwrite or release it
}

// run returns a program's outputs, given its parameters and what it has captured.
func (p *program) run(parameters, captured []array, options backend.Options) (outputs []array, err error) {
	arrays := make(map[*tensor]array, len(parameters))
	bind := func(tensors []*tensor, values []array) {
		for i, t := range tensors {
			arrays[t] = values[i]
		}
	}
	bind(p.parameters, parameters)
	bind(p.captured, captured)
	for _, s := range p.stages {
		inputs := make([]array, len(s.inputs))
		for i, t := range s.inputs {
			inputs[i] = arrays[t]
			inputs[i].owned = inputs[i].owned && s.last[i]
		}
		if outputs, err = s.run(inputs, options); err != nil {
			return nil, err
		}
		bind(s.outputs, outputs)
	}
	return outputs, nil
}

// run returns a stage's outputs, and uses up the inputs that it owns.
func (s *stage) run(inputs []array, options backend.Options) ([]array, error) {
	if len(s.steps) == 1 && s.steps[0].direct != nil {
		defer release(inputs)
		return s.steps[0].direct(borrowed(inputs))
	}
	special, err := s.specialised(inputs, options)
	if err != nil {
		return nil, err
	}
	buffers, donated := make([]*backend.Buffer, len(inputs)), make([]bool, len(inputs))
	for i, x := range inputs {
		buffers[i], donated[i] = x.memory, x.owned
	}
	results, err := special.compiled.RunDonating(buffers, donated)
	outputs := make([]array, len(results))
	for i, result := range results {
		outputs[i] = array{special.outputs[i], result, true}
	}
	return outputs, err
}

func borrowed(arrays []array) []array {
	arrays = slices.Clone(arrays)
	for i := range arrays {
		arrays[i].owned = false
	}
	return arrays
}

func release(arrays []array) {
	for _, x := range arrays {
		if x.owned {
			x.memory.Release()
		}
	}
}

// own gives x memory of its own, if it has only borrowed it.
func (x *array) own(options backend.Options) error {
	if x.owned {
		return nil
	}
	clone, err := newMemory(x.memory.Shape(), options)
	if err != nil {
		return err
	}
	memory.Copy(clone.Bytes(), x.memory.Bytes())
	x.memory, x.owned = clone, true
	return nil
}
