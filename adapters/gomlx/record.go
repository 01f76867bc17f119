package gomlx

import (
	"fmt"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/graphcompiler/graph"
)

// Every op is recorded as a step, which is replayed into a graph once the sizes
// of its operands are known. An op is defined by two pure functions, which run
// many times and on any goroutine, so they must own the slices that they capture.
type (
	// rule builds an op's result from operands with static shapes.
	rule func(x []*graph.Node) *graph.Node
	// shapeRule gives the result's shape as GoMLX sees it, dynamic axes and packed dtypes included.
	shapeRule func(x []shapes.Shape) (shapes.Shape, error)

	// rules and shapeRules are the same, for several results.
	rules      func(x []*graph.Node) []*graph.Node
	shapeRules func(x []shapes.Shape) ([]shapes.Shape, error)
)

// step is one recorded op.
type step struct {
	call              any // names it in errors
	operands, results []*tensor
	build             func(r *replay, x []*graph.Node) []*graph.Node

	recheck  shapeRules // if set, vets dynamic operands once their sizes are known
	fixed    []*tensor  // the operands that decide shapes, and so reach build as constants
	measures bool       // it reads only the shapes of its operands

	convolves *convolution // if it may be joined with others like it

	// direct is set instead of build if no static graph can hold the step. It
	// borrows its operands.
	direct func(x []array) ([]array, error)

	index, level int // in its function
}

// apply records an op with one result.
func (f *function) apply(op compute.OpType, infer shapeRule, build rule, operands ...value) (value, error) {
	return only(f.applyMany(op, infer.many(), func(x []*graph.Node) []*graph.Node { return []*graph.Node{build(x)} }, operands...))
}

// applyMany records an op with several results.
func (f *function) applyMany(op compute.OpType, infer shapeRules, build rules, operands ...value) ([]value, error) {
	return f.record(&step{call: op, recheck: infer, build: func(_ *replay, x []*graph.Node) []*graph.Node { return build(x) }}, infer, operands)
}

func (infer shapeRule) many() shapeRules {
	return func(x []shapes.Shape) ([]shapes.Shape, error) {
		shape, err := infer(x)
		return []shapes.Shape{shape}, err
	}
}

// first hides all but so many operands from a rule.
func (infer shapeRules) first(count int) shapeRules {
	return func(x []shapes.Shape) ([]shapes.Shape, error) { return infer(x[:count]) }
}

// likeFirst is the shape rule of an op whose result has the shape of its first operand.
func likeFirst(x []shapes.Shape) (shapes.Shape, error) { return x[0], nil }

// own replaces the host's slices with copies, which a rule may keep.
func own[T any](lists ...*[]T) {
	for _, list := range lists {
		*list = slices.Clone(*list)
	}
}

func only(results []value, err error) (value, error) {
	if err != nil {
		return nil, err
	}
	return results[0], nil
}

func two(results []value, err error) (value, value, error) {
	if err != nil {
		return nil, nil, err
	}
	return results[0], results[1], nil
}

func three(results []value, err error) (value, value, value, error) {
	if err != nil {
		return nil, nil, nil, err
	}
	return results[0], results[1], results[2], nil
}

// record completes a step and appends it. A step that fails leaves no trace.
func (f *function) record(s *step, infer shapeRules, operands []value) ([]value, error) {
	if err := f.check(s.call); err != nil {
		return nil, err
	}
	var err error
	if s.operands, err = f.tensors(operands); err != nil {
		return nil, failed(s.call, err)
	}
	results, err := s.check(infer)
	if err != nil {
		return nil, failed(s.call, err)
	}
	values, from := make([]value, len(results)), s.origin()
	for i, shape := range results {
		t := &tensor{shape: shape, origin: from, function: f, step: s}
		s.results, values[i] = append(s.results, t), t
		f.nameAxes(t)
	}
	s.index, s.level = f.steps, f.levelFor(s)
	f.steps++
	return values, nil
}

func (s *step) origin() (from origin) {
	switch {
	case s.direct != nil:
		return fromData
	case s.measures:
		return fromSizes
	}
	for _, t := range s.operands {
		if slices.Contains(s.fixed, t) {
			from = max(from, min(t.origin, fromSizes))
		} else if t != nil {
			from = max(from, t.origin)
		}
	}
	return from
}

// check returns the shapes of the results. If the step is static it is also
// built, so that any error comes from the call that caused it.
func (s *step) check(infer shapeRules) (results []shapes.Shape, err error) {
	operands := shapesOf(s.operands)
	if results, err = infer.guarded(operands); err != nil {
		return nil, fmt.Errorf("on %v: %w", slices.DeleteFunc(operands, func(s shapes.Shape) bool { return !s.Ok() }), err)
	}
	for _, shape := range results {
		if err := checkShape(shape); err != nil {
			return nil, err
		}
	}
	if s.direct != nil || len(s.fixed) > 0 || anyDynamic(operands) || anyDynamic(results) {
		return results, nil
	}
	r := newReplay(graph.New())
	for _, t := range s.operands {
		if t != nil && t.literal == nil {
			r.nodes[t] = r.graph.Parameter("", carrier(t.shape))
		}
	}
	_, err = r.build(s, results)
	return results, err
}

// guarded turns the panics with which package shapes refuses bad input into errors.
func (infer shapeRules) guarded(x []shapes.Shape) (results []shapes.Shape, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%v", p)
		}
	}()
	return infer(x)
}

// applyOptional is applyMany for an op whose results are nil unless they are wanted.
func (f *function) applyOptional(op compute.OpType, wanted []bool, infer shapeRules, build rules, operands ...value) ([]value, error) {
	results, err := f.applyMany(op, func(x []shapes.Shape) ([]shapes.Shape, error) {
		all, err := infer(x)
		return keep(all, wanted), err
	}, func(x []*graph.Node) []*graph.Node { return keep(build(x), wanted) }, operands...)
	for i, want := range wanted {
		if !want && err == nil {
			results = slices.Insert(results, i, nil)
		}
	}
	return results, err
}

func keep[T any](all []T, wanted []bool) (kept []T) {
	for i, x := range all {
		if wanted[i] {
			kept = append(kept, x)
		}
	}
	return kept
}

func nodes(x ...*graph.Node) []*graph.Node { return x }

// concretely is the rule of an op that needs the shape of its result, once all sizes are known.
func concretely(infer shapeRule, build func(x []*graph.Node, result shapes.Shape) *graph.Node) rule {
	return func(x []*graph.Node) *graph.Node {
		operands := make([]shapes.Shape, len(x))
		for i, n := range x {
			operands[i] = hostShape(n.Shape)
		}
		results, err := infer.many().guarded(operands)
		if err != nil {
			return graph.Errorf("shape inference", x, "%w", err)
		}
		return build(x, results[0])
	}
}
