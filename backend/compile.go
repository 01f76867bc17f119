package backend

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/fuse"
	"github.com/kiln/kiln/internal/graphcompiler/memplan"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/graphcompiler/rewrite"
	"github.com/kiln/kiln/internal/graphcompiler/schedule"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/microkernels/targets"
)

// Compile compiles the part of g that the outputs need. A run takes all of g's
// parameters, in order. The executable does not keep g.
func Compile(g *graph.Graph, outputs []*graph.Node, opts Options) (*Executable, error) {
	return CompileWith(g, outputs, opts, nil)
}

// CompileWith is Compile with schedules that override those of the cost model and
// of any file. An illegal one is an error, and one that names no group of g is unused.
func CompileWith(g *graph.Graph, outputs []*graph.Node, opts Options, schedules Schedules) (_ *Executable, err error) {
	if opts, err = opts.Resolve(); err != nil {
		return nil, err
	}
	f := graph.Function{Graph: g, Outputs: outputs}
	if err := f.Err(); err != nil {
		return nil, fmt.Errorf("kiln: %w", err)
	}
	defer blame(&err, f, opts)
	defer catch(&err)
	if opts.Frozen == "on" {
		f = frozen(f)
	}
	fitProcess(opts)
	start := time.Now()
	c, err := newCompiler(g, opts, schedules)
	if err != nil {
		return nil, err
	}
	e := newExecutable(f)
	if e.program, err = c.compile(f, c.newScope(c.derived.graph.Parameters())); err == nil {
		err = c.derive(e)
	}
	if err == nil {
		err = e.admit()
	}
	if err != nil {
		return nil, fmt.Errorf("kiln: compiling: %w", err)
	}
	c.countCompressed()
	if c.mayBeSparse {
		e.pruning = newPruning(f, e.derivers, opts, schedules)
	}
	e.survey = c.newSurvey(f, schedules)
	c.stats.ArenaBytes = e.program.arena
	c.stats.CompileTime = time.Since(start) - c.stats.ConstantTime - c.stats.TuneTime
	e.stats, e.schedules = c.stats, c.scheduling.used
	if err := c.report(); err != nil {
		return nil, err
	}
	trim(c.derived.made, c.derived.used) // last, so that all of c is garbage
	return e, nil
}

type compiler struct {
	target  target.Target
	threads int
	fusion  string
	room    memory.Cap
	stats   Stats

	mayBeSparse bool // some frozen weights, if they have enough zeros

	options    Options
	scheduling *scheduling
	budget     time.Duration // that is left for tuning
	accounts   []*account    // of each function, if the options ask what has been decided

	precision rewrite.Precision
	traversal rewrite.Traversal
	derived   *derivations
	scope     *scope // of the function in hand, unless that only prepares constants or weights
}

// newCompiler takes options that are resolved.
func newCompiler(g *graph.Graph, opts Options, schedules Schedules) (*compiler, error) {
	scheduling, err := newScheduling(opts, schedules)
	return &compiler{
		target:     targets.Best(opts.ISA),
		threads:    opts.Threads,
		fusion:     opts.Fusion,
		room:       memory.Cap(opts.Memory),
		options:    opts,
		scheduling: scheduling,
		budget:     cmp.Or(opts.Budget, defaultBudget),
		precision:  rewrite.Precision{Weights: opts.Weights, Math: opts.Math, Winograd: opts.Winograd == "on" && opts.Math == "off"},
		traversal:  rewrite.Traversal{Edges: opts.Edges, Frontier: opts.Frontier, Threads: opts.Threads},
		derived:    newDerivations(g.Parameters()),
	}, err
}

// compile makes a program of a function. With no scope, nothing in it is folded, derived or given other schedules.
func (c *compiler) compile(f graph.Function, s *scope) (_ *program, err error) {
	defer catch(&err) // some functions are compiled in the middle of a run
	defer func(outer *scope) { c.scope = outer }(c.scope)
	var folder rewrite.Folder
	if c.scope = s; s != nil {
		folder = s
	}
	given := len(f.Graph.Parameters())
	f, err = rewrite.Run(f, c.target.Description(), folder)
	if err != nil {
		return nil, err
	}
	account := c.newAccount(f)
	source := fuse.Plan(f, fuse.Config{Threads: c.threads, Cache: c.target.Description().L2, Halves: c.target.Description().Halves,
		Unfused: c.fusion == "off", Vertical: c.fusion == "vertical", Listener: account.listener()})
	schedule.Propose(source, c.target.Description(), c.threads)
	if err := c.sparsify(source); err != nil {
		return nil, err
	}
	memplan.Assign(source)
	if s != nil {
		if err := c.adjust(source); err != nil {
			return nil, err
		}
	}
	if err := source.Verify(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInternal, err)
	}
	kernels, err := c.kernels(source.Groups())
	if err != nil {
		return nil, err
	}
	if s != nil {
		c.stats.count(source)
	}
	if account != nil {
		account.Plan = source
	}
	p := &program{arena: source.Arena, donors: source.Donors, seats: 1, room: c.room}
	for i, donors := range p.donors {
		p.donors[i] = slices.DeleteFunc(donors, func(input int) bool { return input >= given })
	}
	for _, groups := range source.Phases {
		if err := c.phase(p, groups, kernels); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// phase adds independent groups to a program.
func (c *compiler) phase(p *program, groups []*plan.Group, kernels map[*plan.Group]*kernel) error {
	var shared phase
	for _, g := range groups {
		if g.Call != nil {
			if err := c.call(p, g.Call); err != nil {
				return err
			}
			continue
		}
		s, err := c.step(p, g, kernels[g])
		if err != nil {
			return err
		}
		if from, to := g.Copy(); from != nil && from.Level == plan.Input && to.Level == plan.Output {
			p.add(phase{steps: []step{s}, copies: true}, c.threads)
		} else {
			shared.steps = append(shared.steps, s)
		}
	}
	p.add(shared, c.threads)
	return nil
}

func (c *compiler) step(p *program, g *plan.Group, k *kernel) (step, error) {
	s, err := c.bind(p, k.arguments)
	return p.withKernel(s, g, k), err
}

// withKernel completes a step that has its buffers.
func (p *program) withKernel(s step, g *plan.Group, k *kernel) step {
	p.scratch = max(p.scratch, memory.Align(k.Scratch()))
	s.kernel, s.tasks, s.chain, s.cycles = k.Kernel, g.Tasks(), g.Chain(), g.Schedule.Cycles
	s.segments = segmentsOf(g, k.arguments)
	return s
}

func newBinding(v plan.Part) binding {
	return binding{level: v.Level, at: v.Memory().At, first: v.First * v.DType.Size(), end: v.End * v.DType.Size(), literal: v.Literal}
}

// bind adds parts of values to a program's buffers, and returns a step that has them.
func (c *compiler) bind(p *program, parts []plan.Part) (s step, err error) {
	s = step{first: len(p.buffers), end: len(p.buffers) + len(parts)}
	for _, v := range parts {
		b := newBinding(v)
		if n := c.scope.stored(v.Value); n != nil {
			b.level, b.at = derivedLevel, c.derived.slot(n)
		} else if v.Packing != nil && v.Packing.Sparse == nil {
			b.literal, err = c.packed(v.Value)
		}
		if err != nil {
			return step{}, err
		}
		p.buffers = append(p.buffers, b)
	}
	return s, nil
}
