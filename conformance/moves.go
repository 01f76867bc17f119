package conformance

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

const maxRank = 6

var moves = []move{
	(*grower).elementwise, (*grower).elementwise, (*grower).elementwise, (*grower).arithmetic, (*grower).arithmetic,
	(*grower).mirror, (*grower).convert, (*grower).convert, (*grower).transpose, (*grower).reshape, (*grower).broadcast,
	(*grower).reduce, (*grower).reduce, (*grower).dot, (*grower).dot, (*grower).gather, (*grower).scatter, (*grower).scatter,
	(*grower).loop, (*grower).choice, (*grower).routine, (*grower).barrier,
	alongAxis((*grower).slice), alongAxis((*grower).join), alongAxis((*grower).windows), alongAxis((*grower).normalise),
	alongAxis((*grower).scan),
}

func alongAxis(f func(g *grower, x value, axis int) value) move {
	return func(g *grower, x value) value {
		if x.rank() == 0 {
			return x
		}
		return f(g, x, g.IntN(x.rank()))
	}
}

func (g *grower) elementwise(x value) value {
	op := choose(g, filter(graph.Ops(), func(op graph.Op) bool {
		return op.Accepts(x.dtype()) && op != graph.OpConvert && op != graph.OpBitcast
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
	return g.combine(y, x)
}

// combine applies a simple op, which tends to keep what both operands hold.
func (g *grower) combine(x, y value) value {
	simple := []graph.Op{graph.OpAdd, graph.OpSub, graph.OpMul, graph.OpMax, graph.OpXor}
	return apply(choose(g, filter(simple, func(op graph.Op) bool { return op.Accepts(x.dtype()) })...), x, y)
}

// mirror combines x with its own elements in another order, which cannot be done in place.
func (g *grower) mirror(x value) value {
	return g.combine(x, choose(g, x.reverse(g.Perm(x.rank())[g.IntN(x.rank()+1):]...), g.transpose(x).reshape(x.dims()...)))
}

func (g *grower) convert(x value) value {
	t := choose(g, layouts.Float32, g.dtype, choose(g, allTypes...), choose(g, allTypes...))
	if graph.OpBitcast.Accepts(t) && graph.OpBitcast.Accepts(x.dtype()) && t.Size() == x.dtype().Size() && g.IntN(2) == 0 {
		return x.bitcast(t)
	}
	return x.convert(t)
}

func (g *grower) transpose(x value) value { return x.transpose(g.Perm(x.rank())...) }

// reshape deals the prime factors of x's size out to new axes.
func (g *grower) reshape(x value) value {
	dims, rest := slices.Repeat([]int{1}, 1+g.IntN(4)), x.size()
	for factor := 2; rest > 1; factor++ {
		for ; rest%factor == 0; rest /= factor {
			dims[g.IntN(len(dims))] *= factor
		}
	}
	dims[0] *= rest
	return x.reshape(dims...)
}

func (g *grower) broadcast(x value) value {
	if x.rank() >= maxRank {
		return x
	}
	at := g.IntN(x.rank() + 1)
	dims := slices.Insert(slices.Clone(x.dims()), at, g.size(extent(x.dims())))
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
	if g.isLarge(x) {
		return x
	}
	if g.IntN(3) == 0 {
		return x.pad(g.like(x.dtype(), nil), axis, g.IntN(4), g.IntN(4))
	}
	dims := resized(x.dims(), axis, choose(g, x.dims()[axis], g.IntN(5)))
	return concat(axis, slices.Insert([]value{g.full(x.dtype(), dims...)}, g.IntN(2), x)...)
}

// windows adds a last axis that slides along another.
func (g *grower) windows(x value, axis int) value {
	width := 2 + g.IntN(2)
	if x.dims()[axis] < width || x.rank() >= maxRank || g.isLarge(x) {
		return x
	}
	strides := each(axesBelow(x.rank()), func(a int) int { return layouts.Product(x.dims()[a+1:]) })
	return x.view(append(resized(x.dims(), axis, x.dims()[axis]-width+1), width), 0, append(strides, strides[axis])...)
}

func (g *grower) scan(x value, axis int) value {
	return x.scan(choose(g, combinersFor(x.dtype())...), axis)
}

func (g *grower) normalise(x value, axis int) value {
	if !x.dtype().Is(layouts.Float) {
		return x
	}
	return choose(g, value.softmax, value.rmsNorm, value.layerNorm)(x, choose(g, axis, x.rank()-1))
}

func (g *grower) reduce(x value) value {
	ops := combinersFor(x.dtype())
	op := choose(g, ops[0], choose(g, ops...))
	axes := g.Perm(x.rank())[:min(choose(g, 1, 1, 2, 3), x.rank())]
	if g.IntN(2) == 0 {
		return g.combine(x, x.reduceKeep(op, axes...))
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
	y, yContracted, yBatch := g.full(x.dtype(), dims...), []int{2*len(batch) + 1 - free}, axesBelow(len(batch))
	if g.IntN(4) == 0 { // weights that are stored in another type
		y = g.fresh(choose(g, allTypes...), dims).convert(x.dtype())
	}
	if g.IntN(4) == 0 {
		return dot(y, yContracted, yBatch, x, contracted, batch)
	}
	return dot(x, contracted, batch, y, yContracted, yBatch)
}
