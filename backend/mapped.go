package backend

// A compressed model's large constants lie outside Go's heap, each for as long as its literal is referenced.

import (
	"runtime"
	"runtime/debug"
	"sync"
	"weak"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/layouts"
)

const (
	// minMapped is the bytes of a literal that is worth a mapping.
	minMapped = 16 << 10
	// A compilation that makes so many bytes of compressed constants, or uses so many, is worth a garbage collection.
	trimMade, trimUsed = 4 << 20, 32 << 20
)

var spilled sync.Map // has each weak.Pointer[graph.Literal] that is mapped from a file

// Spill returns a literal with l's elements that lies in a temporary file. Executables
// keep their own compressed and packed copies of weights, so an original that is held only for
// later compilations need take no memory. The result's Bytes must not outlive it.
// Spill returns l itself if that is small, or if the file cannot be written.
func Spill(l *graph.Literal) *graph.Literal {
	if l == nil || len(l.Bytes()) < minMapped || l.Shape().DType.Is(layouts.Complex) { // whose parts would share the bytes
		return l
	}
	data, unmap, err := memory.Spill(l.Bytes())
	if err != nil {
		return l
	}
	mapped := mappedLiteral(l.Shape(), data, unmap)
	key := weak.Make(mapped)
	spilled.Store(key, true)
	runtime.AddCleanup(mapped, func(key weak.Pointer[graph.Literal]) { spilled.Delete(key) }, key)
	runtime.KeepAlive(l)
	return mapped
}

// newResult returns a literal of zeros, which is yet to be written.
func newResult(shape layouts.Shape, mapped bool) (*graph.Literal, error) {
	if mapped && shape.Bytes() >= minMapped {
		if data, unmap, err := memory.Map(shape.Bytes()); err == nil {
			return mappedLiteral(shape, data, unmap), nil
		}
	}
	return graph.NewLiteral(shape, memory.New(shape.Bytes()))
}

func mappedLiteral(shape layouts.Shape, data []byte, unmap func()) *graph.Literal {
	l, _ := graph.NewLiteral(shape, data) // the size is right
	runtime.AddCleanup(l, func(unmap func()) { unmap() }, unmap)
	return l
}

// spilledIn returns a function's constants that are mapped from files.
func spilledIn(f graph.Function) (literals []*graph.Literal) {
	for _, n := range f.Live() {
		if n.Literal == nil || len(n.Literal.Bytes()) < minMapped {
			continue
		}
		if _, ok := spilled.Load(weak.Make(n.Literal)); ok {
			literals = append(literals, n.Literal)
		}
	}
	return literals
}

func evict(literals []*graph.Literal) {
	for _, l := range literals {
		memory.Evict(l.Bytes())
		runtime.KeepAlive(l)
	}
}

// trim returns the working memory of folding to the system, which Go would take minutes to do.
func trim() {
	runtime.GC() // pools empty over two collections
	debug.FreeOSMemory()
}
