package conformance

import (
	"math/rand/v2"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// Random returns a case that grows a graph by some random steps. With one seed,
// fewer steps give the start of the same graph, which helps to shrink a failure.
func Random(seed uint64, steps int) Case {
	return Case{path("random", seed), layouts.Float32, func(b *builder) {
		g := &grower{builder: b, Rand: rand.New(rand.NewPCG(seed, 0))}
		g.limit = choose(g, 500, 5000, 5000, 60000)
		dims := []int{}
		for range choose(g, 1, 2, 2, 2, 3, 3, 4) {
			dims = append(dims, g.size(layouts.Product(dims)))
		}
		last := g.fresh(choose(g, layouts.Float32, layouts.Float32, layouts.Int32, choose(g, allTypes...)), dims)
		for range steps {
			g.values = append(g.values, last)
			if g.IntN(5) == 0 { // branch off, so that values have several consumers
				b.output(last)
				last = choose(g, g.values...)
			}
			last = choose(g, moves...)(g, last)
		}
		b.output(last)
	}}
}

type grower struct {
	*builder
	*rand.Rand
	limit  int // on a value's elements, roughly
	values []value
}

// moves make a new value from x, or return x if it does not suit them.
var moves = []func(g *grower, x value) value{
	(*grower).elementwise, (*grower).elementwise, (*grower).arithmetic, (*grower).arithmetic, (*grower).convert,
	(*grower).transpose, (*grower).reshape, (*grower).broadcast, (*grower).reduce, (*grower).reduce, (*grower).dot, (*grower).dot,
	(*grower).gather,
	alongAxis((*grower).slice), alongAxis((*grower).join), alongAxis((*grower).windows), alongAxis((*grower).normalise),
}

func alongAxis(move func(g *grower, x value, axis int) value) func(*grower, value) value {
	return func(g *grower, x value) value {
		if x.rank() == 0 {
			return x
		}
		return move(g, x, g.IntN(x.rank()))
	}
}

func choose[T any](g *grower, options ...T) T { return options[g.IntN(len(options))] }

// size returns the length of a new axis beside so many other elements.
func (g *grower) size(others int) int {
	if g.IntN(100) == 0 {
		return 0
	}
	size := choose(g, 1, 2, 3, 4, 6, 8, 12, 16, 32, 64, 1+g.IntN(20), 1+g.IntN(70), 1+g.IntN(300), 1+g.IntN(choose(g, 300, g.limit)))
	return max(min(size, g.limit/max(others, 1)), 1)
}

func (g *grower) fresh(t layouts.DType, dims []int) value {
	return g.inputOf(t, choose(g, noise, whole(3)), dims...)
}

// like returns an old or a new value of type t that broadcasts to dims.
func (g *grower) like(t layouts.DType, dims []int) value {
	fitting := slices.DeleteFunc(slices.Clone(g.values), func(v value) bool {
		fits := v.dtype() == t && v.rank() <= len(dims)
		for a, d := range v.dims() {
			fits = fits && (d == 1 || d == dims[len(dims)-v.rank()+a])
		}
		return !fits
	})
	if len(fitting) > 0 && g.IntN(2) == 0 {
		return choose(g, fitting...)
	}
	if g.IntN(2) == 0 {
		dims = each(dims[g.IntN(len(dims)+1):], func(d int) int { return choose(g, 1, d, d) })
	}
	return g.fresh(t, dims)
}

func (g *grower) elementwise(x value) value {
	op := choose(g, slices.DeleteFunc(graph.Ops(), func(op graph.Op) bool {
		return !op.Accepts(x.dtype()) || op == graph.OpConvert || op == graph.OpBitcast
	})...)
	switch op.Arity() {
	case 1:
		return apply(op, x)
	case 2:
		return apply(op, x, g.like(x.dtype(), x.dims()))
	}
	return apply(op, g.like(layouts.Bool, x.dims()), x, g.like(x.dtype(), x.dims()))
}

func (g *grower) arithmetic(x value) value {
	if x.dtype() == layouts.Bool {
		return x.pick(g.like(layouts.Float32, x.dims()), g.like(layouts.Float32, x.dims()))
	}
	y := x.scalar(choose(g, 0, 1, -1, 2, 0.5))
	if g.IntN(4) > 0 {
		y = g.like(x.dtype(), x.dims())
	}
	return apply(choose(g, graph.OpAdd, graph.OpSub, graph.OpMul, graph.OpMax), y, x)
}

func (g *grower) convert(x value) value {
	return x.convert(choose(g, layouts.Float32, choose(g, allTypes...)))
}

func (g *grower) transpose(x value) value { return x.transpose(g.Perm(x.rank())...) }

// reshape deals the prime factors of x's size out to new axes.
func (g *grower) reshape(x value) value {
	dims, rest := slices.Repeat([]int{1}, 1+g.IntN(4)), x.node.Shape.Size()
	for factor := 2; rest > 1; factor++ {
		for ; rest%factor == 0; rest /= factor {
			dims[g.IntN(len(dims))] *= factor
		}
	}
	dims[0] *= rest
	return x.reshape(dims...)
}

func (g *grower) broadcast(x value) value {
	if x.rank() >= 6 {
		return x
	}
	at := g.IntN(x.rank() + 1)
	dims := slices.Insert(slices.Clone(x.dims()), at, g.size(x.node.Shape.Size()))
	return x.broadcastInDim(dims, slices.Delete(axesBelow(len(dims)), at, at+1)...)
}

func (g *grower) slice(x value, axis int) value {
	d := x.dims()[axis]
	if g.IntN(3) == 0 {
		return x.reverse(axis)
	}
	return x.slice(axis, g.IntN(d/2+1), d-g.IntN(d/3+1), choose(g, 1, 1, 2, 3))
}

func (g *grower) join(x value, axis int) value {
	if x.node.Shape.Size() > g.limit {
		return x
	}
	if g.IntN(3) == 0 {
		return x.pad(g.like(x.dtype(), nil), axis, g.IntN(4), g.IntN(4))
	}
	dims := resized(x.dims(), axis, choose(g, x.dims()[axis], g.IntN(5)))
	return concat(axis, slices.Insert([]value{g.like(x.dtype(), dims).broadcast(dims...)}, g.IntN(2), x)...)
}

// windows adds a last axis that slides along another.
func (g *grower) windows(x value, axis int) value {
	width := 2 + g.IntN(2)
	if x.dims()[axis] < width || x.rank() >= 6 || x.node.Shape.Size() > g.limit {
		return x
	}
	strides := each(axesBelow(x.rank()), func(a int) int { return layouts.Product(x.dims()[a+1:]) })
	return x.view(append(resized(x.dims(), axis, x.dims()[axis]-width+1), width), 0, append(strides, strides[axis])...)
}

func (g *grower) gather(x value) value {
	if x.rank() == 0 || x.node.Shape.Size() == 0 {
		return x
	}
	if x.dtype() == layouts.Int32 && g.IntN(2) == 0 {
		rows := x.reshape(x.node.Shape.Size())
		return g.noise(5, g.size(rows.dims()[0])).takeRows(rows)
	}
	width := layouts.Product(x.dims()[1:])
	rows := g.rowsOf(x.dims()[0], choose(g, x.dims()[0], g.size(width)))
	return x.reshape(x.dims()[0], width).takeRows(rows).reshape(resized(x.dims(), 0, rows.dims()[0])...)
}

func (g *grower) normalise(x value, axis int) value {
	if !x.dtype().Is(layouts.Float) {
		return x
	}
	return choose(g, value.softmax, value.rmsNorm, value.layerNorm)(x, choose(g, axis, x.rank()-1))
}

func (g *grower) reduce(x value) value {
	op, undo := choose(g, graph.OpAdd, choose(g, numericCombiners...)), graph.OpSub
	if x.dtype() == layouts.Bool {
		op, undo = choose(g, logicalCombiners...), graph.OpXor
	}
	axes := g.Perm(x.rank())[:min(choose(g, 1, 1, 2, 3), x.rank())]
	if g.IntN(2) == 0 {
		return apply(undo, x, x.reduceKeep(op, axes...))
	}
	return choose(g, value.reduce, value.reduceKeep)(x, op, axes...)
}

func (g *grower) dot(x value) value {
	if x.rank() == 0 || x.dtype() == layouts.Bool {
		return x
	}
	axes := g.Perm(x.rank())
	if g.IntN(2) == 0 {
		axes = axesBelow(x.rank())
	}
	batch, contracted := axes[:g.IntN(x.rank())/choose(g, 1, 2)], axes[x.rank()-1:]
	dims := each(slices.Concat(batch, contracted), func(a int) int { return x.dims()[a] })
	rest := layouts.Product(resized(x.dims(), contracted[0], 1))
	dims = slices.Insert(dims, len(batch)+g.IntN(2), -1)
	free := slices.Index(dims, -1)
	dims[free] = choose(g, g.size(max(rest, -layouts.Product(dims))), min(x.dims()[contracted[0]], 70))
	y, yContracted, yBatch := g.like(x.dtype(), dims).broadcast(dims...), []int{2*len(batch) + 1 - free}, axesBelow(len(batch))
	if g.IntN(4) == 0 {
		return dot(y, yContracted, yBatch, x, contracted, batch)
	}
	return dot(x, contracted, batch, y, yContracted, yBatch)
}
