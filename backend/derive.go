package backend

// A derived value is a function of weights, which is computed once: their
// compressed form, a concatenation of several, or the packed copy of either. Passes see
// it as a frozen parameter. It is only computed when the program is complete, in
// the layouts that kernels read and a weight at a time, so no step on the way is kept.

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/idioms"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/graphcompiler/rewrite"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// derivations holds the definitions of a compilation's derived values.
type derivations struct {
	graph   *graph.Graph // whose parameters are the executable's
	recipes []recipe     // of its nodes
	first   map[recipe]*graph.Node
	needed  []*graph.Node // by kernels; a run has the memory of each
	slots   map[*graph.Node]int

	compressed map[*graph.Node]bool
	made, used int    // bytes of a compressed model's constants
	passedOver string // a parameter that would have been compressed, had it been frozen
}

func newDerivations(parameters []*graph.Node) *derivations {
	d := &derivations{graph: graph.New(), first: map[recipe]*graph.Node{}, slots: map[*graph.Node]int{}, compressed: map[*graph.Node]bool{}}
	for _, n := range parameters {
		shape := n.Shape
		if shape.DType.Is(layouts.Complex) { // passes split these before they derive anything
			shape = layouts.NewShape(shape.DType.Real(), 2*shape.Size())
		}
		d.graph.Parameter(n.Name, shape)
	}
	return d
}

// shared returns the first node that has n's definition.
func (d *derivations) shared(n *graph.Node) *graph.Node {
	for _, n := range d.graph.Nodes()[len(d.recipes):] {
		r := recipeOfNode(n, nil, d.recipes)
		d.recipes, d.first[r] = append(d.recipes, r), cmp.Or(d.first[r], n)
	}
	return d.first[d.recipes[n.ID()]]
}

// slot returns where a run has a derived value.
func (d *derivations) slot(n *graph.Node) int {
	n = d.shared(n)
	if _, known := d.slots[n]; !known {
		d.slots[n], d.needed = len(d.needed), append(d.needed, n)
	}
	return d.slots[n]
}

// scope is the rewrite.Folder of one function: an executable's, or the body of a call.
type scope struct {
	*compiler
	given       int           // parameters that the function had at first; derived ones follow
	definitions []*graph.Node // of each parameter that is frozen
}

func (c *compiler) newScope(definitions []*graph.Node) *scope {
	return &scope{c, len(definitions), slices.Clone(definitions)}
}

func (s *scope) Precision() rewrite.Precision { return s.precision }

func (s *scope) Evaluate(f graph.Function) ([]*graph.Literal, error) { return s.evaluate(f) }

func (s *scope) IsDerived(parameter int) bool { return parameter >= s.given }

func (s *scope) PassOver(parameter *graph.Node) {
	s.derived.passedOver = fmt.Sprintf("%q (%v)", parameter.Name, parameter.Shape)
}

func (s *scope) Derive(into *graph.Graph, nodes ...*graph.Node) (parameters []*graph.Node) {
	for _, n := range s.define(nodes) {
		at := s.given + slices.Index(s.definitions[s.given:], n)
		if at < s.given {
			at, s.definitions = len(s.definitions), append(s.definitions, n)
			into.FrozenParameter("derived", n.Shape)
		}
		parameters = append(parameters, into.Parameters()[at])
	}
	return parameters
}

func (s *scope) Compressed(weights *graph.Node, parts ...*graph.Node) []*graph.Node {
	s.derived.compressed[s.define([]*graph.Node{weights})[0]] = true
	return s.Derive(weights.Graph(), parts...)
}

func (s *scope) define(nodes []*graph.Node) []*graph.Node {
	defined := idioms.Transplant(s.derived.graph, nodes, func(n *graph.Node) *graph.Node {
		if n.Kind != graph.KindParameter {
			return nil
		}
		return graph.Reshape(s.definitions[slices.Index(n.Graph().Parameters(), n)], n.Shape.Dims...)
	})
	return idioms.Map(defined, s.derived.shared)
}

// stored returns the definition of a value that has to be derived, or nil.
func (s *scope) stored(v *plan.Value) *graph.Node {
	switch at := v.Memory().At; {
	case s == nil || v.Level != plan.Input || !v.Frozen:
		return nil
	case v.Packing != nil:
		return packing(s.definitions[at], v.Packing).Outputs[0]
	case s.IsDerived(at):
		return s.definitions[at]
	}
	return nil
}

// batches returns the needed values in sets that come from the same weights.
func (d *derivations) batches() [][]int {
	var batches [][]int
	origins, index := make([]*graph.Node, len(d.graph.Nodes())), map[*graph.Node]int{}
	for _, n := range d.graph.Nodes() {
		if len(n.Args) == 0 {
			origins[n.ID()] = d.shared(n)
		}
		for _, arg := range n.Args {
			if origin := origins[arg.ID()]; origins[n.ID()] == nil || origin.Shape.Size() > origins[n.ID()].Shape.Size() {
				origins[n.ID()] = origin
			}
		}
	}
	for slot, n := range d.needed {
		origin := origins[n.ID()]
		if _, known := index[origin]; !known {
			index[origin], batches = len(batches), append(batches, nil)
		}
		batches[index[origin]] = append(batches[index[origin]], slot)
	}
	return batches
}

// derive gives an executable the values that come from constants, and the programs for the others.
func (c *compiler) derive(e *Executable) error {
	d, programs := c.derived, map[recipe]*program{}
	e.derived = make([]*graph.Literal, len(d.needed))
	for _, slots := range d.batches() {
		k, f := &deriver{slots: slots}, graph.Function{Graph: graph.New()}
		f.Outputs = idioms.Transplant(f.Graph, ints.Pick(d.needed, slots), func(n *graph.Node) *graph.Node {
			if n.Kind != graph.KindParameter {
				return nil
			}
			k.inputs = append(k.inputs, n.ID())
			return f.Graph.Parameter(n.Name, n.Shape)
		})
		k.weights = describeWeights(f)
		if len(k.inputs) == 0 {
			literals, err := c.evaluate(f)
			if err != nil {
				return k.failure(err)
			}
			for i, slot := range slots {
				e.derived[slot] = literals[i]
			}
			continue
		}
		recipes, joint := c.recipesOf(f), sha256.New()
		for _, n := range f.Outputs {
			k.recipes, k.bytes = append(k.recipes, recipes[n.ID()]), append(k.bytes, n.Shape.Bytes())
			joint.Write(recipes[n.ID()][:])
		}
		key, stats := recipe(joint.Sum(nil)), c.stats
		if k.program = programs[key]; k.program == nil {
			var err error
			if k.program, err = c.compile(f, nil); err != nil {
				return err
			}
		}
		programs[key], c.stats, e.derivers = k.program, stats, append(e.derivers, k)
	}
	d.trim()
	return nil
}

// describeWeights names a function's parameters, or else its largest constant.
func describeWeights(f graph.Function) (text string) {
	for _, n := range f.Graph.Parameters() {
		text += fmt.Sprintf(" and %q (%v)", n.Name, n.Shape)
	}
	if text != "" {
		return text[len(" and "):]
	}
	size := func(n *graph.Node) int { return n.Shape.Size() * (1 - min(len(n.Args), 1)) }
	return fmt.Sprint("the constant ", slices.MaxFunc(f.Graph.Nodes(), func(a, b *graph.Node) int { return size(a) - size(b) }).Shape)
}
