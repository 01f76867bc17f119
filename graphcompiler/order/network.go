package order

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/idioms"
	"github.com/kiln/kiln/layouts"
)

// network sorts by any comparator, and returns for each place of the flat operands
// the place that its element comes from. It is Batcher's bitonic sort, in the form
// whose exchanges all put the first element at the lower index. An element whose
// partner lies past the end then stays, so lines need no padding.
func (l lines) network(comparator graph.Function, operands, captured []*graph.Node) *graph.Node {
	var masks []int32 // in each stage, index i meets i ^ mask
	for half := 1; half < l.length; half *= 2 {
		masks = append(masks, int32(2*half-1))
		for distance := half / 2; distance > 0; distance /= 2 {
			masks = append(masks, int32(distance))
		}
	}
	g, size := operands[0].Graph(), operands[0].Shape.Size()
	flat := layouts.NewShape(idioms.IndexType(size), size)
	args := slices.Concat([]*graph.Node{g.Iota(flat, 0)}, operands, captured)
	return idioms.Repeat(len(masks), args, func(stage *graph.Node, p []*graph.Node) []*graph.Node {
		g, sources, fixed := stage.Graph(), p[0], p[1:]
		mask := graph.Convert(graph.TakeRows(graph.Const(g, masks, len(masks)), stage), flat.DType)
		index := graph.Reshape(g.Iota(layouts.NewShape(flat.DType, l.outer, l.length, l.inner), 1), size)
		partner := graph.Apply(graph.OpXor, index, mask)
		partner = graph.Select(graph.Apply(graph.OpLess, partner, graph.ScalarLike(index, float64(l.length))), partner, index)
		other := graph.TakeRows(sources, graph.Add(g.Iota(flat, 0), graph.Mul(graph.Sub(partner, index), graph.ScalarLike(index, float64(l.inner)))))

		// Both partners ask the same question, so they agree even if the comparator makes no sense.
		early, late := graph.Apply(graph.OpMin, sources, other), graph.Apply(graph.OpMax, sources, other)
		var a, b []*graph.Node
		for _, x := range fixed[:len(operands)] {
			a, b = append(a, graph.TakeRows(x, early)), append(b, graph.TakeRows(x, late))
		}
		before := func(left, right []*graph.Node) *graph.Node {
			return vectorised(comparator, interleave(left, right), fixed[len(operands):])
		}
		overtakes := graph.Apply(graph.OpAnd, before(b, a), graph.Apply(graph.OpNot, before(a, b)))
		return []*graph.Node{graph.Select(graph.Apply(graph.OpXor, overtakes, graph.Apply(graph.OpLess, index, partner)), early, late)}
	})[0]
}
