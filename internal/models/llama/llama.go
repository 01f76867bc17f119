// Package llama runs a language model of Llama's architecture from its safetensors
// checkpoint, on any backend of GoMLX. It does not use go-huggingface's transformer,
// which loads such a checkpoint as another architecture.
package llama

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"
	"github.com/gomlx/gomlx/ml/model"

	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/internal/models/source"
)

// SmolLM2 names a small model that follows instructions.
const SmolLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"

// chunk is the most tokens that one call reads, which bounds its memory and the shapes to compile.
const chunk = 256

// Model holds the weights. Many sequences may use it at once.
type Model struct {
	Tokenizer source.Tokenizer

	config
	name      string
	backend   compute.Backend
	last, all *model.Exec // by the logits that they return
}

// Load reads a model from a folder or the hub.
func Load(backend compute.Backend, name string) (m *Model, err error) {
	defer source.Blame(name, &err)
	files, err := source.Open(name)
	if err != nil {
		return nil, err
	}
	m = &Model{name: name, backend: backend}
	if m.config, err = readConfig(files); err != nil {
		return nil, err
	}
	if m.Tokenizer, err = files.Tokenizer(); err != nil {
		return nil, err
	}
	store, err := files.Weights(backend)
	if err != nil {
		return nil, err
	}
	m.last, m.all = m.newExec(store, false), m.newExec(store, true)
	return m, nil
}

// newExec makes the weights constants, which kiln packs once for all shapes.
func (m *Model) newExec(store *model.Store, all bool) *model.Exec {
	return model.MustNewExec(m.backend, store, func(scope *model.Scope, inputs []*graph.Node) []*graph.Node {
		return m.forward(scope, inputs, all)
	}).DonateStore().SetMaxCache(-1)
}

// Ends reports whether a token ends a text.
func (m *Model) Ends(token int) bool { return slices.Contains(m.Stops, token) }

// Sequence is the tokens read so far, as a cache of their keys and values.
type Sequence struct {
	model            *Model
	cache            []*tensors.Tensor
	length, capacity int
}

// NewSequence returns an empty sequence with room for so many tokens.
func (m *Model) NewSequence(capacity int) (*Sequence, error) {
	if capacity < 1 || capacity > m.Positions {
		return nil, fmt.Errorf("the model takes 1 to %d tokens, not %d", m.Positions, capacity)
	}
	s := &Sequence{model: m, cache: make([]*tensors.Tensor, 2*m.Layers), capacity: capacity}
	const step = 64 // so that like capacities share their code
	shape := shapes.Make(dtypes.Float32, 1, m.KeyHeads, ints.RoundUp(capacity, step), m.HeadSize)
	for i := range s.cache {
		var err error
		if s.cache[i], err = tensors.FromShapeForBackend(m.backend, 0, shape); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Next reads tokens, and returns the logits of the one that follows them.
func (s *Sequence) Next(tokens ...int) (logits []float32, err error) {
	err = s.read(s.model.last, tokens, func(row []float32) { logits = slices.Clone(row) })
	return logits, err
}

// Each reads tokens, and lends visit the logits that follow each of them.
func (s *Sequence) Each(tokens []int, visit func(logits []float32)) error {
	return s.read(s.model.all, tokens, visit)
}

func (s *Sequence) read(exec *model.Exec, tokens []int, visit func(logits []float32)) error {
	if len(tokens) == 0 || s.length+len(tokens) > s.capacity {
		return fmt.Errorf("cannot read %d tokens, with room for %d", len(tokens), s.capacity-s.length)
	}
	for part := range slices.Chunk(tokens, chunk) {
		logits, err := s.call(exec, part)
		if err != nil {
			return err
		}
		err = tensors.ConstFlatData(logits, func(flat []float32) {
			for row := range slices.Chunk(flat, s.model.Vocabulary) {
				visit(row)
			}
		})
		if err := errors.Join(err, logits.FinalizeAll()); err != nil {
			return err
		}
	}
	return nil
}

// call donates the cache, so that kiln updates it in place.
func (s *Sequence) call(exec *model.Exec, tokens []int) (logits *tensors.Tensor, err error) {
	defer source.Blame(s.model.name, &err)
	ids := make([]int32, len(tokens))
	for i, token := range tokens {
		ids[i] = int32(token)
	}
	args := []any{tensors.FromFlatDataAndDimensions(ids, len(ids)), int32(s.length)}
	for _, t := range s.cache {
		donated, err := graph.DonateTensorBuffer(t, s.model.backend, 0)
		if err != nil {
			return nil, err
		}
		args = append(args, donated)
	}
	outputs, err := exec.Call(args...)
	if err != nil {
		return nil, err
	}
	s.cache, s.length = outputs[1:], s.length+len(tokens)
	return outputs[0], nil
}
