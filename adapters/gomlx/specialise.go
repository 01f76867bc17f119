package gomlx

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/gomlx/compute/shapes"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/memory"
)

// keptSpecialisations is how many a stage keeps by default: those that ran most recently.
const keptSpecialisations = 64

// specialisation is a stage, compiled for one binding of its sizes.
type specialisation struct {
	compiled *backend.Executable
	outputs  []shapes.Shape
}

// specialisations is a stage's cache.
type specialisations struct {
	once  sync.Once
	cache *lru.Cache[string, *cached]
}

// cached is filled by the first of the calls that want it, while the others wait.
type cached struct {
	once sync.Once
	*specialisation
	err error
}

// specialise compiles a stage for the shapes of its inputs, and the elements of the fixed ones.
func (s *stage) specialise(inputs []array, options backend.Options) (*specialisation, error) {
	r := newReplay(graph.New())
	for i, x := range inputs {
		parameter := r.graph.Parameter
		if s.inputs[i].frozen {
			parameter = r.graph.FrozenParameter
		}
		n := parameter(s.inputs[i].name, stored(x.shape))
		if s.fixed[i] {
			data, err := memory.Cap(options.Memory).New(len(x.memory.Bytes()))
			if err != nil {
				return nil, fmt.Errorf("kiln: %w", err)
			}
			memory.Copy(data, x.memory.Bytes())
			literal, err := graph.NewLiteral(n.Shape, data)
			if err != nil {
				return nil, err
			}
			n = r.graph.Constant(literal)
		}
		r.nodes[s.inputs[i]] = unpack(n, x.shape)
	}
	nodes, err := r.run(s)
	if err != nil {
		return nil, fmt.Errorf("kiln: %w", err)
	}
	outputs := shapesOf(s.outputs)
	for i, n := range nodes {
		outputs[i], nodes[i] = withDims(outputs[i], n.Shape.Dims), pack(n, outputs[i].DType)
	}
	options.Frozen = "off" // which would freeze every parameter
	compiled, err := backend.Compile(r.graph, nodes, options)
	return &specialisation{compiled, outputs}, err
}

// specialised is specialise, through the cache.
func (s *stage) specialised(inputs []array, options backend.Options) (*specialisation, error) {
	s.once.Do(func() { s.cache, _ = lru.New[string, *cached](cmp.Or(options.Executables, keptSpecialisations)) })
	key := make([]byte, 0, 64)
	for i, x := range inputs {
		if s.inputs[i].shape.IsDynamic() {
			for _, size := range x.shape.Dimensions {
				key = binary.AppendUvarint(key, uint64(size))
			}
		}
		if s.fixed[i] {
			key = append(key, x.memory.Bytes()...)
		}
	}
	entry, found := s.cache.Get(string(key))
	if !found {
		fresh := &cached{}
		if entry, found, _ = s.cache.PeekOrAdd(string(key), fresh); !found {
			entry = fresh
		}
	}
	entry.once.Do(func() {
		if entry.specialisation, entry.err = s.specialise(inputs, options); errors.Is(entry.err, backend.ErrOutOfMemory) {
			s.cache.Purge() // which makes room, and forgets a refusal that may not last
			entry.specialisation, entry.err = s.specialise(inputs, options)
		}
	})
	return entry.specialisation, entry.err
}
