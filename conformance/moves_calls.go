package conformance

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

const maxNesting = 2

// companions returns a few more operands for a call on x, which often have its shape.
func (g *grower) companions(x value) []value {
	var more []value
	for range g.IntN(3) {
		if v := choose(g, g.full(x.dtype(), x.dims()...), choose(g, g.values...)); g.wanted() {
			more = append(more, v)
		}
	}
	return more
}

// oneOfResults goes on with one result of a call. The others may be used later, or not at all.
func (g *grower) oneOfResults(results []value) value {
	g.values = append(g.values, results...)
	if g.IntN(2) == 0 {
		g.offer(choose(g, results...))
	}
	return choose(g, results...)
}

// body returns one that takes random steps from its operands to results with some shapes.
func (g *grower) body(results []layouts.Shape) body {
	seed, recipe, keys, depth := g.Uint64(), g.recipe, g.keys, g.depth+1
	return func(b *builder, args []value) []value {
		g := &grower{builder: b, recipe: recipe, keys: keys, depth: depth, values: args}
		g.reseed(seed)
		outputs := make([]value, len(results))
		for i, shape := range results {
			// With no steps, a loop's state stays as it is or changes places.
			last := g.grow(choose(g, args[min(i, len(args)-1)], choose(g, g.values...)), choose(g, 0, 0, 1, 1, 2, 3, 5))
			if last.size() == 0 && shape.Size() > 0 {
				last = g.fresh(shape.DType, shape.Dims)
			}
			outputs[i] = fit(last, shape.DType, shape.Dims)
			if own := args[min(i, len(args)-1)]; g.IntN(3) == 0 && own.node.Shape.Equal(shape) {
				outputs[i] = g.combine(own, outputs[i])
			}
		}
		return outputs
	}
}

func (g *grower) loop(x value) value {
	if g.depth >= maxNesting || g.isLarge(x) {
		return x
	}
	state := append([]value{x}, g.companions(x)...)
	step := g.body(graph.Shapes(nodes(state)))
	return g.oneOfResults(g.repeat(g.IntN(4), func(b *builder, i value, args []value) []value {
		return step(b, append(args, i))
	}, slices.Concat(state, g.companions(x))...)[1:])
}

func (g *grower) choice(x value) value {
	if g.depth >= maxNesting || g.isLarge(x) {
		return x
	}
	args := append([]value{x}, g.companions(x)...)
	results := graph.Shapes(nodes(append([]value{x}, g.companions(x)...)))
	return g.oneOfResults(g.branch(g.like(layouts.Bool, nil), g.body(results), g.body(results), args...))
}

func (g *grower) routine(x value) value {
	return g.oneOfResults(g.backwards(append([]value{x}, g.companions(x)...)...))
}

func (g *grower) barrier(x value) value { return x.barrier(g.companions(x)...) }
