package backend_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/microkernels/targets"
	"github.com/kiln/kiln/internal/x86sim"
	"github.com/kiln/kiln/layouts"
)

func init() { targets.Register(x86sim.AVX512) }

// script reads bytes as calls that build a graph, with arguments that are often wrong.
type script struct {
	data  []byte
	graph *graph.Graph
}

func (s *script) below(n int) int {
	if len(s.data) == 0 {
		return 0
	}
	next := int(s.data[0])
	s.data = s.data[1:]
	return next % n
}

func among[T any](s *script, options ...T) T { return options[s.below(len(options))] }

func (s *script) number() int {
	if n := s.below(32); n < 30 {
		return []int{0, 1, 1, 2, 1, 0, 2, 3, 4, 17}[n%10]
	}
	return among(s, -1, -2, -17, 130, 1<<28, math.MaxInt32, layouts.MaxElements, math.MaxInt, math.MinInt, math.MaxInt/2+1)
}

func (s *script) numbers(count int) []int {
	numbers := make([]int, count)
	for i := range numbers {
		numbers[i] = s.number()
	}
	return numbers
}

func (s *script) dtype() layouts.DType {
	return among(s, layouts.Float32, layouts.Float32, layouts.Int32, layouts.DType(s.below(20)))
}

func (s *script) op() graph.Op { return among(s, graph.OpAdd, graph.OpMax, graph.Op(s.below(60))) }

func (s *script) input(t layouts.DType, dims ...int) *graph.Node {
	return among(s, s.graph.Parameter, s.graph.FrozenParameter)("x", layouts.NewShape(t, dims...))
}

func (s *script) node() *graph.Node {
	nodes := s.graph.Nodes()
	return nodes[len(nodes)-1-s.below(min(len(nodes), among(s, 1, 256)))]
}

func (s *script) indices() *graph.Node {
	return s.input(among(s, layouts.Int32, layouts.Int64), s.number())
}

func (s *script) windows(x *graph.Node) graph.Windows {
	rank := 1 + s.below(3)
	return among(s, graph.Rows(x.Shape.Dims...), graph.Windows{Dims: s.numbers(rank), Map: layouts.Strided{Offset: s.number(), Strides: s.numbers(rank)}})
}

var scriptedCalls = []func(s *script, x *graph.Node){
	func(s *script, _ *graph.Node) { s.input(s.dtype(), s.numbers(s.below(7))...) },
	func(s *script, _ *graph.Node) { s.graph.Iota(layouts.NewShape(s.dtype(), s.numbers(2)...), s.number()) },
	func(s *script, x *graph.Node) {
		graph.Apply(s.op(), []*graph.Node{x, s.node(), s.node()}[:1+s.below(3)]...)
	},
	func(s *script, x *graph.Node) { among(s, graph.Convert, graph.Bitcast)(x, s.dtype()) },
	func(s *script, x *graph.Node) { w := s.windows(x); graph.View(x, w.Dims, w.Map) },
	func(s *script, x *graph.Node) {
		among(s, graph.Reshape, graph.Transpose, graph.Broadcast, graph.Reverse)(x, s.numbers(s.below(4))...)
	},
	func(s *script, x *graph.Node) {
		graph.Slice(x, s.numbers(x.Shape.Rank()), x.Shape.Dims, s.numbers(x.Shape.Rank()))
	},
	func(s *script, x *graph.Node) { graph.Concat(s.number(), x, s.node()) },
	func(s *script, x *graph.Node) {
		graph.Pad(x, graph.ScalarLike(x, 1), s.number(), s.number(), s.number())
	},
	func(s *script, x *graph.Node) { graph.Reduce(s.op(), x, s.numbers(1+s.below(2))...) },
	func(s *script, x *graph.Node) { graph.Scan(s.op(), x, s.number()) },
	func(s *script, x *graph.Node) {
		contracted, batch := s.numbers(s.below(3)), s.numbers(s.below(2))
		graph.Dot(x, contracted, batch, among(s, x, s.node()), contracted, batch)
	},
	func(s *script, x *graph.Node) { graph.Gather(x, s.indices(), s.windows(x)) },
	func(s *script, x *graph.Node) {
		if w, at := s.windows(x), s.indices(); at.Err() == nil && len(w.Dims) > 0 {
			graph.Scatter(among(s, graph.OpCopy, s.op()), x, at, s.input(x.Shape.DType, append(at.Shape.Dims[:1:1], w.Dims[1:]...)...), w)
		}
	},
	func(s *script, x *graph.Node) { graph.ReduceSegments(s.op(), x, s.indices()) },
	func(s *script, x *graph.Node) { // a promise that is false
		bound := func() *graph.Node {
			dims := among(s, nil, x.Shape.Dims, append(append([]int{}, x.Shape.Dims[:max(x.Shape.Rank()-1, 0)]...), 1))
			return graph.Broadcast(s.input(layouts.Int32, dims...), x.Shape.Dims...)
		}
		op := s.op()
		graph.Reduce(op, graph.Within(op, x, bound(), bound()), x.Shape.Rank()-1)
	},
	func(s *script, x *graph.Node) { graph.Barrier(x, s.node()) },
	func(s *script, x *graph.Node) {
		body := graph.NewFunction([]*graph.Node{x}, negation)
		graph.If(s.input(layouts.Bool), body, among(s, body, graph.Function{Graph: s.graph, Outputs: []*graph.Node{x}}), x)
	},
	func(s *script, x *graph.Node) { s.graph.Clone(s.forge(x), x.Args...) },
	func(s *script, x *graph.Node) { s.graph.Clone(s.forge(x), x.Args...) },
	func(s *script, x *graph.Node) {
		if n := len(x.Args); n > 0 {
			s.graph.Clone(x, append(x.Args[:n-1:n-1], among(s, s.node(), s.forge(x.Args[n-1])))...)
		}
	},
}

// forge returns a copy of a node with one of its fields changed.
func (s *script) forge(x *graph.Node) *graph.Node {
	n, other := *x, s.node()
	among(s,
		func() { n.Kind = graph.Kind(s.below(21)) },
		func() { n.Op = s.op() },
		func() { n.Shape.DType = s.dtype() },
		func() { n.Shape.Dims = s.numbers(among(s, x.Shape.Rank(), s.below(4))) },
		func() { n.Axes = s.numbers(s.below(3)) },
		func() { n.View.Offset = s.number() },
		func() { n.View.Strides = s.numbers(len(n.View.Strides)) },
		func() { n.Windows = s.number() },
		func() { n.Words = layouts.Words{Left: s.dtype(), Right: s.dtype()} },
		func() { n.Callee, n.Literal, n.Frozen = other.Callee, other.Literal, other.Frozen },
	)()
	return &n
}

// FuzzGraph builds whatever it can, and runs it on wild data in a simulator that checks every access against its buffer.
func FuzzGraph(f *testing.F) {
	for seed := range byte(250) {
		data := make([]byte, 200)
		_, _ = rand.NewChaCha8([32]byte{seed}).Read(data) // it cannot fail
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		s := &script{data[:min(len(data), 300)], graph.New()}
		s.input(among(s, layouts.Float32, layouts.Int32, layouts.Uint8), among(s, 1, 3, 4), among(s, 2, 17, 130))
		for len(s.data) > 0 {
			among(s, scriptedCalls...)(s, s.node())
		}
		var outputs []*graph.Node
		for i, n := range s.graph.Nodes() {
			if n.Shape.Size() > 1<<14 {
				return
			}
			if n.Callee == nil && (i+len(data))%3 == 0 {
				outputs = append(outputs, n)
			}
		}
		e, err := backend.Compile(s.graph, outputs, backend.Options{ISA: x86sim.AVX512.Description().Name, Threads: 1})
		if err != nil {
			t.Fatalf("a graph that could be built does not compile: %v\n%v", err, s.graph)
		}
		r := rand.New(rand.NewPCG(uint64(len(data)), 0))
		inputs, donated := make([]*backend.Buffer, len(e.Inputs())), make([]bool, len(e.Inputs()))
		for i, shape := range e.Inputs() {
			if inputs[i], err = backend.NewBuffer(shape); err != nil {
				t.Fatal(err)
			}
			for at, bytes, wild := 0, inputs[i].Bytes(), r.IntN(2) == 0; at < len(bytes); at++ {
				if bytes[at] = 0; wild || at%4 == 0 {
					bytes[at] = byte(r.Uint32())
				}
			}
			if donated[i] = r.IntN(2) == 0; i > 0 && shape.Equal(inputs[i-1].Shape()) {
				inputs[i] = inputs[i-1]
			}
		}
		if _, err := e.RunDonating(inputs, donated); err != nil {
			t.Fatal(err)
		}
	})
}

func FuzzOptions(f *testing.F) {
	for _, text := range []string{"", "threads=2,isa=avx2", " frozen , weights=int4,math=int8", "threads=-1", "=,==", "memory=1.5GiB,budget=3s", "\xff\x00"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		o, err := backend.ParseOptions(text)
		if errors.Is(err, backend.ErrInternal) || err != nil && o != (backend.Options{}) {
			t.Fatalf("%q gives %v and %v", text, o, err)
		}
		if again, err := backend.ParseOptions(o.String()); err != nil || again != o {
			t.Fatalf("%q is written as %q, which reads as %v: %v", text, o, again, err)
		}
	})
}
