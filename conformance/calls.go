package conformance

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/reference"
	"github.com/kiln/kiln/layouts"
)

// A body builds the same values every time. It is called once for its graph, and
// again whenever the reference runs it.
type body func(b *builder, args []value) []value

// procedure is a body with its own seed, and with operands of fixed shapes.
type procedure struct {
	body
	dtype  layouts.DType
	seed   uint64
	shapes []layouts.Shape
}

func (b *builder) procedure(f body, args []value) procedure {
	b.seed++
	return procedure{f, b.dtype, b.seed << 16, graph.Shapes(nodes(args))}
}

func (p procedure) record(args []*tensor) *builder {
	b := &builder{dtype: p.dtype, seed: p.seed, graph: graph.New()}
	for i, shape := range p.shapes {
		b.given(shape, func() *tensor { return args[i] })
	}
	b.nested = true
	b.outputs = p.body(b, slices.Clone(b.inputs))
	return b
}

func (p procedure) function() graph.Function     { return p.record(nil).function() }
func (p procedure) run(args []*tensor) []*tensor { return wants(p.record(args).outputs) }

// while takes a condition that rounding has no say in.
func (b *builder) while(condition, step body, args ...value) []value {
	test, next := b.procedure(condition, args), b.procedure(step, args)
	return pairs(graph.While(test.function(), next.function(), nodes(args)...), func() []*tensor {
		state := wants(args)
		for test.run(state)[0].Elements[0].Int != 0 {
			copy(state, next.run(state))
		}
		return state
	})
}

// repeat runs step so many times. Its first operand and the loop's first result are a counter.
func (b *builder) repeat(times int, step func(b *builder, i value, args []value) []value, args ...value) []value {
	return b.while(
		func(_ *builder, state []value) []value {
			return []value{state[0].less(state[0].scalar(float64(times)))}
		},
		func(b *builder, state []value) []value {
			return append([]value{state[0].plus(1)}, step(b, state[0], state[1:])...)
		},
		append([]value{b.scalar(layouts.Int32, 0)}, args...)...)
}

func (b *builder) branch(condition value, then, otherwise body, args ...value) []value {
	yes, no := b.procedure(then, args), b.procedure(otherwise, args)
	return pairs(graph.If(condition.node, yes.function(), no.function(), nodes(args)...), func() []*tensor {
		results, others := yes.run(wants(args)), no.run(wants(args))
		for i := range results {
			results[i] = reference.Apply("select", condition.want(), results[i], others[i])
		}
		return results
	})
}

func (x value) barrier(after ...value) value {
	return pair(graph.Barrier(x.node, nodes(after)...), func() *tensor { return reference.Stored(x.want()) })
}

// backwards is a routine that reverses the elements of each operand, in a few tasks.
func (b *builder) backwards(args ...value) []value {
	const tasks = 3
	shapes := graph.Shapes(nodes(args))
	run := func(results, args [][]byte, task int) error {
		for i, shape := range shapes {
			for n, size, at := shape.Size(), shape.DType.Size(), task; at < n; at += tasks {
				copy(results[i][at*size:][:size], args[i][(n-1-at)*size:])
			}
		}
		return nil
	}
	routine := graph.Routine{Name: "backwards", Results: shapes, Tasks: tasks, Cycles: 10_000, Run: run}
	return pairs(b.graph.Invoke(routine, nodes(args)...), func() []*tensor {
		return each(wants(args), func(x *tensor) *tensor { return reference.Reverse(reference.Stored(x), axesBelow(len(x.Dims))...) })
	})
}
