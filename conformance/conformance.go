package conformance

import (
	"errors"
	"fmt"
	"hash/fnv"
	"regexp"
	"slices"
	"strings"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// Case is one computation, with fixed data.
type Case struct {
	// Name is a path from an op or a family to a type, as in "add/edges/f32".
	Name string
	// DType is the type of its main operands.
	DType layouts.DType

	build  func(*builder)
	recipe *recipe // of a random case
}

// Cases returns every case but the random ones.
func Cases() []Case {
	var s suite
	s.elementwise()
	s.views()
	s.gathers()
	s.scatters()
	s.reductions()
	s.scans()
	s.segments()
	s.dots()
	s.float8s()
	s.loops()
	s.branches()
	s.routines()
	s.composites()
	s.bands()
	s.models()
	s.outputs()
	return s
}

// Family returns the op or the family of ops that the case is about.
func (c Case) Family() string {
	family, _, _ := strings.Cut(c.Name, "/")
	return family
}

// Effort is how many variants of a case are compiled for each instruction set.
// They differ in threads, in fusion, and in which operands are constants.
type Effort int

// The efforts.
const (
	Single Effort = 1 // a variant that depends on the case and the instruction set
	Quick  Effort = 2 // the plainest variant too
	Full   Effort = 3 // every variant
)

// Check returns, for each value of the isa option, what went wrong or nil. Every
// executable runs several times, between guard pages and with inputs donated. It
// must leave the other inputs alone and give the same right answer each time.
//
// A failure shows the graph, shrunk if it is random, and a command that repeats it.
func (c Case) Check(effort Effort, isas ...string) []error {
	return c.check(c.record(), effort, isas)
}

func (c Case) check(b *builder, effort Effort, isas []string) []error {
	failures := b.check(effort, isas)
	for i, err := range failures {
		if err == nil {
			continue
		}
		shown, flags := b, fmt.Sprintf("-run '^%s$'", regexp.QuoteMeta(c.Name))
		if c.recipe != nil {
			flags = fmt.Sprintf("-run random -seed %d -graphs 1", c.recipe.seed)
			shown, err = c.recipe.shrink(err, func(b *builder) error { return b.check(Full, isas[i:i+1])[0] })
		}
		failures[i] = fmt.Errorf("%s: %w\n%vrepeat with: go run ./cmd/kiln conformance -targets %s %s", c.Name, err, shown.function(), isas[i], flags)
	}
	return failures
}

// Run is Check with Full effort and one error.
func (c Case) Run(isas ...string) error { return errors.Join(c.Check(Full, isas...)...) }

// Cost returns about how many operations on elements one execution takes, if
// every loop goes round once.
func (c Case) Cost() int {
	cost := 0
	visit(c.record().graph, func(n *graph.Node) {
		if n.Kind == graph.KindDot {
			cost += n.Shape.Size() * n.Args[0].Shape.Dims[2]
		}
		cost += n.Shape.Size()
	})
	return cost
}

// visit calls f for each node of g and of the bodies in it.
func visit(g *graph.Graph, f func(*graph.Node)) {
	for _, n := range g.Nodes() {
		if f(n); n.Callee != nil {
			for _, body := range n.Callee.Bodies {
				visit(body.Graph, f)
			}
		}
	}
}

func (c Case) record() *builder {
	b := &builder{dtype: c.DType, seed: hash(c.Name), graph: graph.New()}
	c.build(b)
	return b
}

func hash(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return h.Sum64()
}

type suite []Case

// add adds a case for each type.
func (s *suite) add(name string, types []layouts.DType, build func(*builder)) {
	for _, t := range types {
		*s = append(*s, Case{Name: path(name, t), DType: t, build: build})
	}
}

func path(parts ...any) string {
	words := make([]string, len(parts))
	for i, part := range parts {
		words[i] = strings.ReplaceAll(fmt.Sprint(part), " ", ",")
	}
	return strings.Join(words, "/")
}

var (
	f32      = []layouts.DType{layouts.Float32}
	floats   = []layouts.DType{layouts.Float32, layouts.Float64}
	halves   = []layouts.DType{layouts.Float16, layouts.BFloat16}
	numbers  = layouts.DTypes(layouts.Number | layouts.Complex)
	allTypes = layouts.DTypes(layouts.Any)
	dotTypes = []layouts.DType{layouts.Float32, layouts.Float64, layouts.Int32}
	// Where elements are only moved, all that matters is their size.
	eachSize = []layouts.DType{layouts.Bool, layouts.BFloat16, layouts.Float32, layouts.Int64}
)

// typesFor returns the types that op is defined for.
func typesFor(op graph.Op) []layouts.DType { return filter(allTypes, op.Accepts) }

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// upTo returns 1 to n, and then more.
func upTo(n int, more ...int) []int {
	sizes := make([]int, n)
	for i := range sizes {
		sizes[i] = i + 1
	}
	return append(sizes, more...)
}
