package conformance

import (
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// Random returns the case that grows from a seed. One in four is made of the layers
// of models, and the others of any ops at all.
func Random(seed uint64) Case {
	r := rand.New(rand.NewPCG(seed, 1))
	dtype := choose(r, layouts.Float32, choose(r, dotTypes...), choose(r, allTypes...), choose(r, allTypes...))
	whole := &recipe{seed: seed, dtype: dtype, moves: moves, limit: choose(r, 500, 500, 5000, 5000, 60000)}
	kind := "ops"
	if seed%4 == 3 {
		kind, whole.layered, whole.moves, whole.limit = "layers", true, layerMoves, choose(r, 1000, 4000, 4000, 12000)
		whole.dtype = choose(r, layouts.Float32, layouts.Float32, layouts.Float32, choose(r, layouts.Float32, layouts.Float64, layouts.BFloat16, layouts.Float16))
	}
	if all := whole.moves; r.IntN(2) == 0 { // with only a few kinds of move, they meet each other in many more ways
		whole.moves = each(upTo(2+r.IntN(5)), func(int) move { return choose(r, all...) })
	}
	return Case{Name: path("random", kind, seed, whole.dtype), DType: whole.dtype, recipe: whole, build: func(b *builder) {
		grown, _ := whole.record()
		*b = *grown
	}}
}

// recipe says how a random graph grows. Each step draws from a stream of its own,
// so that leaving a part out disturbs the rest as little as it can.
type recipe struct {
	seed    uint64
	dtype   layouts.DType
	moves   []move
	layered bool            // its values are finite, as the rewrites of layers need
	limit   int             // on a value's elements, roughly
	omitted map[uint64]bool // parts, by their keys
}

// record returns the live part of the graph, and the keys of the parts that it could do without.
func (r *recipe) record() (*builder, []uint64) {
	var keys []uint64
	g := &grower{builder: &builder{dtype: r.dtype, graph: graph.New()}, recipe: r, keys: &keys}
	g.reseed(r.seed)
	g.start()
	if f := g.function(); f.Err() == nil {
		live := g.copied(f.Live(), parameters.constant)
		live.layered = r.layered
		return live, slices.Clone(keys)
	}
	return g.builder, nil
}

// shrink takes a recipe whose graph fails, and makes it smaller for as long as it still does.
func (r recipe) shrink(failure error, check func(*builder) error) (*builder, error) {
	least, keys := r.record()
	try := func(smaller recipe) bool {
		b, smallerKeys := smaller.record()
		if slices.Compare(b.size(), least.size()) >= 0 {
			return false
		}
		err := check(b)
		if err != nil {
			r, least, keys, failure = smaller, b, smallerKeys, err
		}
		return err != nil
	}
	for progress := true; progress; {
		progress = false
		for _, key := range slices.Backward(keys) {
			smaller := r
			smaller.omitted = map[uint64]bool{key: true}
			maps.Copy(smaller.omitted, r.omitted)
			progress = try(smaller) || progress
		}
		for smaller := r; smaller.limit > 1; {
			smaller.limit /= 2
			progress = try(smaller) || progress
		}
	}
	return least, failure
}

// size counts nodes and outputs, and then elements.
func (b *builder) size() []int {
	count, elements := len(b.outputs), 0
	visit(b.graph, func(n *graph.Node) { count, elements = count+1, elements+n.Shape.Size() })
	return []int{count, elements}
}
