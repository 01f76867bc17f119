// Package conformance checks kiln from outside. Each case describes a
// computation once, and gets both a graph and its value by plain reference
// maths. Running it on an instruction set gives nil, or what went wrong.
package conformance

import (
	"fmt"
	"strings"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// Case is one computation, with fixed data.
type Case struct {
	// Name is a path that starts with a family, as in "elementwise/add/f32".
	Name string

	dtype layouts.DType
	build func(*builder)
}

// Cases returns every case but the random ones.
func Cases() []Case {
	var s suite
	s.elementwise()
	s.views()
	s.gathers()
	s.reductions()
	s.dots()
	s.models()
	s.outputs()
	return s
}

// Run compiles the case for each value of the isa option, with one and two
// threads, and with its operands as parameters and as constants. Every
// executable runs twice, between guard pages. It must leave its inputs alone
// and give the same right answer both times.
func (c Case) Run(isas ...string) error { return c.record().check(isas) }

// Cost returns about how many operations on elements one execution takes. Run
// makes up to ten for each instruction set.
func (c Case) Cost() int {
	cost := 0
	for _, n := range c.record().graph.Nodes() {
		if n.Kind == graph.KindDot {
			cost += n.Shape.Size() * n.Args[0].Shape.Dims[2]
		}
		cost += n.Shape.Size()
	}
	return cost
}

func (c Case) record() *builder {
	b := &builder{dtype: c.dtype, name: c.Name, graph: graph.New()}
	c.build(b)
	return b
}

type suite []Case

// add adds a case for each type.
func (s *suite) add(name string, types []layouts.DType, build func(*builder)) {
	for _, t := range types {
		*s = append(*s, Case{path(name, t), t, build})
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
	floats   = typesOf(layouts.Float)
	numbers  = typesOf(layouts.Number)
	allTypes = typesOf(layouts.Any)
	dotTypes = []layouts.DType{layouts.Float32, layouts.Float64, layouts.Int32}
	// Where elements are only moved, all that matters is their size.
	eachSize = []layouts.DType{layouts.Bool, layouts.Float32, layouts.Int64}
)

func typesOf(class layouts.Class) []layouts.DType {
	var types []layouts.DType
	for t := layouts.DType(1); t <= layouts.Float64; t++ {
		if t.Is(class) {
			types = append(types, t)
		}
	}
	return types
}

// upTo returns 1 to n, and then more.
func upTo(n int, more ...int) []int {
	sizes := make([]int, n)
	for i := range sizes {
		sizes[i] = i + 1
	}
	return append(sizes, more...)
}
