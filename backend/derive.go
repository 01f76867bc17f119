package backend

// A derived value is a function of weights, which is computed once: their
// compressed form, a concatenation of several, or the packed copy of either. Passes see
// it as a frozen parameter. It is only computed when the program is complete, in
// the layouts that kernels read and a weight at a time, so no step on the way is kept.

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/idioms"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// derivations holds the definitions of a compilation's derived values.
type derivations struct {
	graph    *graph.Graph // whose parameters are the executable's
	recipes  []recipe     // of its nodes
	first    map[recipe]*graph.Node
	needed   []*graph.Node // by kernels; a run has the memory of each
	slots    map[*graph.Node]int
	programs map[recipe]*program // that prepare weights

	compressed map[*graph.Node]bool
	made, used int    // bytes of a compressed model's constants
	passedOver string // a parameter that would have been compressed, had it been frozen
}

func newDerivations(parameters []*graph.Node) *derivations {
	d := &derivations{graph: graph.New(), first: map[recipe]*graph.Node{}, slots: map[*graph.Node]int{}, programs: map[recipe]*program{}, compressed: map[*graph.Node]bool{}}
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
		r := recipeOfNode(n, "", d.recipes)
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
	d := c.derived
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
		var err error
		if k.program, k.recipes, err = c.preparation(f); err != nil {
			return err
		}
		for _, n := range f.Outputs {
			k.bytes = append(k.bytes, n.Shape.Bytes())
		}
		e.derivers = append(e.derivers, k)
	}
	return nil
}

// describeWeights names a function's parameters, or else its largest constant.
func describeWeights(f graph.Function) string {
	var names []string
	for _, n := range f.Graph.Parameters() {
		names = append(names, fmt.Sprintf("%q (%v)", n.Name, n.Shape))
	}
	if names != nil {
		return strings.Join(names, " and ")
	}
	var largest *graph.Node
	for _, n := range f.Graph.Nodes() {
		if len(n.Args) == 0 && (largest == nil || n.Shape.Size() > largest.Shape.Size()) {
			largest = n
		}
	}
	return fmt.Sprint("the constant ", largest.Shape)
}
