package backend

// A compressed model's large constants lie outside Go's heap, each for as long as its literal is referenced.

import (
	"fmt"
	"sync/atomic"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/layouts"
)

// Spill returns a literal with l's elements that lies in a temporary file. Executables
// keep their own compressed and packed copies of weights, so an original that is held only for
// later compilations need take no memory. The result's Bytes are a copy.
// Spill returns l itself if that is small, or if the file cannot be written.
func Spill(l *graph.Literal) *graph.Literal {
	if l == nil || l.Shape().DType.Is(layouts.Complex) { // whose parts would copy the bytes
		return l
	}
	if data := memory.Spill(l.Storage()); data != l.Storage() {
		l, _ = graph.LiteralIn(l.Shape(), data) // the size is right
	}
	return l
}

// newResult returns a literal of zeros, which is yet to be written.
func (c *compiler) newResult(shape layouts.Shape, mapped bool) (*graph.Literal, error) {
	data, err := c.room.NewConstant(shape.Bytes(), mapped)
	if err != nil {
		return nil, fmt.Errorf("a constant of %v: %w", shape, err)
	}
	return graph.LiteralIn(shape, data)
}

// spilledIn returns a function's constants that are mapped from files.
func spilledIn(f graph.Function) (literals []*graph.Literal) {
	for _, n := range f.Live() {
		if n.Literal != nil && memory.IsSpilled(n.Literal.Storage()) {
			literals = append(literals, n.Literal)
		}
	}
	return literals
}

func evict(literals []*graph.Literal) {
	for _, l := range literals {
		memory.Unload(l.Storage())
	}
}

// loading says that the last compilation of a compressed model made weights.
var loading atomic.Bool

// trim returns the working memory of folding to the system. It does so after a compilation that makes
// many compressed weights, and after the next of a large model, which is often its decoding step.
// Later shapes cost no collection.
func trim(made, used int) {
	const many, large = 4 << 20, 32 << 20
	if made >= many {
		loading.Store(true)
		memory.Trim()
	} else if used >= large && loading.Swap(false) {
		memory.Trim()
	}
}
