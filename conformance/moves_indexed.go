package conformance

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// windowsOf picks rows, single elements, or blocks that slide along one axis.
func (g *grower) windowsOf(x value) graph.Windows {
	switch kind := g.IntN(4); {
	case kind == 0 || x.rank() == 0 || x.rank() >= maxRank:
		return graph.Rows(x.size())
	case kind == 1 || x.size() == 0:
		return graph.Rows(x.dims()...)
	}
	axis := g.IntN(x.rank())
	length := x.dims()[axis]
	w := sliding(x.dims(), axis, min(choose(g, 1, 2, 3, 1+g.IntN(length)), length), choose(g, 1, 1, 2, 3))
	for a := range w.Dims {
		switch g.IntN(8) {
		case 0: // backwards
			w.Map.Offset += (w.Dims[a] - 1) * w.Map.Strides[a]
			w.Map.Strides[a] *= -1
		case 1: // in part
			w.Dims[a] = 1 + g.IntN(w.Dims[a])
		case 2: // transposed
			if b := 1 + g.IntN(x.rank()); a > 0 {
				w.Dims[a], w.Dims[b] = w.Dims[b], w.Dims[a]
				w.Map.Strides[a], w.Map.Strides[b] = w.Map.Strides[b], w.Map.Strides[a]
			}
		}
	}
	return w
}

// numbersFor returns window numbers: new ones, computed ones, or those of a loop's counter.
func (g *grower) numbersFor(w graph.Windows) value {
	t := choose(g, indexTypes...)
	count := choose(g, 1, min(w.Dims[0], 1+g.recipe.limit/max(layouts.Product(w.Dims[1:]), 1)), g.size(layouts.Product(w.Dims[1:])))
	if old, found := g.old(2, func(v value) bool { return v.dtype().Is(layouts.Integer) && v.size() > 0 }); found {
		return fit(old, t, []int{count})
	}
	switch g.IntN(6) {
	case 0:
		return g.iotaOf(t, 0, count)
	case 1:
		return g.scalar(t, float64(g.IntN(w.Dims[0]+2)-1)).broadcast(count)
	}
	return g.windowNumbers(t, w.Dims[0], count)
}

func (g *grower) gather(x value) value {
	if slices.Contains(indexTypes, x.dtype()) && g.IntN(3) == 0 {
		return g.noise(5, g.size(x.size())).takeRows(x.reshape(x.size()))
	}
	w := g.windowsOf(x)
	if w.Dims[0] == 0 {
		return x
	}
	return x.gather(g.numbersFor(w), w)
}

func (g *grower) scatter(x value) value {
	op := choose(g, graph.OpCopy, choose(g, combinersFor(x.dtype())...))
	if x.rank() > 0 && g.IntN(4) == 0 {
		w := graph.Rows(resized(x.dims(), 0, g.size(layouts.Product(x.dims()[1:])))...)
		return g.full(x.dtype(), w.Dims...).scatter(op, g.windowNumbers(choose(g, indexTypes...), w.Dims[0], x.dims()[0]), x, w)
	}
	w := g.windowsOf(x)
	numbers := g.numbersFor(w)
	updates := g.full(x.dtype(), resized(w.Dims, 0, numbers.size())...)
	if w.Dims[0] > 0 && g.IntN(3) == 0 { // updates that read what they overwrite
		updates = g.combine(updates, x.gather(choose(g, numbers, numbers.reverse(0), numbers.plus(1)), w))
	}
	return x.scatter(op, numbers, updates, w)
}
