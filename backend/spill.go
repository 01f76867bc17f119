package backend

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
	// minSpilled is the bytes of a literal that is worth a file.
	minSpilled = 16 << 10
	// minTrimmed is the bytes of compressed constants whose making is worth a garbage collection.
	minTrimmed = 4 << 20
)

var spilled sync.Map // has each weak.Pointer[graph.Literal] that is mapped from a file

// Spill returns a literal with l's elements that lies in a temporary file. Executables
// keep their own compressed and packed copies of weights, so an original that is held only for
// later compilations need take no memory. The result's Bytes must not outlive it.
// Spill returns l itself if that is small, or if the file cannot be written.
func Spill(l *graph.Literal) *graph.Literal {
	if l == nil || len(l.Bytes()) < minSpilled || l.Shape().DType.Is(layouts.Complex) { // whose parts would share the bytes
		return l
	}
	data, unmap, err := memory.Spill(l.Bytes())
	if err != nil {
		return l
	}
	mapped, _ := graph.NewLiteral(l.Shape(), data)
	key := weak.Make(mapped)
	spilled.Store(key, true)
	runtime.AddCleanup(mapped, func(unmap func()) {
		spilled.Delete(key)
		unmap()
	}, unmap)
	runtime.KeepAlive(l)
	return mapped
}

// evict gives up the memory of a function's spilled constants, and reports whether it has any.
func evict(f graph.Function) (some bool) {
	for _, n := range f.Live() {
		if n.Literal == nil || len(n.Literal.Bytes()) < minSpilled {
			continue
		}
		if _, ok := spilled.Load(weak.Make(n.Literal)); ok {
			memory.Evict(n.Literal.Bytes())
			some = true
		}
	}
	runtime.KeepAlive(f)
	return some
}

// trim returns the working memory of folding to the system, which Go would take minutes to do.
func trim() {
	runtime.GC() // pools empty over two collections
	debug.FreeOSMemory()
}
