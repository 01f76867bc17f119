// Package backend compiles graphs and runs them.
package backend

import (
	"errors"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
	"time"
)

// Executable is a compiled graph. Many goroutines may run one at once.
type Executable struct{}

// Stats describe a compilation.
type Stats struct {
	Kernels      int           // fusion groups, each run as one kernel
	Portable     int           // kernels that run on the portable executor
	CacheHits    int           // kernels that had been compiled before
	ArenaBytes   int           // working memory of one run
	CompileTime  time.Duration // without ConstantTime
	ConstantTime time.Duration // spent folding constants and packing weights
}

// Compile compiles the part of g that the outputs need. A run takes all of g's parameters, in order.
func Compile(g *graph.Graph, outputs []*graph.Node, opts Options) (*Executable, error) {
	return nil, errors.New("pending")
}

// Inputs returns the shapes of the parameters.
func (e *Executable) Inputs() []layouts.Shape { return nil }

// Outputs returns the shapes of the outputs.
func (e *Executable) Outputs() []layouts.Shape { return nil }

// Stats describes the compilation.
func (e *Executable) Stats() Stats { return Stats{} }

// Run returns fresh buffers with the outputs.
func (e *Executable) Run(inputs ...*Buffer) ([]*Buffer, error) { return nil, nil }

// RunInto writes the outputs into buffers that overlap neither each other nor an input. It allocates nothing.
func (e *Executable) RunInto(outputs, inputs []*Buffer) error { return nil }
