package conformance

import (
	"math/rand/v2"
	"slices"

	"github.com/kiln/kiln/layouts"
)

// grower builds a random graph, or a body inside one.
type grower struct {
	*builder
	*rand.Rand
	recipe *recipe
	keys   *[]uint64 // of the parts that the recipe could omit
	depth  int       // of bodies
	values []value   // that later steps may use
}

// A move makes a new value from x, or returns x if it does not suit it.
type move func(g *grower, x value) value

func choose[T any](r interface{ IntN(int) int }, options ...T) T {
	return options[r.IntN(len(options))]
}

func (g *grower) reseed(seed uint64) {
	g.Rand = rand.New(rand.NewPCG(seed, 0))
	g.seed = g.Uint64()
}

// wanted reports whether to build the next part that a graph can do without.
func (g *grower) wanted() bool {
	key := g.Uint64()
	if !slices.Contains(*g.keys, key) {
		*g.keys = append(*g.keys, key)
	}
	return !g.recipe.omitted[key]
}

func (g *grower) start() {
	steps, size, dims := 2+g.IntN(15), g.size, []int{}
	if g.recipe.layered {
		steps, size = 2+steps/3, g.width
	}
	for range choose(g, 1, 2, 2, 2, 3, 3, 4) {
		dims = append(dims, size(extent(dims)))
	}
	if g.recipe.layered { // the features get first pick
		slices.Reverse(dims)
	}
	g.offer(g.grow(g.fresh(g.dtype, dims), steps))
}

// offer makes an output of x.
func (g *grower) offer(x value) {
	if g.wanted() {
		g.output(x)
	}
}

func (g *grower) grow(last value, steps int) value {
	defer g.reseed(g.Uint64())
	for _, seed := range each(upTo(steps), func(int) uint64 { return g.Uint64() }) {
		g.reseed(seed)
		g.values = append(g.values, last)
		if g.IntN(5) == 0 { // branch off, so that values have several consumers
			g.offer(last)
			last = choose(g, g.values...)
		}
		moved, computed, continued := g.wanted(), g.wanted(), g.wanted()
		if moved {
			last = choose(g, g.recipe.moves...)(g, last)
		}
		if !computed && !g.nested { // an input with the same data hides how they came about
			last = g.given(last.node.Shape, last.want)
		}
		if !continued {
			g.outputs = []value{last}
			break
		}
	}
	return last
}

// size returns the length of a new axis beside so many other elements.
func (g *grower) size(others int) int {
	if g.IntN(100) == 0 {
		return 0
	}
	long := 1 + int(g.Float64()*float64(choose(g, 300, g.recipe.limit)))
	size := choose(g, 1, 2, 3, 4, 6, 8, 12, 16, 32, 64, 1+g.IntN(20), 1+g.IntN(70), 1+g.IntN(300), long)
	return max(min(size, g.recipe.limit/max(others, 1)), 1)
}

// extent is a size that ignores empty axes, or the others could grow past what a shape allows.
func extent(dims []int) int { return layouts.Product(filter(dims, func(d int) bool { return d > 0 })) }

func (g *grower) isLarge(x value) bool { return extent(x.dims()) > g.recipe.limit }

func (g *grower) fresh(t layouts.DType, dims []int) value {
	if g.recipe.layered {
		return g.inputOf(t, choose(g, noise, whole(1), whole(1), whole(2), whole(2), whole(3)), dims...)
	}
	return g.inputOf(t, choose(g, noise, noise, whole(3), whole(3), oneIn(choose(g, 10, 100), anyEdge, noise)), dims...)
}

// old returns an earlier value that suits, once in about n times.
func (g *grower) old(n int, suits func(value) bool) (value, bool) {
	suitable := filter(g.values, suits)
	if at := g.Float64(); g.IntN(n) == 0 && len(suitable) > 0 {
		return suitable[int(at*float64(len(suitable)))], true
	}
	return value{}, false
}

// like returns an old or a new value of type t that broadcasts to dims.
func (g *grower) like(t layouts.DType, dims []int) value {
	old, found := g.old(2, func(v value) bool {
		fits := v.dtype() == t && v.rank() <= len(dims)
		for a, d := range v.dims() {
			fits = fits && (d == 1 || d == dims[len(dims)-v.rank()+a])
		}
		return fits
	})
	if found {
		return old
	}
	if old, found = g.old(6, func(v value) bool { return v.size() > 0 }); found {
		return fit(old, t, dims)
	}
	if g.IntN(2) == 0 {
		dims = each(dims[g.IntN(len(dims)+1):], func(d int) int { return choose(g, 1, d, d) })
	}
	return g.fresh(t, dims)
}

// full is like with exactly those dims.
func (g *grower) full(t layouts.DType, dims ...int) value { return g.like(t, dims).broadcast(dims...) }

// fit converts x, and repeats or cuts its elements to fill dims. It has some, or needs none.
func fit(x value, t layouts.DType, dims []int) value {
	size := layouts.Product(dims)
	if x.size() < size {
		x = x.reshape(x.size()).broadcast(size/x.size()+1, x.size())
	}
	if x.size() > size {
		x = x.reshape(x.size()).slice(0, 0, size, 1)
	}
	return x.reshape(dims...).convert(t)
}
