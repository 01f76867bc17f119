package main

import (
	"errors"
	"math/rand/v2"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// solver compiles programs for one network. They share its buffers, and so the indices that kiln keeps with those.
type solver struct {
	vertices   int
	meanLength float64
	inputs     []*backend.Buffer // from, to, length and the source
	source     []int32
	options    backend.Options
}

func newSolver(n network, options backend.Options) (*solver, error) {
	s, count := &solver{vertices: len(n.ids), source: []int32{0}, options: options, inputs: make([]*backend.Buffer, 4)}, len(n.links)
	from, to, length := make([]int32, count), make([]int32, count), make([]float32, count)
	for i, l := range n.links {
		from[i], to[i], length[i] = l.from, l.to, l.length
		s.meanLength += float64(l.length) / float64(count)
	}
	var errs [4]error
	s.inputs[0], errs[0] = backend.Wrap(from, count)
	s.inputs[1], errs[1] = backend.Wrap(to, count)
	s.inputs[2], errs[2] = backend.Wrap(length, count)
	s.inputs[3], errs[3] = backend.Wrap(s.source)
	return s, errors.Join(errs[:]...)
}

// A program builds an algorithm's graph, and a run computes it for a source.
type (
	program func(e edges, source node) node
	run     func(source int) (*backend.Buffer, error)
)

// compile returns a run whose results are all in the same buffer.
func (s *solver) compile(p program) (run, error) {
	g := graph.New()
	frozen := func(name string, input int) node { return g.FrozenParameter(name, s.inputs[input].Shape()) }
	e := edges{s.vertices, frozen("from", 0), frozen("to", 1), frozen("length", 2)}
	exe, err := backend.Compile(g, []node{p(e, g.Parameter("source", layouts.NewShape(layouts.Int32)))}, s.options)
	if err != nil {
		return nil, err
	}
	result, err := backend.NewBuffer(exe.Outputs()[0])
	return func(source int) (*backend.Buffer, error) {
		s.source[0] = int32(source)
		return result, exe.RunInto([]*backend.Buffer{result}, s.inputs)
	}, err
}

const (
	rankSteps = 20
	features  = 64
)

func (s *solver) programs() map[string]program {
	// A band should hold enough vertices to pay for a pass over all of them.
	band := s.meanLength * 256 * float64(s.vertices*s.vertices) / float64(max(s.inputs[0].Shape().Size()*s.inputs[0].Shape().Size(), 1))
	return map[string]program{
		"pagerank":    func(e edges, _ node) node { return pageRank(e, rankSteps) },
		"bfs":         breadthFirst,
		"paths":       func(e edges, source node) node { return shortestPaths(e, source, band) },
		"components":  func(e edges, _ node) node { return components(e) },
		"betweenness": betweenness,
		"gcn": func(e edges, source node) node {
			g := source.Graph()
			x := graph.Barrier(graph.Const(g, noise(e.vertices*features), e.vertices, features)) // as if it changed
			return convolve(e, x, graph.Const(g, noise(features*features), features, features))
		},
	}
}

func noise(count int) []float32 {
	r, numbers := rand.New(rand.NewPCG(3, uint64(count))), make([]float32, count)
	for i := range numbers {
		numbers[i] = r.Float32() - 0.5
	}
	return numbers
}
