// Package backend compiles graphs and runs them, with no host framework:
//
//	g := graph.New()
//	x := g.Parameter("x", layouts.NewShape(layouts.Float32, 2, 3))
//	exe, err := backend.Compile(g, []*graph.Node{graph.Mul(x, x)}, backend.Options{})
//	outputs, err := exe.Run(input)
package backend

import (
	"errors"
	"fmt"
	"time"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/fuse"
	"github.com/kiln/kiln/internal/graphcompiler/lower"
	"github.com/kiln/kiln/internal/graphcompiler/memplan"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/graphcompiler/rewrite"
	"github.com/kiln/kiln/internal/graphcompiler/schedule"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/microkernels/targets"
	"github.com/kiln/kiln/internal/team"
)

// Stats describe a compilation.
type Stats struct {
	Kernels      int           // fusion groups, each run as one kernel
	Portable     int           // kernels that run on the portable executor
	CacheHits    int           // kernels that had been compiled before
	ArenaBytes   int           // working memory of one run
	CompileTime  time.Duration // without ConstantTime
	ConstantTime time.Duration // spent folding constants and packing weights
}

// Compile compiles the part of g that the outputs need. A run takes all of g's
// parameters, in order. The executable does not keep g.
func Compile(g *graph.Graph, outputs []*graph.Node, opts Options) (*Executable, error) {
	opts, err := opts.Resolve()
	if err != nil {
		return nil, err
	}
	if g == nil {
		return nil, errors.New("kiln: the graph is nil")
	}
	for i, n := range outputs {
		if err := n.Err(); err != nil {
			return nil, fmt.Errorf("kiln: output %d: %w", i, err)
		}
		if n.Graph() != g {
			return nil, fmt.Errorf("kiln: output %d (%v) belongs to another graph", i, n.Shape)
		}
	}
	team.Resize()
	start := time.Now()
	c := &compiler{target: targets.Best(opts.ISA), threads: opts.Threads}
	e, err := c.compile(rewrite.Program{Graph: g, Outputs: outputs}, c.evaluate)
	if err != nil {
		return nil, fmt.Errorf("kiln: compiling: %w", err)
	}
	e.stats.ConstantTime = c.constantTime
	e.stats.CompileTime = time.Since(start) - c.constantTime
	return e, nil
}

type compiler struct {
	target       target.Target
	threads      int
	constantTime time.Duration
}

func (c *compiler) compile(source rewrite.Program, fold rewrite.Evaluator) (*Executable, error) {
	program, err := rewrite.Run(source, c.target.Description(), fold)
	if err != nil {
		return nil, err
	}
	p := fuse.Plan(program, c.threads)
	schedule.Propose(p, c.target.Description(), c.threads)
	memplan.Assign(p)
	if err := p.Verify(); err != nil {
		return nil, err
	}
	e := newExecutable(source, p.Arena)
	for _, groups := range p.Phases {
		steps := make([]step, len(groups))
		for i, g := range groups {
			if steps[i], err = c.step(e, g); err != nil {
				return nil, err
			}
		}
		e.addPhase(steps, c.threads)
	}
	return e, nil
}

// step compiles one group, and adds its buffers to the executable's.
func (c *compiler) step(e *Executable, g *plan.Group) (step, error) {
	fn, arguments := lower.Group(g, c.target.Description().Lanes(g.Widest()))
	kernel, err := cachedKernel(c.target, fn, &e.stats)
	if err != nil {
		return step{}, fmt.Errorf("%w, in\n%v", err, g)
	}
	e.scratch = max(e.scratch, memory.Align(kernel.Scratch()))
	s := step{kernel: kernel, tasks: g.Tasks(), cycles: g.Schedule.Cycles, first: len(e.buffers), end: len(e.buffers) + len(arguments)}
	for _, v := range arguments {
		b := binding{level: v.Level, at: v.At, literal: v.Literal}
		if v.Packing != nil {
			if b.literal, err = c.packed(v); err != nil {
				return step{}, err
			}
		}
		e.buffers = append(e.buffers, b)
	}
	return s, nil
}
